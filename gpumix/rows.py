"""Helpers for batches: arrays, and records of arrays, with one row for each series."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Rows:
    """A record whose fields all have a row for each series. Indexing it picks series."""

    def __getitem__(self, rows: Array | slice | int) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)})

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))


def at(values: Array, columns: Array) -> Array:
    """Each row's entries at its own columns, which are clipped to the row."""
    index = np.clip(columns, 0, values.shape[1] - 1)
    picked = np.take_along_axis(values, index if index.ndim == 2 else index[:, None], 1)
    return picked.reshape(index.shape)


def ranks(start: Array, stop: Array, levels: Any) -> Array:
    """The columns at which the given quantiles of sorted values[start:stop] lie."""
    return start[:, None] + np.rint((stop - start - 1)[:, None] * np.asarray(levels)).astype(int)


def search(ordered: Array, targets: Array, *, inclusive: bool = False) -> Array:
    """How many of each sorted row lie below (or at) each of its targets. NaN sorts last."""
    found = np.zeros(targets.shape, int)
    length = ordered.shape[1]
    for bit in reversed(range(length.bit_length())):
        further = found + (1 << bit)
        value = at(ordered, further - 1)
        passed = value <= targets if inclusive else value < targets
        found = np.where(passed & (further <= length), further, found)
    return found
