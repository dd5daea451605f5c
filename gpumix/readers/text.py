"""CSV and other text tables, from spreadsheets, oscilloscopes and scripts."""

import itertools
import re
from pathlib import Path

import numpy as np
import pandas as pd

from gpumix.readers import clock
from gpumix.readers.cells import STAMP, Row, decimal_mark, is_missing, is_number, numbers
from gpumix.readers.errors import InputError
from gpumix.readers.stored import Contents, Stored, distinct
from gpumix.readers.table import SAMPLE_LINES, Table, find_table
from gpumix.rows import Array

MIN_RAMP = 5  # fewer values may rise evenly by chance
# Outside ISO dates, day and month cannot be told apart, so only the time of day is used.
BEFORE_TIME = re.compile(r"^(?!\d{4})([^:]* )?(?=\d\d:)")
DECORATED_NUMBER = re.compile(r"""[-+$€£('="]*\s?\d[\d.,]*\s?[^\d]{0,4}""")


class TextTable:
    """A file's table, with its headings, its columns of numbers and their decimal mark."""

    def __init__(self, path: Path) -> None:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise InputError(
                f"{path} is not UTF-8 text: save it as UTF-8 or, "
                "for raw binary, give its dtype and shape (raw=)"
            )
        self.table = table = find_table(text)
        _check_widths(table)
        self.headings = [cell.lstrip("# ") for cell in table.names.cells] if table.names else []
        self.width = max(len(row.cells) for row in table.body)
        self.numeric = [column for column in range(self.width) if _is_numeric(table, column)]
        self.mark = decimal_mark(table.body, self.numeric, table.separator)

    def numbers(self, column: int) -> Array:
        return numbers(self.table.body, column, self.mark)


def text_contents(path: Path, with_times: bool = False) -> Contents:
    text = TextTable(path)
    headings = (text.headings + [""] * text.width)[: text.width]
    names = distinct(headings)

    rate = _stated_rate(text.table, text.mark) or _rate_of_stamps(text.table)
    series = {}
    for column in text.numeric:
        values, unit = text.numbers(column), _unit(text.table, column, headings[column])
        leads_others = column == text.numeric[0] and len(text.numeric) > 1
        if not with_times and _counts_samples(values, headings[column], unit, leads_others):
            rate = rate or clock.rate_of_times(values, unit)
        else:
            series[names[column]] = values, unit
    return {
        name: Stored(values, attrs={"units": unit, "frame_rate": rate})
        for name, (values, unit) in series.items()
    }


def _check_widths(table: Table) -> None:
    """Unquoted decimal commas in a comma-separated file would shift every later column."""
    heading = table.names or (table.preamble[-1] if table.preamble else None)
    if heading is None or (not table.names and (len(heading.cells) < 2 or not all(heading.cells))):
        return
    for row in table.body:
        if any(map(is_number, row.cells[len(heading.cells) :])):
            raise ValueError(
                f"line {row.line} has {len(row.cells)} cells, but the headings on line "
                f"{heading.line} have {len(heading.cells)}; name every column, and keep the "
                "separator out of the numbers"
            )


def _is_numeric(table: Table, column: int) -> bool:
    cells = [cell for row in table.body if not is_missing(cell := row.at(column))]
    sample = cells[:SAMPLE_LINES]
    if column not in table.filled and not table.names and not all(map(is_number, sample)):
        return False  # Tektronix writes its settings beside the first samples
    # '3.2 mW' counts, so that it is refused rather than another column fitted in its place.
    numeric = sum(bool(is_number(cell) or DECORATED_NUMBER.fullmatch(cell)) for cell in sample)
    return numeric > len(sample) / 2 and not STAMP.fullmatch(sample[0])


def _unit(table: Table, column: int, heading: str) -> str | None:
    stated = table.units.at(column).strip("()[]").rstrip("-") if table.units else None
    return stated or clock.split_unit(heading)[1]


def _counts_samples(values: Array, heading: str, unit: str | None, leads_others: bool) -> bool:
    """Whether a column is a time or an index, by its name or by how it rises."""
    if clock.is_time_or_index(heading):
        return True
    values = values[~np.isnan(values)]
    if len(values) >= MIN_RAMP and clock.even_step(values):
        return True
    rises = np.isfinite(values).all() and (np.diff(values) >= 0).all() and values[0] < values[-1]
    return bool(rises and (clock.seconds_per(unit) or (leads_others and not heading)))


def _stated_rate(table: Table, mark: str) -> float | None:
    """Tektronix puts the interval beside its label, and Rigol below."""
    rows = [*table.preamble, *table.body[:SAMPLE_LINES]]
    for row, below in itertools.pairwise(rows):
        for column, cell in enumerate(row.cells):
            places = {"sample interval": row.at(column + 1), "increment": below.at(column)}
            if is_number(interval := places.get(cell.lower(), "")):
                return clock.rate_of_interval(numbers([Row(row.line, [interval])], 0, mark)[0])
    return None


def _rate_of_stamps(table: Table) -> float | None:
    for column in table.filled:
        if STAMP.fullmatch(table.body[0].at(column)):
            stamps = [BEFORE_TIME.sub("2000-01-01 ", row.at(column)) for row in table.body]
            times = pd.to_datetime(stamps, format="ISO8601", errors="coerce", utc=True)
            if rate := clock.rate_of_times(times.tz_localize(None).to_numpy(), None):
                return rate
    return None
