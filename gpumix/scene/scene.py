"""The chosen series, and what is known about each before its samples are read."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpumix.rows import Array


@dataclass(frozen=True)
class Background:
    """What each pixel reads with no light on it."""

    level: Array  # to subtract
    noise: Array  # NaN where unknown
    level_error: Array
    pedestal: Array  # a level that was seen but not given, and so is not subtracted

    def __getitem__(self, index: Any) -> Self:
        return replace(self, **{name: values[index] for name, values in vars(self).items()})


@dataclass(frozen=True)
class Scene:
    # NumPy or Dask, over (time, *dims). Sums of pixels have a last axis of two: the sum, and the
    # brightest pixel in it, which is what saturates.
    frames: Any
    whole_frames: Any  # the same times, with every pixel of the recording
    dims: tuple[str, ...]
    coords: dict[str, Array]  # of `dims`, or one number for a dimension that was picked from
    coord_units: dict[str, str]  # where known
    places: tuple[Array, ...]  # along each of `dims`, in the whole recording
    background: Background
    wanted: Array
    first_frame: int
    frame_step: int
    frame_rate: float | None
    units: str
    source: str
    notes: tuple[str, ...] = ()  # what was assumed, for the user to read
    picked: tuple[int, ...] = ()  # the place of a single pixel
    window: int | None = None
    channels: int = 1  # which lie end to end along the time axis
    drops_frames: bool = True  # whether a frame of nothing but zeros was lost, rather than dark

    @property
    def length(self) -> int:
        return self.frames.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.wanted.shape

    @property
    def pixel_bytes(self) -> int:
        """Of one pixel through time."""
        return self.frames.nbytes // self.wanted.size

    @property
    def windows(self) -> int:
        """How many series each pixel gives. The last window may be shorter."""
        return -(-self.length // (self.window or self.length))

    @property
    def summed(self) -> bool:
        return self.frames.ndim > 1 + len(self.dims)

    @property
    def intensity(self) -> Any:
        return self.frames[..., 0] if self.summed else self.frames

    def noting(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    def __getitem__(self, region: tuple[slice, ...]) -> Self:
        return replace(
            self,
            frames=self.frames[:, *region],
            coords={dim: self.coords[dim][at] for dim, at in zip(self.dims, region, strict=True)},
            places=tuple(place[at] for place, at in zip(self.places, region, strict=True)),
            background=self.background[region],
            wanted=self.wanted[region],
        )

    def place_grids(self, region: tuple[slice, ...]) -> list[Array]:
        """The row and the column of each pixel in a region, flattened."""
        spans = [place[at] for place, at in zip(self.places, region, strict=True)]
        places: list[Any] = [0, 0, *self.picked, *np.meshgrid(*spans, indexing="ij")]
        return [np.ravel(grid) for grid in np.broadcast_arrays(*places[-2:])]
