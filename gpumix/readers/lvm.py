"""LabVIEW measurement (.lvm) files."""

from pathlib import Path

import numpy as np

from gpumix.readers.cells import Row, numbers
from gpumix.readers.clock import rate_of_interval, rate_of_times
from gpumix.readers.errors import InputError
from gpumix.readers.stored import Contents, Stored, distinct
from gpumix.readers.table import split_rows


def lvm_contents(path: Path) -> Contents:
    lines = path.read_text(encoding="cp1252", errors="replace").split("\n")
    separator = "," if any(line.startswith("Separator,") for line in lines[:20]) else "\t"
    header, body = _header_and_body(split_rows(lines, separator), path)
    mark = "," if any("," in cell for cell in header["Delta_X"].cells) else "."
    headings = header["X_Value"].cells
    channels = [i for i, name in enumerate(headings) if name not in ("X_Value", "Comment", "")]
    names = distinct(headings)

    contents = {}
    for column in channels:
        # The header has its labels in column 0, so a channel's settings lie above its values.
        setting = {label: row.at(column) for label, row in header.items()}
        if len(body) < int(setting.get("Samples") or 0):
            raise InputError(f"{path} is truncated: {len(body)} of {setting['Samples']} samples")
        clock = max(i for i in range(column) if headings[i] == "X_Value")
        times = numbers(body, clock, mark)
        unit = "s" if setting.get("X_Dimension", "Time") == "Time" else None
        if np.isnan(times).all():
            rate = rate_of_interval(setting["Delta_X"].replace(",", "."), unit)
        else:
            rate = rate_of_times(times, unit)
        attrs = {"units": setting.get("Y_Unit_Label"), "frame_rate": rate}
        contents[names[column]] = Stored(numbers(body, column, mark), attrs=attrs)
    return contents


def _header_and_body(rows: list[Row], path: Path) -> tuple[dict[str, Row], list[Row]]:
    """Each segment may repeat its header, from 'Channels' down to the headings."""
    header: dict[str, Row] = {}
    body, in_header = [], True
    for row in rows:
        label = row.cells[0]
        if label == "X_Value" and row.cells != header.get(label, row).cells:
            raise InputError(f"{path} changes its channels on line {row.line}")
        if in_header or label in ("Channels", "Notes", "X_Value"):
            header.setdefault(label, row)
            in_header = label != "X_Value"
        else:
            body.append(row)
    if not body or "Delta_X" not in header:
        raise InputError(f"{path} has no LabVIEW header, or no samples below it")
    return header, body
