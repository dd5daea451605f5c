"""The variables of a result, and the grid of pixels and tiles that they cover."""

import math
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from gpumix.pipeline.slabs import Region, cut
from gpumix.rows import Array
from gpumix.status import Status

MIN_TILES = 64  # tiles grow only while there are at least this many
TILE_PIXELS = 64, 1024
MAX_TILE_BYTES = 2**25
MAX_TILES = 10**6


@dataclass(frozen=True)
class Variable:
    long_name: str
    units: str = "1"
    dims: tuple[str, ...] = ()  # after the pixel's own
    dtype: Any = np.float32
    attrs: dict[str, Any] = field(default_factory=dict)
    blank: int = 0  # what an integer variable holds where nothing was computed

    @property
    def fill(self) -> float:
        return np.nan if np.dtype(self.dtype).kind == "f" else self.blank

    @property
    def all_attrs(self) -> dict[str, Any]:
        return {"long_name": self.long_name, "units": self.units, **self.attrs}


STATUS = Variable(
    "status",
    dtype=np.uint16,
    attrs={
        "flag_masks": [flag.value for flag in Status],
        "flag_meanings": " ".join(name.lower() for name in Status.__members__),
    },
    blank=Status.MASKED.value,
)


def with_limits(estimates: dict[str, Variable]) -> dict[str, Variable]:
    suffixes = {"": "", "_low": ", lower 90% limit", "_high": ", upper 90% limit"}
    return {
        name + suffix: replace(variable, long_name=variable.long_name + words)
        for name, variable in estimates.items()
        for suffix, words in suffixes.items()
    }


Coords = dict[str, tuple[Array, Variable]]


@dataclass(frozen=True)
class Outputs:
    """What a job computes for each series. A name like "draws/weight" lies in a group."""

    variables: dict[str, Variable]
    coords: Coords  # for each of the variables' dims

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(len(self.coords[dim][0]) for dim in self.variables[name].dims)

    def blank(self, name: str, *leading: int) -> Array:
        variable = self.variables[name]
        return np.full((*leading, *self.shape(name)), variable.fill, variable.dtype)

    def blanks(self, *leading: int) -> dict[str, Array]:
        return {name: self.blank(name, *leading) for name in self.variables}

    def bytes_per_series(self) -> int:
        return sum(
            math.prod(self.shape(name)) * np.dtype(variable.dtype).itemsize
            for name, variable in self.variables.items()
        )


def fill_rows(results: dict[str, Array], rows: Any, found: dict[str, Array]) -> None:
    for name, values in found.items():
        results[name][rows] = values


@dataclass(frozen=True)
class Grid:
    """The series of a result, cut into tiles. A tile is the unit of work and of storage."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    coords: Coords  # a single number stands for a dimension that was picked from
    tile_shape: tuple[int, ...]

    def tiles(self) -> list[Region]:
        return cut(self.shape, self.tile_shape)


def wanted_tiles(wanted: Array, sides: tuple[int, ...]) -> tuple[list[Region], list[int]]:
    """The tiles that hold any wanted pixel, and how many each holds."""
    counts = wanted
    for axis, side in enumerate(sides):
        counts = np.add.reduceat(counts, np.arange(0, wanted.shape[axis], side), axis, np.int32)
    counts = np.ravel(counts).astype(int)
    return list(compress(cut(wanted.shape, sides), counts)), counts[counts > 0].tolist()


def tile_shape(
    shape: tuple[int, ...], pixel_bytes: int, pixels: int | None, batch: int = 0
) -> tuple[int, ...]:
    """Near-square tiles of about `pixels`. By default they are large enough to hide their
    overhead, and many enough to share among workers and to show progress. A GPU's
    `batch` raises the limit."""
    if pixels is None:
        pixels = min(max(math.prod(shape) // MIN_TILES, TILE_PIXELS[0]), max(TILE_PIXELS[1], batch))
        pixels = max(min(pixels, MAX_TILE_BYTES // pixel_bytes), 1)
    if math.prod(shape) > MAX_TILES * pixels:
        raise ValueError(
            f"tiles of {pixels:,} pixels would number more than {MAX_TILES:,}; "
            "choose larger tiles, a region or fewer draws to keep"
        )
    if len(shape) < 2:
        return tuple(min(size, pixels) for size in shape)
    side = 2 ** (pixels.bit_length() // 2)
    height = min(shape[0], max(pixels // min(shape[1], side), 1))
    return height, min(shape[1], max(pixels // height, 1))
