"""Every array of a file by name, times included, for models that take several columns."""

from pathlib import Path

import numpy as np

from gpumix.readers.choose import choose
from gpumix.readers.errors import blaming
from gpumix.readers.formats import TEXT_SUFFIXES, file_contents
from gpumix.readers.text import text_contents
from gpumix.rows import Array


class Columns:
    def __init__(self, source: str) -> None:
        path, self.source = Path(source).expanduser(), source
        self.is_text = path.suffix.lower() in TEXT_SUFFIXES and path.is_file()
        if self.is_text:
            with blaming(source):
                self._contents = text_contents(path, with_times=True)
        else:
            self._contents = file_contents(source, None)

    @property
    def names(self) -> list[str]:
        return list(self._contents)

    def full_name(self, name: str) -> str:
        """Case, units and groups may be left out of a name."""
        return choose(self._contents, name, self.source)[0]

    def __getitem__(self, name: str) -> Array:
        return np.asarray(choose(self._contents, name, self.source)[1].load(self.source, "refuse"))
