"""Walks through a recording in pieces that fit in memory and follow the way it is stored."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gpumix.rows import Array

SLAB_BYTES = 2**26
SURVEY_BYTES = 2**23  # a slab that fits the smallest memory budget
PIECE_VALUES = 2**19  # few enough to hold several times over in float64

Region = tuple[slice, ...]


def slab_regions(frames: Any, budget: int | None = None) -> list[Region]:
    """Runs of whole chunks that cover a NumPy or Dask array. Any one pixel comes in time order.

    The budget counts what is read, of which a region or a binning keeps only a part.
    """
    stored = max(_upstream_bytes(frames, "shape"), frames.nbytes)
    size = math.prod(getattr(frames, "chunksize", frames.shape[1:])) * frames.dtype.itemsize
    chunks = (budget or SURVEY_BYTES) * frames.nbytes // (stored * size)
    edges = []
    for own in reversed(chunk_edges(frames)):
        run = min(max(chunks, 1), len(own) - 1)
        edges.append([*own[:-1:run], own[-1]])
        chunks //= run
    return between(reversed(edges))


def chunk_edges(frames: Any) -> list[Any]:
    """Where the chunks meet along each axis. An array in memory is taken frame by frame."""
    if hasattr(frames, "dask"):
        return [sorted({0, *itertools.accumulate(sizes)}) for sizes in frames.chunks]
    return [range(len(frames) + 1), *([0, size] for size in frames.shape[1:])]


def largest_chunk_bytes(frames: Any) -> int:
    return _upstream_bytes(frames, "chunksize")


def _upstream_bytes(frames: Any, measure: str) -> int:
    """The largest "shape" or "chunksize" among a Dask array and those that it is made from."""
    layers = frames.dask.layers.values() if hasattr(frames, "dask") else ()
    arrays = [layer.collection_annotations or {} for layer in layers]
    sizes = [math.prod(a[measure]) * a["dtype"].itemsize for a in arrays if measure in a]
    return max((size for size in sizes if not math.isnan(size)), default=0)


def pieces(frames: Any) -> Iterator[tuple[Region, Array]]:
    """The values in pieces that are small whatever the chunks, each with its region."""
    for region in slab_regions(frames):
        slab = load(frames[region])
        step = max(PIECE_VALUES // slab[0].size, 1)
        for (time,) in cut(slab.shape[:1], (step,)):
            yield shifted((time,), region[:1]) + region[1:], slab[time]


def gather(frames: Any) -> Array:
    """All the values, read in the order in which they are stored."""
    values = np.empty(frames.shape, frames.dtype)
    for region, piece in pieces(frames):
        values[region] = piece
    return values


def load(frames: Any) -> Array:
    values = frames.compute(scheduler=_scheduler(frames)) if hasattr(frames, "dask") else frames
    return values.get() if hasattr(values, "__cuda_array_interface__") else np.asarray(values)


def load_run(frames: Any, run: list[Region]) -> Array:
    """Slabs that follow each other in time, read in that order, as one array."""
    whole = slice(run[0][0].start, run[-1][0].stop), *run[0][1:]
    if not hasattr(frames, "dask") or _scheduler(frames) != "threads":
        return load(frames[whole])
    values = np.empty(extent(whole), frames.dtype)
    for region in run:
        # Each thread copies its own blocks, where `compute` would join them all on one.
        target = _Target(values[shifted(region, whole, -1)])
        frames[region].store(target, lock=False, scheduler="threads")
    return values


class _Target:
    """Dask would hash an array's contents to name the task that fills it."""

    def __init__(self, values: Array) -> None:
        self._values = values

    def __setitem__(self, index: Region, block: Any) -> None:
        self._values[index] = load(block)

    def __dask_tokenize__(self) -> int:
        return id(self)


def _scheduler(frames: Any) -> Any:
    """Not Dask's default, which may be a cluster that cannot see the file. Only an array that
    was persisted on a cluster has to be fetched from there."""
    for name, layer in frames.dask.layers.items():
        is_source = not frames.dask.dependencies[name] and layer.is_materialized()
        if is_source and (client := getattr(next(iter(layer.values()), None), "client", None)):
            return client
    return "threads"


def cut(shape: tuple[int, ...], sides: tuple[int, ...]) -> list[Region]:
    return between([*range(0, size, side), size] for size, side in zip(shape, sides, strict=True))


def between(edges: Iterable[Iterable[int]]) -> list[Region]:
    """The cells of the grid that has these edges along each axis."""
    spans = [[slice(*ends) for ends in itertools.pairwise(own)] for own in edges]
    return list(itertools.product(*spans))


def extent(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)


def shifted(inner: Region, outer: Region, sign: int = 1) -> Region:
    """From positions within `outer` to absolute ones, or with a sign of -1 the other way."""
    return tuple(
        slice(i.start + sign * o.start, i.stop + sign * o.start)
        for i, o in zip(inner, outer, strict=True)
    )
