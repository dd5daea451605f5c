"""Columns by name, times included, for the models that take several."""

import os
from pathlib import Path

import numpy as np

from gpumix.readers.cells import is_missing
from gpumix.readers.choose import choose
from gpumix.readers.clock import split_unit
from gpumix.readers.errors import InputError, blaming
from gpumix.readers.formats import TEXT_SUFFIXES, file_contents
from gpumix.readers.text import TextTable, text_contents
from gpumix.rows import Array


class Columns:
    """The arrays of numbers in a file of any format."""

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


class NamedTable:
    """A text table of records, whose columns may hold words and whose rows know their lines.

    A name matches a heading whatever its case, and with or without its unit.
    """

    def __init__(self, source: str | os.PathLike[str]) -> None:
        self.path = path = Path(source).expanduser()
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        with blaming(path):
            self._text = TextTable(path)
            self.headings, self._rows = self._text.headings, self._text.table.body
            if not self.headings:
                raise ValueError("it has no headings; add a first line that names each column")
            for row in self._rows:
                if any(row.cells[len(self.headings) :]):
                    raise ValueError(f"line {row.line} has more cells than there are headings")
        self.lines = np.array([row.line for row in self._rows])

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def numbers(self, name: str) -> Array:
        """NaN where a value is missing."""
        with blaming(self.path):
            return self._text.numbers(self._column(name))

    def words(self, name: str) -> list[str | None]:
        column = self._column(name)
        return [None if is_missing(cell := row.at(column)) else cell for row in self._rows]

    def _matches(self, name: str) -> list[int]:
        return [
            column
            for column, heading in enumerate(self.headings)
            if name.casefold() in (heading.casefold(), split_unit(heading)[0].casefold())
        ]

    def _column(self, name: str) -> int:
        if len(matches := self._matches(name)) != 1:
            raise InputError(
                f"{self.path} has {len(matches) or 'no'} columns named {name!r}; "
                f"its headings are {', '.join(map(repr, self.headings))}"
            )
        return matches[0]
