"""How a smoothed field, known at a few nodes, is read off anywhere."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, sparse

from gpumix.lark.field.layers import Layer
from gpumix.lark.field.raster import OUTSIDE, Raster, sides
from gpumix.rows import Array

SPLINE_CELLS = 3


@dataclass(frozen=True, eq=False)
class Lattice:
    """Evenly spaced nodes, joined by quadratic B-splines, which keep a field smooth and positive.

    The lattice wraps around through a margin, so the prior is the same at the window's edge as
    in its middle, and smoothing is one FFT.
    """

    bounds: Array
    spacing: float
    shape: tuple[int, ...]

    @classmethod
    def over(cls, bounds: Array, spacing: float, margin: float) -> Self:
        cells = np.ceil(sides(bounds) / spacing + max(margin / spacing, SPLINE_CELLS) - 1e-9)
        return cls(bounds, spacing, tuple(fft.next_fast_len(int(n), real=True) for n in cells))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def fine(self) -> Raster:
        """Cells so narrow that where a point lies within one says next to nothing."""
        return Raster.spaced(self.bounds, self.spacing / 2)

    def patches(self, centres: Array) -> Array:
        return self.fine.locate(centres)

    def weights(self, centres: Array, widths: Array) -> sparse.csr_array:
        """(box, node): the mean of each node's spline over each box."""
        values, nodes = np.ones((len(centres), 1)), np.zeros((len(centres), 1), int)
        for axis, length in enumerate(self.shape):
            middle = (centres[:, axis] - self.bounds[axis, 0]) / self.spacing
            half = np.maximum(widths[:, axis] / self.spacing, 1e-4) / 2
            first = np.ceil(middle - half - SPLINE_CELLS / 2).astype(int)
            near = first[:, None] + np.arange(math.ceil(2 * half.max()) + SPLINE_CELLS)
            offset, half = middle[:, None] - near, half[:, None]
            mean = (_spline_integral(offset + half) - _spline_integral(offset - half)) / (2 * half)
            values = (values[:, :, None] * mean[:, None]).reshape(len(centres), -1)
            nodes = (nodes[:, :, None] * length + near[:, None] % length).reshape(len(centres), -1)
        starts = np.arange(len(centres) + 1) * values.shape[1]
        entries = values.clip(0).ravel(), nodes.ravel(), starts
        matrix = sparse.csr_array(entries, (len(centres), self.size))
        matrix.eliminate_zeros()
        return matrix


@dataclass(frozen=True, eq=False)
class Regions:
    """A node for each unit of a layer that has a value, with the field constant over the unit."""

    layer: Layer
    fine = Raster((np.empty(0), np.empty(0)))  # the layer's own edges are enough

    @property
    def size(self) -> int:
        return int((~np.isnan(self.layer.values)).sum())

    def nodes(self, units: Array) -> Array:
        numbers = np.cumsum(~np.isnan(self.layer.values)) - 1
        return np.where(units == OUTSIDE, OUTSIDE, numbers[units])

    def patches(self, centres: Array) -> Array:
        return self.nodes(self.layer.locate(centres))

    def weights(self, centres: Array, widths: Array) -> sparse.csr_array:
        nodes = self.patches(centres)
        (boxes,) = np.nonzero(nodes != OUTSIDE)
        entries = np.ones(len(boxes)), (boxes, nodes[boxes])
        return sparse.csr_array(entries, (len(centres), self.size))


Basis = Lattice | Regions


def _spline_integral(upto: Array) -> Array:
    distance = np.abs(upto)
    outer, inner = np.maximum(1.5 - distance, 0), np.maximum(0.5 - distance, 0)
    tail = (outer * outer * outer - 3 * inner * inner * inner) / 6
    return np.where(upto < 0, tail, 1 - tail)
