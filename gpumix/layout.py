"""The variables of a result, and the grid of pixels and tiles that they cover."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpumix.rows import Array

MIN_TILES = 64  # larger tiles are used only while there are at least this many
MAX_TILE_SAMPLES = 2**24


@dataclass(frozen=True)
class Variable:
    long_name: str
    units: str = "1"
    dims: tuple[str, ...] = ()  # after the pixel's own
    dtype: Any = np.float32
    attrs: dict[str, Any] = field(default_factory=dict)

    @property
    def fill(self) -> float:
        return np.nan if np.dtype(self.dtype).kind == "f" else 0

    @property
    def all_attrs(self) -> dict[str, Any]:
        return {"long_name": self.long_name, "units": self.units, **self.attrs}


@dataclass(frozen=True)
class Outputs:
    """What a job computes for each series. A name like "draws/weight" lies in a group."""

    variables: dict[str, Variable]
    coords: dict[str, tuple[Array, Variable]]  # for each of the variables' dims

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(len(self.coords[dim][0]) for dim in self.variables[name].dims)

    def blank(self, name: str, *leading: int) -> Array:
        variable = self.variables[name]
        return np.full((*leading, *self.shape(name)), variable.fill, variable.dtype)

    def bytes_per_series(self) -> int:
        return sum(
            math.prod(self.shape(name)) * np.dtype(variable.dtype).itemsize
            for name, variable in self.variables.items()
        )


Tile = tuple[slice, ...]


@dataclass(frozen=True)
class Grid:
    """The pixels of a result, cut into tiles. A tile is the unit of work and of storage."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    coords: dict[str, tuple[Array, Variable]]
    tile_shape: tuple[int, ...]

    def tiles(self) -> list[Tile]:
        counts = [-(-size // side) for size, side in zip(self.shape, self.tile_shape, strict=True)]
        return [
            tuple(
                slice(i * side, min((i + 1) * side, size))
                for i, side, size in zip(index, self.tile_shape, self.shape, strict=True)
            )
            for index in np.ndindex(*counts)
        ]


def tile_shape(shape: tuple[int, ...], length: int, pixels: int | None = None) -> tuple[int, ...]:
    """Near-square tiles of about `pixels`: by default, few enough to keep the overhead of each
    small, and enough to share among workers and to show progress."""
    if pixels is None:
        pixels = min(max(math.prod(shape) // MIN_TILES, 64), 1024, MAX_TILE_SAMPLES // length)
    if len(shape) < 2:
        return tuple(min(size, max(pixels, 1)) for size in shape)
    side = 2 ** (max(pixels, 1).bit_length() // 2)
    height = min(shape[0], max(pixels // min(shape[1], side), 1))
    return height, min(shape[1], max(pixels // height, 1))


def extent(tile: Tile) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in tile)
