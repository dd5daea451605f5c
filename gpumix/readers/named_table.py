"""Text tables whose columns are asked for by name, such as lists of points."""

from pathlib import Path

import numpy as np

from gpumix.readers.cells import decimal_mark, is_missing, numbers
from gpumix.readers.clock import split_unit
from gpumix.readers.errors import InputError, blaming
from gpumix.readers.text import is_numeric, read_table
from gpumix.rows import Array


class NamedTable:
    """A name matches a heading whatever its case, and with or without its unit."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        self.path = path
        with blaming(path):
            self._table = table = read_table(path)
            if table.names is None:
                raise ValueError("it has no headings; add a first line that names each column")
            self.headings = [cell.lstrip("# ") for cell in table.names.cells]
            for row in table.body:
                if any(row.cells[len(self.headings) :]):
                    raise ValueError(f"line {row.line} has more cells than there are headings")
            numeric = [i for i in range(len(self.headings)) if is_numeric(table, i)]
            self._mark = decimal_mark(table.body, numeric, table.separator)
        self.lines = np.array([row.line for row in table.body])

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def numbers(self, name: str) -> Array:
        """NaN where a value is missing."""
        with blaming(self.path):
            return numbers(self._table.body, self._column(name), self._mark)

    def words(self, name: str) -> list[str | None]:
        column = self._column(name)
        return [None if is_missing(cell := row.at(column)) else cell for row in self._table.body]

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
