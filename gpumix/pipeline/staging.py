"""Turns a recording, however it is chunked, into tiles that run through time."""

import bisect
import itertools
import math
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
    load,
    shifted,
    slab_regions,
)
from gpumix.rows import Array
from gpumix.scene import Scene
from gpumix.scene.dropped import all_zero

TRANSPOSED_VALUES, MIN_TRANSPOSED_FRAMES = 2**14, 16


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
        yield Staged(scene, tiles, scratch, min(memory // 8, SLAB_BYTES))


class Staged:
    """The wanted tiles of a scene. Each chunk is read once, in the order in which it is stored."""

    def __init__(self, scene: Scene, tiles: list[Region], scratch: Scratch, budget: int) -> None:
        self._scene, self._tiles, self._scratch, self._budget = scene, tiles, scratch, budget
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

    def fill(self, report: Callable[[int], Any]) -> None:
        """`report` is told how many bytes of the scene each step has passed."""
        frames, parts = self._scene.frames, list(itertools.chain(*self._parts))
        corners = np.array([[span.start for span in part.region] for part in parts], int)
        with ThreadPoolExecutor(1) as writer:  # scatters one slab while the next is read
            scattering = writer.submit(lambda: None)
            for region in slab_regions(frames, self._budget):
                starts = [span.start for span in region[self._space]]
                stops = [span.stop for span in region[self._space]]
                inside = np.flatnonzero(((corners >= starts) & (corners < stops)).all(1))
                if len(inside):
                    slab = load(frames[region])
                    scattering.result()
                    own = [parts[i] for i in inside]
                    scattering = writer.submit(self._scatter, region, slab, own)
                    del slab
                report(math.prod(extent(region)) * frames.dtype.itemsize)
            scattering.result()

    def _scatter(self, region: Region, slab: Array, parts: list[Part]) -> None:
        time, space, dtype = region[0], region[self._space], self._scene.frames.dtype
        self.all_zero[time] &= all_zero(slab)
        for part in parts:
            values = np.ascontiguousarray(slab[:, *shifted(part.region, space, -1)], dtype)
            data = values.reshape(-1).view(np.uint8)
            part.checksum = zlib.crc32(data.data, part.checksum)
            self._scratch.write(data, part.offset + time.start * part.frame_bytes)

    @property
    def checksum(self) -> int:
        """Of the values and their chunks, whatever the memory budget."""
        own = [part.checksum for part in itertools.chain(*self._parts)]
        return zlib.crc32(np.array(own, np.uint32).data)

    def read(self, index: int) -> Array:
        """A tile as (pixel, time), with the scene's last axis of two if it has one."""
        tile, length, dtype = self._tiles[index], self._scene.length, self._scene.frames.dtype
        values = np.empty((*extent(tile), length, *self._pixel_shape), dtype)
        for part in self._parts[index]:
            data = self._scratch.read(length * part.frame_bytes, part.offset).view(dtype)
            data = data.reshape(length, *extent(part.region), *self._pixel_shape)
            _transpose(data, np.moveaxis(values[shifted(part.region, tile, -1)], len(tile), 0))
        return values.reshape(-1, length, *self._pixel_shape)


def _transpose(source: Array, target: Array) -> None:
    """A few frames at a time, which stay in the processor's cache: several times as fast."""
    step = max(TRANSPOSED_VALUES // source[0].size, MIN_TRANSPOSED_FRAMES)
    for start in range(0, len(source), step):
        target[start : start + step] = source[start : start + step]


def _edges_within(span: slice, edges: list[int]) -> list[int]:
    inner = edges[bisect.bisect_right(edges, span.start) : bisect.bisect_left(edges, span.stop)]
    return [span.start, *inner, span.stop]
