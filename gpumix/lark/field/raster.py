"""Rectangles cut into cells. Inside the package, coordinates run in array order: (y, x)."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpumix.rows import Array

OUTSIDE = -1


@dataclass(frozen=True, eq=False)
class Raster:
    """Cells are numbered in C order, and need not be of one size."""

    edges: tuple[Array, ...]

    @classmethod
    def even(cls, bounds: Array, shape: Any) -> Self:
        axes = zip(bounds, shape, strict=True)
        return cls(tuple(np.linspace(low, high, cells + 1) for (low, high), cells in axes))

    @classmethod
    def spaced(cls, bounds: Array, step: float) -> Self:
        """With cells no wider than `step`."""
        return cls.even(bounds, np.ceil(sides(bounds) / step - 1e-9).astype(int))

    @classmethod
    def overlay(cls, bounds: Array, rasters: list["Raster"]) -> Self:
        """The coarsest raster on `bounds` in which no cell crosses an edge of the others."""
        edges = []
        for axis, (low, high) in enumerate(bounds):
            cuts = np.unique(np.concatenate([[], *(raster.edges[axis] for raster in rasters)]))
            sliver = 1e-9 * (high - low)
            cuts = cuts[(np.diff(cuts, prepend=low) > sliver) & (low < cuts - sliver)]
            edges.append(np.concatenate([[low], cuts[cuts + sliver < high], [high]]))
        return cls(tuple(edges))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(edges) - 1 for edges in self.edges)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bounds(self) -> Array:
        return np.array([edges[[0, -1]] for edges in self.edges])

    @property
    def middles(self) -> list[Array]:
        return [(edges[:-1] + edges[1:]) / 2 for edges in self.edges]

    def centres(self) -> Array:
        return _each_cell(self.middles)

    def widths(self) -> Array:
        return _each_cell([np.diff(edges) for edges in self.edges])

    def locate(self, places: Array) -> Array:
        """The cell of each place. The outer edges belong to the raster."""
        cells = [
            np.searchsorted(edges[1:-1], along, side="right")
            for edges, along in zip(self.edges, places.T, strict=True)
        ]
        low, high = self.bounds.T
        inside = ((low <= places) & (places <= high)).all(1)
        return np.where(inside, np.ravel_multi_index(cells, self.shape), OUTSIDE)


def sides(bounds: Array) -> Array:
    return bounds[:, 1] - bounds[:, 0]


def bounds_of(extent: Any, dimensions: int, name: str = "extent") -> Array:
    """From (x0, x1) or (x0, x1, y0, y1)."""
    ends = np.asarray(extent, float).ravel()
    if len(ends) == 2 * dimensions and np.isfinite(ends).all():
        bounds = ends.reshape(-1, 2)[::-1]
        if (sides(bounds) > 0).all():
            return bounds
    form = "(x0, x1) with x0 < x1" if dimensions == 1 else "(x0, x1, y0, y1) with x0 < x1, y0 < y1"
    raise ValueError(f"{name} must be {form}, not {tuple(ends.tolist())}")


def _each_cell(along_axes: list[Array]) -> Array:
    return np.stack(np.meshgrid(*along_axes, indexing="ij"), -1).reshape(-1, len(along_axes))
