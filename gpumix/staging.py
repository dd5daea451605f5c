"""Turns a recording that is stored frame by frame into tiles that run through time."""

import math
import os
import tempfile
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np

from gpumix.rows import Array
from gpumix.scene import Scene
from gpumix.slabs import SLAB_BYTES, Region, extent, slabs

MIN_PIXELS_OF_A_BLANK_FRAME = 64  # fewer might all be in one deep fade
MAX_IN_MEMORY_BYTES = 2**28


class Staged:
    """The wanted tiles of a scene, each in one piece: in memory if small, else in a scratch file.

    The recording is read once, in the order in which it is stored. The file has no name, so
    it vanishes however the run ends.
    """

    def __init__(self, scene: Scene, tiles: list[Region], memory: int, folder: Path | None) -> None:
        self._scene, self._tiles, self._memory = scene, tiles, memory
        frames = scene.frames
        self._pixel = frames.shape[1 + len(scene.dims) :]
        sizes = [math.prod(extent(tile) + self._pixel) * frames.dtype.itemsize for tile in tiles]
        self._frame_bytes, self._offsets = sizes, np.cumsum([0, *sizes]) * scene.length
        self._checksums = [0] * len(tiles)
        self._lit = np.zeros(scene.length, bool)

        chunk_bytes = math.prod(getattr(frames, "chunksize", ())) * frames.dtype.itemsize
        if chunk_bytes > memory:
            raise ValueError(
                f"one chunk of {scene.source} takes {chunk_bytes / 1e9:.2f} GB, which is more "
                "than the memory budget; raise it with --memory (memory=)"
            )
        in_memory = self._offsets[-1] <= min(memory // 4, MAX_IN_MEMORY_BYTES)
        self._buffer = np.empty(self._offsets[-1] * in_memory, np.uint8)
        self._file = None if in_memory else tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def fill(self, tile_shape: tuple[int, ...], report: Callable[[int], Any]) -> None:
        budget = min(self._memory // 8, SLAB_BYTES)
        corners = np.array([[part.start for part in tile] for tile in self._tiles], int)
        with ThreadPoolExecutor(1) as writer:  # scatters one slab while the next is read
            scattering = writer.submit(lambda: None)
            for region, slab in slabs(self._scene.frames, budget, tile_shape):
                scattering.result()
                scattering = writer.submit(self._scatter, region, slab, corners)
                report(slab.nbytes)
            scattering.result()

    def _scatter(self, region: Region, slab: Array, corners: Array) -> None:
        time, space = region[0], region[1 : 1 + corners.shape[1]]
        self._lit[time] |= slab.reshape(len(slab), -1).any(1)
        starts, stops = [part.start for part in space], [part.stop for part in space]
        for i in np.flatnonzero(((corners >= starts) & (corners < stops)).all(1)):
            within = (
                slice(p.start - s, p.stop - s) for p, s in zip(self._tiles[i], starts, strict=True)
            )
            piece = np.ascontiguousarray(slab[:, *within], self._scene.frames.dtype)
            piece = piece.reshape(-1).view(np.uint8)
            self._checksums[i] = zlib.crc32(piece.data, self._checksums[i])
            self._write(piece, self._offsets[i] + time.start * self._frame_bytes[i])

    def _write(self, piece: Array, offset: int) -> None:
        if not self._file:
            self._buffer[offset : offset + len(piece)] = piece
            return
        while len(piece):  # a disk that fills up takes part of a write, and refuses the next
            written = os.pwrite(self._file.fileno(), piece.data, offset)
            piece, offset = piece[written:], offset + written

    @property
    def checksum(self) -> int:
        """Of the values alone, whatever file they came from."""
        return zlib.crc32(np.array(self._checksums, np.uint32).data)

    @property
    def blank_frames(self) -> Array:
        """Cameras and their drivers write a dropped frame as zeros."""
        is_frame = len(self._scene.dims) == 2 and self._lit.any()
        return ~self._lit & (is_frame and self._scene.wanted.size >= MIN_PIXELS_OF_A_BLANK_FRAME)

    def read(self, index: int) -> Array:
        """A tile as (time, pixel), with the scene's last axis of two if it has one."""
        start, stop = self._offsets[index : index + 2]
        data: Any = self._buffer[start:stop]
        if self._file:
            data = os.pread(self._file.fileno(), stop - start, start)
        values = np.frombuffer(data, self._scene.frames.dtype)
        return values.reshape(self._scene.length, -1, *self._pixel)
