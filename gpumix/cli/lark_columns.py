"""Turns the command line's names of columns into the arrays that `fit_curve` takes."""

from typing import Any

import numpy as np

from gpumix.cli.arguments import literal
from gpumix.cli.lark_curve import PER_POINT
from gpumix.readers import read_dark
from gpumix.readers.columns import Columns


def read_arguments(source: str, flags: dict[str, Any]) -> dict[str, Any]:
    options = dict(flags)
    if "response" in options:
        options["response"] = read_dark(options["response"])
    named = {}
    for name in options.keys() & {"x", *PER_POINT}:
        value = options.pop(name)
        if name == "x" or isinstance(literal(value), str):
            named[name] = value
        else:
            options[name] = literal(value)
    columns = None if "raw_dtype" in options else Columns(source)
    if columns is None or not (named or columns.is_text or "y" in options):
        return options | {"x": None, "y": source}

    listed = options.pop("y", None) or options.pop("variable", None)
    wanted = [columns.full_name(name) for name in listed.split(",")] if listed else []
    taken = {*wanted, *map(columns.full_name, named.values())}
    left = [name for name in columns.names if name not in taken]
    if "x" not in named and columns.is_text and columns.names[0] in left and (wanted or left[1:]):
        named["x"] = left.pop(0)
    options |= {"x": None} | {name: columns[column] for name, column in named.items()}
    if not wanted and not columns.is_text and len(left) == 1:
        return options | {"y": source, "variable": left[0]}  # which is then read lazily
    if not wanted and not (columns.is_text and left):
        raise ValueError(f"choose the values with --y from: {', '.join(columns.names)}")
    values = [columns[name] for name in wanted or left]
    return options | {"y": np.stack(values, -1) if len(values) > 1 else values[0]}
