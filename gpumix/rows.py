"""Helpers for batches: arrays, and records of arrays, with one row for each series."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias

import numpy as np

from gpumix.loops import run_loop

Array: TypeAlias = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Rows:
    """A record whose fields all have a row for each series. Indexing it picks series."""

    def __getitem__(self, rows: Array | slice | int) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)})

    def __setitem__(self, rows: Array, other: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(other, field.name)

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))


def at(values: Array, columns: Array) -> Array:
    """Each row's entries at its own columns, which are clipped to the row."""
    index = np.minimum(np.maximum(columns, 0), values.shape[1] - 1)  # np.clip is slower to call
    rows = np.arange(len(values))
    return values[rows[:, None] if index.ndim == 2 else rows, index]


def ranks(start: Array, stop: Array, levels: Any) -> Array:
    """The columns at which the given quantiles of sorted values[start:stop] lie."""
    return start[:, None] + np.rint((stop - start - 1)[:, None] * np.asarray(levels)).astype(int)


def search(ordered: Array, targets: Array, *, inclusive: bool = False) -> Array:
    """How many of each sorted row lie below (or at) each of its targets. NaN sorts last."""
    found = np.empty(targets.shape, np.int64)
    run_loop("search", ordered, targets, inclusive, found)
    return found


def average(
    values: Array,
    count: Array,
    *,
    lowest: Array | float = -np.inf,
    highest: Array | float = np.inf,
    unit: Array | float = 1.0,
    centre: float = 0.0,
    squared: bool = False,
) -> Array:
    """Of clip(values) / unit - centre, or its square, over the first `count` of each row."""
    sums = np.empty(len(values))
    run_loop("sum_powers", values, count, lowest, highest, unit, centre, squared, sums)
    return sums / count


def geometric_mean(values: Array, count: Array) -> Array:
    """Of the first `count` of each row."""
    sums = np.empty(len(values))
    run_loop("sum_logs", values, count, sums)
    return np.exp(sums / count)
