"""The cells of a text table: what counts as a number, and which mark is the decimal one."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpumix.rows import Array

MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--"}
GROUPING = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
OTHER_MARK = {".": ",", ",": "."}
NUMBER = {
    mark: re.compile(
        rf"[-+\N{{MINUS SIGN}}]?(((\d+|[1-9]\d?\d?([{other}{GROUPING}]\d\d\d)+)([{mark}]\d*)?"
        rf"|[{mark}]\d+)(e[-+]?\d+)?|inf)",
        re.I,
    )
    for mark, other in OTHER_MARK.items()
}
DATE = r"\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[- ][A-Za-z]{3}[- ]\d{2,4}"
STAMP = re.compile(rf"({DATE}|\d\d?:\d\d)[-+\d:. TZ]*( ?[AP]M)?")
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def is_value(cell: str) -> bool:
    return is_number(cell) or bool(STAMP.fullmatch(cell))


def decimal_mark(rows: Iterable[Row], columns: Sequence[int], separator: str) -> str:
    """Settled by the first number that can be read in only one way."""
    # Semicolons come from countries where '1.234' is above a thousand.
    suspects = {",", "."} if separator == ";" else {","}
    doubtful = None
    for row in rows:
        for cell in map(row.at, columns):
            marks = [mark for mark, number in NUMBER.items() if number.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
            if marks and suspects.intersection(cell):
                doubtful = doubtful or f"{cell!r} on line {row.line}"
    if doubtful:
        raise ValueError(
            f"the mark in {doubtful} could stand for decimals or thousands; "
            "save with commas between columns, decimal points and no thousands separators"
        )
    return "."


def numbers(rows: Sequence[Row], column: int, mark: str) -> Array:
    """NaN where a value is missing."""
    dropped = dict.fromkeys(GROUPING + OTHER_MARK[mark])
    plain = str.maketrans({**dropped, mark: ".", "\N{MINUS SIGN}": "-"})
    values = np.full(len(rows), np.nan)
    for position, row in enumerate(rows):
        cell = row.at(column)
        if NUMBER[mark].fullmatch(cell):
            values[position] = float(cell.translate(plain))
        elif not is_missing(cell):
            problem = "mixes decimal marks" if is_number(cell) else "is not a number"
            raise ValueError(f"{cell!r} on line {row.line} {problem}; correct it or leave it empty")
    return values
