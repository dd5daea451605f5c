"""Layers from files: a table of points, a raster, or a table of areas with a raster of labels."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpumix.lark.field.layers import Areas, Grid, Layer, Points
from gpumix.readers import read_array
from gpumix.readers.columns import NamedTable
from gpumix.readers.formats import TEXT_SUFFIXES
from gpumix.rows import Array


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def is_table(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in TEXT_SUFFIXES


def places_in(table: NamedTable) -> Array:
    """Columns x and y, or else one column x or time."""
    axes = ["x", "y"] if "y" in table else ["time" if "time" in table and "x" not in table else "x"]
    return np.column_stack([table.numbers(axis) for axis in axes])


def read_layers(
    source: str, column: str, factors: Sequence[str] = (), extent: Any = None, *, optional: bool
) -> list[Layer]:
    """From TABLE, RASTER or TABLE@LABELS. A raster may be followed by @x0,x1,y0,y1.

    A table's values are in `column`, or are 1 if that is `optional` and absent.
    """
    first, *others = [source] if Path(source).exists() else source.split("@")
    if others and "," in others[-1] and not Path(others[-1]).exists():
        extent = others.pop().split(",")
    if not is_table(first):
        return [Grid(read_array(first), extent)]
    table = NamedTable(first)
    absent = optional and column not in table
    values = np.ones(len(table.lines)) if absent else table.numbers(column)
    attributes = {name: table.numbers(name) for name in factors if name in table}
    if not others:
        return [Points(places_in(table), values, attributes, table.lines)]
    return _areas(table.numbers("area"), values, attributes, read_array(others[0]), extent)


def _areas(
    areas: Array, values: Array, attributes: dict[str, Array], labels: Array, extent: Any
) -> list[Layer]:
    """An area may have several rows, such as one for each sex. Its nth row goes in layer n."""
    if np.isnan(areas).any():
        raise ValueError("the column 'area' has empty cells")
    rows = pd.DataFrame({"area": areas, "row": range(len(areas))})
    by_layer = rows.assign(layer=rows.groupby("area").cumcount()).pivot(
        index="area", columns="layer", values="row"
    )
    layers: list[Layer] = []
    for _, own in by_layer.items():
        picks = own.fillna(by_layer[0]).to_numpy(int)
        by_label = pd.Series(values[picks] * own.notna(), by_layer.index)
        layers.append(Areas(labels, by_label, extent, {k: v[picks] for k, v in attributes.items()}))
    return layers
