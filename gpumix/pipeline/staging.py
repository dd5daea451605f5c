"""Turns a recording, however it is chunked, into tiles that run through time."""

import bisect
import itertools
import math
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.pipeline.scratch import Scratch, open_scratch
from gpumix.pipeline.slabs import (
    SLAB_BYTES,
    Region,
    between,
    chunk_edges,
    extent,
    load_run,
    shifted,
    slab_regions,
)
from gpumix.rows import Array
from gpumix.scene import Scene
from gpumix.scene.dropped import all_zero

RUN_BYTES = 2**29
BAND = 16  # frames


@dataclass(slots=True)
class Part:
    """The pixels that share a tile and a chunk. They lie together in the scratch, time first."""

    region: Region
    offset: int
    frame_bytes: int
    checksum: int = 0


@contextmanager
def stage(
    scene: Scene, tiles: list[Region], memory: int, folder: Path | None
) -> Iterator["Staged"]:
    size = sum(math.prod(extent(tile)) for tile in tiles) * scene.pixel_bytes
    with open_scratch(size, memory, folder) as scratch:
        yield Staged(scene, tiles, scratch, memory)


class Staged:
    """The wanted tiles of a scene. Each chunk is read once, in the order in which it is stored."""

    def __init__(self, scene: Scene, tiles: list[Region], scratch: Scratch, memory: int) -> None:
        self._scene, self._tiles, self._scratch, self._memory = scene, tiles, scratch, memory
        self._space = slice(1, 1 + len(scene.dims))
        self._pixel_shape = scene.frames.shape[self._space.stop :]
        self.all_zero = np.ones(scene.length, bool)  # for each frame, in all that was read

        edges, offset = chunk_edges(scene.frames)[self._space], 0
        self._parts: list[list[Part]] = [[] for _ in tiles]
        for tile, parts in zip(tiles, self._parts, strict=True):
            for region in between(map(_edges_within, tile, edges)):
                size = math.prod(extent(region)) * scene.pixel_bytes
                parts.append(Part(region, offset, size // scene.length))
                offset += size

    def fill(self, report: Callable[[int], Any], threads: int = 1) -> None:
        """`report` is told how many bytes of the scene each step has passed."""
        frames, parts = self._scene.frames, list(itertools.chain(*self._parts))
        corners = np.array([[span.start for span in part.region] for part in parts], int)
        with ThreadPoolExecutor(threads) as writers:  # scatter one run while the next is read
            scattering: list[Future[None]] = []
            for run in self._runs():
                space = run[0][self._space]
                starts, stops = [span.start for span in space], [span.stop for span in space]
                inside = np.flatnonzero(((corners >= starts) & (corners < stops)).all(1))
                if len(inside):
                    values = load_run(frames, run)
                    _finish(scattering)
                    scattering = [writers.submit(self._note_zeros, run[0], values)] + [
                        writers.submit(self._scatter, run[0], values, [parts[i] for i in share])
                        for share in np.array_split(inside, min(threads, len(inside)))
                    ]
                    del values
                report(sum(math.prod(extent(region)) for region in run) * frames.dtype.itemsize)
            _finish(scattering)

    def _runs(self) -> Iterator[list[Region]]:
        """Slabs that follow each other in time. A large frame has many parts, and one slab would
        give each of them only a few kilobytes to write."""
        slab_bytes = min(self._memory // 8, SLAB_BYTES)
        length = max(min(self._memory // 16, RUN_BYTES) // slab_bytes, 1)
        regions = slab_regions(self._scene.frames, slab_bytes)
        for _, same_pixels in itertools.groupby(regions, lambda region: region[1:]):
            while run := list(itertools.islice(same_pixels, length)):
                yield run

    def _note_zeros(self, first: Region, values: Array) -> None:
        self.all_zero[first[0].start :][: len(values)] &= all_zero(values)

    def _scatter(self, first: Region, values: Array, parts: list[Part]) -> None:
        for part in parts:
            own = values[:, *shifted(part.region, first[self._space], -1)]
            data = np.ascontiguousarray(own, self._scene.frames.dtype).reshape(-1).view(np.uint8)
            part.checksum = zlib.crc32(data.data, part.checksum)
            self._scratch.write(data, part.offset + first[0].start * part.frame_bytes)

    @property
    def checksum(self) -> int:
        """Of the values and their chunks, whatever the memory budget."""
        own = [part.checksum for part in itertools.chain(*self._parts)]
        return zlib.crc32(np.array(own, np.uint32).data)

    def read(self, index: int) -> Array:
        """A tile as (pixel, time), with the scene's last axis of two if it has one."""
        tile, length, dtype = self._tiles[index], self._scene.length, self._scene.frames.dtype
        parts = self._parts[index]

        def series(part: Part) -> Array:
            data = self._scratch.read(length * part.frame_bytes, part.offset).view(dtype)
            shape = *extent(part.region), *self._pixel_shape, length
            return np.moveaxis(_transposed(data.reshape(length, -1)).reshape(shape), -1, len(tile))

        if len(parts) == 1:
            values = series(parts[0])
        else:
            values = np.empty((*extent(tile), length, *self._pixel_shape), dtype)
            for part in parts:
                values[shifted(part.region, tile, -1)] = series(part)
        return values.reshape(-1, length, *self._pixel_shape)


def _finish(futures: list[Future[None]]) -> None:
    for future in futures:
        future.result()


def _transposed(source: Array) -> Array:
    """Of a matrix, by way of bands that stay in the processor's cache: several times as fast."""
    rows, columns = source.shape
    whole = rows // BAND * BAND
    bands = source[:whole].reshape(whole // BAND, BAND, columns).swapaxes(1, 2).copy()
    target = np.empty((columns, rows), source.dtype)
    target[:, :whole].reshape(columns, whole // BAND, BAND)[...] = bands.swapaxes(0, 1)  # a view
    target[:, whole:] = source[whole:].T
    return target


def _edges_within(span: slice, edges: list[int]) -> list[int]:
    inner = edges[bisect.bisect_right(edges, span.start) : bisect.bisect_left(edges, span.stop)]
    return [span.start, *inner, span.stop]
