"""Walks through a recording in pieces that fit in memory and follow the way it is stored."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpumix.rows import Array

SLAB_BYTES = 2**26

Region = tuple[slice, ...]


def slabs(
    frames: Any, budget: int = SLAB_BYTES, multiples: tuple[int, ...] = ()
) -> Iterator[tuple[Region, Array]]:
    """Each region of a NumPy or Dask array, with its values. Any one pixel comes in time order.

    A region is whole chunks, and its sides in space are multiples of `multiples`.
    """
    chunk = getattr(frames, "chunksize", (1,) * frames.ndim)
    grain = (
        (1, *multiples, *frames.shape[1 + len(multiples) :]) if multiples else (1,) * frames.ndim
    )
    sides = [
        min(-(-c // g) * g, size) for c, g, size in zip(chunk, grain, frames.shape, strict=True)
    ]
    for axis in reversed(range(frames.ndim)):
        factor = max(budget // (math.prod(sides) * frames.dtype.itemsize), 1)
        sides[axis] = min(sides[axis] * factor, frames.shape[axis])
    for region in cut(frames.shape, tuple(sides)):
        yield region, load(frames[region])


def cut(shape: tuple[int, ...], sides: tuple[int, ...]) -> list[Region]:
    spans = [
        [slice(start, min(start + side, size)) for start in range(0, size, side)]
        for size, side in zip(shape, sides, strict=True)
    ]
    return list(itertools.product(*spans))


def load(frames: Any) -> Array:
    # Named, because a cluster's Client makes itself Dask's default and may not see the file.
    values = frames.compute(scheduler="threads") if hasattr(frames, "dask") else frames
    return values.get() if hasattr(values, "__cuda_array_interface__") else np.asarray(values)


def extent(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)
