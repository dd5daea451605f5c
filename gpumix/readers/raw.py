"""Values laid end to end in a file."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from gpumix.readers.blocks import Blocks, Region, Shape, check_size, one_frame
from gpumix.readers.errors import InputError
from gpumix.readers.stored import Contents, Stored
from gpumix.rows import Array


@dataclass(frozen=True)
class RawLayout:
    """How to read a file with no header of its own."""

    dtype: str  # as NumPy spells it: "uint16", or ">u2" for big-endian
    shape: Shape = (-1,)  # time first; -1 there counts the frames from the file's size
    offset: int = 0  # bytes to skip at the start

    def __post_init__(self) -> None:
        try:
            is_real = np.dtype(self.dtype).kind in "iuf"
        except TypeError:
            is_real = False
        if not is_real:
            raise ValueError(f"dtype must be a real type such as 'uint16', not {self.dtype!r}")
        sizes = self.shape[1:] if tuple(self.shape[:1]) == (-1,) else self.shape
        if not 1 <= len(self.shape) <= 3 or any(size < 1 for size in sizes):
            raise ValueError(
                f"shape must be 1 to 3 positive sizes, of which the first may be -1, "
                f"not {self.shape}"
            )
        if self.offset < 0:
            raise ValueError(f"offset must not be negative, but is {self.offset}")


def raw_contents(path: Path, layout: RawLayout) -> Contents:
    dtype, (length, *frame_shape) = np.dtype(layout.dtype), layout.shape
    available = max(path.stat().st_size - layout.offset, 0)
    frame_bytes = math.prod(frame_shape) * dtype.itemsize
    whole_frames, left_over = divmod(available, frame_bytes)
    if left_over or length not in (-1, whole_frames):
        raise InputError(
            f"{path} is truncated or has another layout than {layout}: its {available:,} bytes "
            f"make {whole_frames:,} frames, with {left_over:,} bytes left over"
        )
    return {"": Stored(contiguous(path, layout.offset, (whole_frames, *frame_shape), dtype))}


def contiguous(path: Path, offset: int, shape: Shape, dtype: np.dtype) -> Blocks:
    """Plain reads, because the pages of a memory map count as the process's memory."""
    check_size(shape, dtype.itemsize, path)
    needed, size = offset + math.prod(shape) * dtype.itemsize, path.stat().st_size
    if size < needed:
        raise InputError(f"{path} is truncated: it has {size:,} of {needed:,} bytes")
    read = partial(_read_frames, path, offset, shape[1:], dtype)
    return Blocks(read, shape, dtype, one_frame(shape))


def _read_frames(path: Path, offset: int, frame: Shape, dtype: np.dtype, region: Region) -> Array:
    start, count, pixels = region[0].start, region[0].stop - region[0].start, math.prod(frame)
    offset += start * pixels * dtype.itemsize
    return np.fromfile(path, dtype, count * pixels, offset=offset).reshape(count, *frame)
