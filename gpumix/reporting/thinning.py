"""Which pixels of a large result a page has room for."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Self

import xarray as xr

from gpumix.plot.places import FRAME_DIMS

MAX_SIDE = 8192  # browsers refuse a canvas much larger


@dataclass(frozen=True)
class Thinning:
    sizes: Mapping[Hashable, int]
    strides: Mapping[Hashable, int]

    @classmethod
    def finest(cls, sizes: Mapping[Hashable, int], fits: Callable[[Self], bool]) -> Self:
        """The longest dimensions thin first, and a frame's two together."""
        frame = max(sizes.get(dim, 1) for dim in FRAME_DIMS)
        lengths = {dim: frame if dim in FRAME_DIMS else size for dim, size in sizes.items()}
        most = min(max(sizes.values(), default=1), MAX_SIDE)
        while True:
            thinning = cls(sizes, {dim: -(-length // most) for dim, length in lengths.items()})
            if most == 1 or fits(thinning):
                return thinning
            most = most * 49 // 50

    @property
    def picks(self) -> dict[Hashable, slice]:
        return {dim: slice(None, None, stride) for dim, stride in self.strides.items()}

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(-(-size // self.strides[dim]) for dim, size in self.sizes.items())

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    def bytes_read(self, array: xr.DataArray) -> float:
        """A store is read in whole chunks, however few of their pixels are wanted."""
        chunks = array.encoding.get("preferred_chunks", {})
        shares = (min(chunks.get(dim, 1) / stride, 1) for dim, stride in self.strides.items())
        return array.nbytes * math.prod(shares)

    def words(self) -> str:
        """Empty if nothing is left out."""
        thinned = [f"{n} along {dim}" for dim, n in self.strides.items() if n > 1]
        return f"one in every {' and '.join(thinned)}" if thinned else ""
