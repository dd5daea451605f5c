"""An array that stays in its file, and the Dask array that reads it block by block."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from gpumix.pipeline.machine import MACHINE_BYTES
from gpumix.pipeline.slabs import Region
from gpumix.readers.errors import InputError, blaming
from gpumix.recording import MAX_BYTES
from gpumix.rows import Array

Shape = tuple[int, ...]
Absent = Literal["refuse", "missing", "fill"]

MIN_BLOCK_BYTES = 2**22  # below this, a task costs more than its read
MAX_BLOCKS = 2**18


@dataclass(frozen=True)
class Blocks:
    """`read` gets a region of whole chunks, and masks whatever the file does not hold.

    It runs on any thread and may be pickled, so it keeps no file open.
    """

    read: Callable[[Region], Array]
    shape: Shape
    dtype: np.dtype
    chunks: Shape
    has_gaps: bool = False  # known to lack chunks before any is read

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def to_dask(self, source: str, absent: Absent) -> Any:
        import dask.array

        check_size(self.shape, self.dtype.itemsize, source)
        if self.has_gaps and absent == "refuse":
            raise _incomplete(source)
        _check_chunk(self._block_shape(), self.dtype.itemsize, source)
        dtype = self.dtype.newbyteorder("=")
        if absent == "missing":
            dtype = np.result_type(dtype, np.float32)
        return dask.array.from_array(
            replace(self, dtype=dtype),  # Dask takes the type from this, not from `meta`
            self._block_shape(),
            name=False,
            getitem=partial(_read_block, dtype=dtype, source=source, absent=absent),
            meta=np.empty((0,) * self.ndim, dtype),
        )

    def _block_shape(self) -> Shape:
        """Whole chunks, merged until the graph is small."""
        nbytes = math.prod(self.shape) * self.dtype.itemsize
        wanted = max(MIN_BLOCK_BYTES, nbytes // MAX_BLOCKS) // self.dtype.itemsize
        block = list(map(min, self.chunks, self.shape))
        for axis in reversed(range(self.ndim)):
            factor = max(1, wanted // math.prod(block))
            block[axis] = min(self.shape[axis], block[axis] * factor)
        return tuple(block)


def check_size(shape: Shape, itemsize: int, source: object) -> None:
    if math.prod(shape) * itemsize > MAX_BYTES:
        raise InputError(
            f"{source} claims shape {shape}, which is too large: "
            f"the limit is {MAX_BYTES // 2**40} TiB"
        )
    if 0 in shape:
        raise InputError(f"{source} is empty: its shape is {shape}")


def _check_chunk(chunk: Shape, itemsize: int, source: str) -> None:
    if math.prod(chunk) * itemsize > MACHINE_BYTES:
        raise InputError(f"{source} has chunks of shape {chunk}, too large for this machine")


def as_dask(frames: Any) -> Any:
    """Unlike dask.array.asarray, this makes no copy, which would load a memory map whole."""
    if hasattr(frames, "dask"):
        return frames
    blocks = Blocks(frames.__getitem__, frames.shape, frames.dtype, one_frame(frames.shape))
    return blocks.to_dask("the data", "refuse")


def one_frame(shape: Shape) -> Shape:
    return (1, *shape[1:])


def column_major(blocks: Blocks) -> Blocks:
    """The array whose transpose is stored, as by Fortran and MATLAB."""
    read = partial(_read_transposed, blocks.read)
    return Blocks(read, blocks.shape[::-1], blocks.dtype, blocks.chunks[::-1], blocks.has_gaps)


def frame_by_frame(
    read_frame: Callable[[int], Array | None], counts: Shape, frame_shape: Shape, dtype: np.dtype
) -> Blocks:
    """Frames numbered in row-major order over `counts`. An absent one is None."""
    read = partial(_read_frames, read_frame, counts, frame_shape, dtype)
    return Blocks(read, counts + frame_shape, dtype, (1,) * len(counts) + frame_shape)


def _read_transposed(read: Callable[[Region], Array], region: Region) -> Array:
    return read(region[::-1]).T


def _read_frames(
    read_frame: Callable[[int], Array | None],
    counts: Shape,
    frame_shape: Shape,
    dtype: np.dtype,
    region: Region,
) -> Array:
    ranges = [range(part.start, part.stop) for part in region[: len(counts)]]
    places = list(itertools.product(*ranges))
    block: Array = np.ma.zeros((len(places), *frame_shape), dtype)
    for row, place in enumerate(places):
        frame = read_frame(int(np.ravel_multi_index(place, counts)) if counts else 0)
        block[row] = np.ma.masked if frame is None else frame.reshape(frame_shape)
    return block.reshape(*map(len, ranges), *frame_shape)


def _read_block(
    blocks: Blocks, region: Region, dtype: np.dtype, source: str, absent: Absent
) -> Array:
    with blaming(source):
        block = blocks.read(region)
        if block.shape != tuple(part.stop - part.start for part in region):
            raise ValueError(f"its frames do not all fit the shape {blocks.shape}")
    if np.ma.is_masked(block) and absent == "refuse":
        raise _incomplete(source)
    block = block.astype(dtype, copy=False)
    return np.ma.filled(block, np.nan) if absent == "missing" else np.ma.getdata(block)


def _incomplete(source: str) -> InputError:
    return InputError(
        f"{source} lacks some of its chunks or planes. If they were lost or never recorded, "
        "leave them out with --absent missing (absent=); if the writer skipped them because "
        "they held only the fill value, use --absent fill"
    )
