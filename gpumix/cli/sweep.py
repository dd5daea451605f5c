import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import gpumix
from gpumix.cli.arguments import (
    add_command,
    add_json,
    add_model,
    add_settings,
    literal,
    show,
    take_model,
)
from gpumix.settings import Camera, Execution, Maps, Reading, Selection
from gpumix.settings.comparison import Folding

WORDS = {"default": None, "true": True, "false": False}


def add(commands: Any) -> None:
    parser = add_command(commands, "sweep", run)
    parser.add_argument("inputs", metavar="INPUT", nargs="*", help="several recordings are an axis")
    parser.add_argument(
        "--vary",
        action="append",
        metavar="NAME=X,...",
        help="an axis, such as concentration=0.1,1,10 or seed=0:100; repeat it for more",
    )
    parser.add_argument("--grid", metavar="GRID.toml", help="axes, as lines like seed = [0, 1]")
    parser.add_argument("--csv", metavar="OUT.csv", help="also write a row for each cell")
    parser.add_argument("--folds", type=literal, metavar="N", help="add held-out scores")
    add_json(parser)
    add_settings(parser, Folding, only=["split"])
    add_settings(parser, Execution, Camera, Selection, Reading)
    add_settings(parser, Maps, only=[field.name for field in fields(Maps) if field.name != "keep"])
    add_model(parser)


def run(as_json: bool, **options: Any) -> None:
    """Fit a recording under every combination of some settings."""
    inputs, csv = options.pop("inputs", []), options.pop("csv", None)
    grid = _take_grid(options, inputs)

    from gpumix.results.exporting import check_target
    from gpumix.sweeping.table import as_text, headlines

    overwrite = options.get("overwrite", False)
    if csv:  # now, rather than after the work
        if Path(csv).suffix.lower() != ".csv":
            raise ValueError(f"--csv takes a file that ends in .csv, not {csv}")
        check_target(Path(csv).expanduser(), overwrite)

    model = take_model(options)
    options.setdefault("progress", True)
    result = gpumix.sweep(inputs[0] if len(inputs) == 1 else None, grid, **model, **options)
    if csv:
        gpumix.export(result, csv, overwrite)
    table = headlines(result)
    written = [f"Wrote {path}" for path in (options.get("out"), csv) if path]
    values = {"cells": table.to_dict("records"), "out": options.get("out")}
    show(values, "\n".join([as_text(result, table), *written]), as_json)


def _take_grid(options: dict[str, Any], inputs: list[str]) -> dict[str, Any]:
    """Checked here too, so that a bad one need not wait for the heavy libraries."""
    from gpumix.sweeping.grid import read_axes, read_toml

    grid = read_toml(options.pop("grid")) if "grid" in options else {}
    given = [("input", inputs)] * (len(inputs) > 1) + [*map(_axis, options.pop("vary", []))]
    for name, values in given:
        if name in grid or name in options:
            raise ValueError(f"{name} is given twice")
        grid[name] = values
    if not grid:
        raise ValueError("nothing to sweep: give --vary, --grid or several inputs")
    read_axes(grid)
    return grid


def _axis(text: str) -> tuple[str, Any]:
    name, _, values = text.partition("=")
    if not values:
        raise ValueError(f"--vary takes NAME=X,..., such as concentration=0.1,1,10, not {text!r}")
    name = name.replace("-", "_")
    if re.fullmatch(r"\d+:\d+(:[1-9]\d*)?", values):
        return name, range(*map(int, values.split(":")))
    return name, [WORDS.get(value.lower(), literal(value)) for value in values.split(",")]
