"""A recording: intensities through time, for one series, a batch or a stack of frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from gpumix.rows import Array

MAX_FRAMES = 50_000_000
MAX_PIXELS = 100_000_000
MAX_BYTES = 2**44

TIME_NAMES = ("time", "t", "frame", "frames")
UNNAMED_DIMS = ((), ("series",), ("y", "x"))


@dataclass(frozen=True)
class Recording:
    """`frames` is a NumPy or Dask array over (time, *dims)."""

    frames: Any
    dims: tuple[str, ...]
    coords: dict[str, Array] = field(default_factory=dict)  # labels along `dims`, where known
    coord_units: dict[str, str] = field(default_factory=dict)
    frame_rate: float | None = None  # in Hz
    units: str | None = None
    source: str = "array"
    dark: Array | None = None  # the dark reference stored beside the frames, if any

    @classmethod
    def from_array(cls, frames: Any, names: Sequence[str | None] = (), **details: Any) -> Self:
        """Check an array and put its axes in order. `names` win over position."""
        _check(frames, details.get("source", "the data"))
        dims: tuple[str, ...] = UNNAMED_DIMS[frames.ndim - 1]
        if len(names) and all(names):
            order = _axis_order([str(name).lower() for name in names])
            frames = frames.transpose(order)
            dims = tuple(str(names[axis]) for axis in order[1:])
        length, pixels = frames.shape[0], math.prod(frames.shape[1:])
        if length > MAX_FRAMES or pixels > MAX_PIXELS or frames.nbytes > MAX_BYTES:
            raise ValueError(
                f"{length:,} frames of {pixels:,} pixels is too large: the limits are "
                f"{MAX_FRAMES:,} frames, {MAX_PIXELS:,} pixels and {MAX_BYTES // 2**40} TiB"
            )
        return cls(frames, dims, **details)

    @property
    def length(self) -> int:
        return self.frames.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one frame."""
        return self.frames.shape[1:]


def _check(frames: Any, source: str) -> None:
    if frames.dtype.kind not in "iuf":
        raise ValueError(f"{source} must hold real numbers, not {frames.dtype}")
    if not 1 <= frames.ndim <= 3:
        raise ValueError(
            f"{source} has shape {frames.shape}; expected (time,), (time, series) or (time, y, x)"
        )
    if np.isnan(frames.shape).any():
        raise ValueError(f"{source} has an unknown shape; call its compute_chunk_sizes() first")
    if 0 in frames.shape:
        raise ValueError(f"{source} is empty: its shape is {frames.shape}")


def _axis_order(names: list[str]) -> list[int]:
    """Time first, and y before x. With no axis named for time, the first one is taken."""
    times = [axis for axis, name in enumerate(names) if name in TIME_NAMES]
    if len(times) > 1 or (not times and len(names) > 1 and names[0] in ("y", "x")):
        raise ValueError(f"cannot tell which of the dimensions {names} is time; name it 'time'")
    time = times[0] if times else 0
    others = [axis for axis in range(len(names)) if axis != time]
    return [time, *(others[::-1] if [names[axis] for axis in others] == ["x", "y"] else others)]
