"""Finding the table in a text file: its separator, its headings and its rows of values."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gpumix.readers.cells import SPREADSHEET_ERROR, Row, is_missing, is_value
from gpumix.readers.clock import seconds_per

SEPARATORS = ("\t", ";", "|", ",", " ")
SAMPLE_LINES = 300
SPACED_CELL = re.compile(r'"([^"]*)"|(\S+(?: [(\[]\S+[)\]](?!\S))?)')
QUOTED_CELL = re.compile(r'(?<![^,;\t\n])"[^"]*"(?![^,;\t\n])')
SPOILED_NUMBER = re.compile(r"(\S+ )?\d+\W\d+\S*")
SPACED_UNITS = re.compile(r"(\s*[(\[]\S*[)\]])+\s*")
UNIT = re.compile(r"[(\[].*[)\]]|-+|[nuµμmk]?(V|W|A|Hz)|volts?|watts?|dBm?|counts|ADU|a\.u\.", re.I)


@dataclass(frozen=True)
class Table:
    separator: str
    preamble: list[Row]  # all above the values, headings included
    names: Row | None
    units: Row | None
    body: list[Row]
    filled: list[int]  # the columns that hold values in most rows


def find_table(text: str) -> Table:
    lines = QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), text).split("\n")
    separator = _separator(lines)
    return _table(split_rows(lines, separator), separator)


def split_rows(lines: Sequence[str], separator: str) -> list[Row]:
    """Without the empty ones."""
    rows = (Row(number, _split(line, separator)) for number, line in enumerate(lines, 1))
    return [row for row in rows if any(row.cells)]


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = (
            line.lstrip("#% ") if line.startswith(("# ", "% ")) and not _has_value(line) else line
        )
        if SPACED_UNITS.fullmatch(line):
            return line.split()
        return [quoted or bare for quoted, bare in SPACED_CELL.findall(line)]
    if '"' in line:  # line by line, so that a stray quote in a title cannot swallow the table
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _has_value(line: str) -> bool:
    return any(map(is_value, line.split()))


def _separator(lines: Sequence[str]) -> str:
    """The one that explains the most digits. '1,5' is one number or two: the headings decide."""
    sample = [*lines[:SAMPLE_LINES], *lines[SAMPLE_LINES:][-SAMPLE_LINES:]]
    with_digits = [line for line in sample if any(map(str.isdigit, line))]
    below_titles = with_digits[len(with_digits) // 2 :]
    scores = {each: _digits_explained(split_rows(below_titles, each)) for each in SEPARATORS}
    if not (best := max(scores.values())):
        raise ValueError("it holds no columns of numbers")
    tied = [_table(split_rows(sample, each), each) for each in SEPARATORS if scores[each] == best]
    whole, split = tied[0], next((table for table in tied if len(table.filled) > 1), tied[0])
    if split is whole or split.names:
        return split.separator
    if whole.names:
        return whole.separator
    line = whole.body[0].line
    raise ValueError(
        f"{sample[line - 1]!r} on line {line} could be one number or several; "
        "add a first line that names each column"
    )


def _digits_explained(rows: list[Row]) -> int:
    values = "".join(cell for row in rows for cell in row.cells if is_value(cell))
    return sum(map(str.isdigit, values))


def _table(rows: list[Row], separator: str) -> Table:
    filled = _filled_columns(rows)
    holding = [position for position, row in enumerate(rows) if _holds_values(row, filled)]
    start, stop = holding[0], holding[-1] + 1
    if _is_numbered_heading(rows[start]):
        start += 1
    while stop < len(rows) and _is_spoiled(rows[stop], filled):
        stop += 1
    while start and _is_spoiled(rows[start - 1], filled):
        start -= 1
    preamble = rows[:start]
    names, units = _headings(preamble, filled)
    repeated = [row.cells for row in (names, units) if row]
    body = [row for row in rows[start:stop] if row.cells not in repeated and not _is_comment(row)]
    return Table(separator, preamble, names, units, body, filled)


def _filled_columns(rows: list[Row]) -> list[int]:
    sample = rows[:: max(1, len(rows) // SAMPLE_LINES)]
    found = [[i for i, cell in enumerate(row.cells) if is_value(cell)] for row in sample]
    counts = Counter(column for columns in found for column in columns)
    return sorted(column for column, count in counts.items() if count > max(counts.values()) / 2)


def _is_comment(row: Row) -> bool:
    first = row.cells[0]
    return first.startswith(("#", "%")) and not (
        is_missing(first) or SPREADSHEET_ERROR.match(first)
    )


def _is_spoiled(row: Row, filled: list[int]) -> bool:
    """A missing or mistyped sample at the table's edge, which is no heading or footer."""
    first, *others = map(row.at, filled)
    if SPREADSHEET_ERROR.fullmatch(first) or all(map(is_missing, row.cells)):
        return not _is_units(row, filled)
    if others:
        return any(map(str.isdigit, first)) and all(map(is_value, others))
    return bool(SPOILED_NUMBER.fullmatch(first))


def _holds_values(row: Row, filled: list[int]) -> bool:
    """Settings such as 'Record Length,2500' begin with a word where the values begin."""
    first = next((cell for cell in map(row.at, filled) if not is_missing(cell)), "")
    return is_value(first) and not _is_comment(row)


def _is_numbered_heading(row: Row) -> bool:
    """As pandas writes for columns with no names."""
    return row.cells == ["", *map(str, range(len(row.cells) - 1))]


def _headings(preamble: list[Row], filled: list[int]) -> tuple[Row | None, Row | None]:
    """The rows of names and of units. An index column often has no heading."""
    full = [row for row in preamble if all(map(row.at, filled[1:] or filled))]
    if preamble and _is_units(preamble[-1], filled) and full and full[0] is not preamble[-1]:
        return [row for row in full if row is not preamble[-1]][-1], preamble[-1]
    return (full[-1] if full else None), None


def _is_units(row: Row, filled: list[int]) -> bool:
    return any(UNIT.fullmatch(cell) or seconds_per(cell) for cell in map(row.at, filled))
