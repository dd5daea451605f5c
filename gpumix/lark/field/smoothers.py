"""The kernels that smooth independent gamma sources into a field.

The smoothing itself is in kernels/host/field_smoothers.h.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import sparse

from gpumix.lark.field.bases import Basis, Lattice, Regions
from gpumix.lark.field.layers import Tiling, as_numbers
from gpumix.lark.field.native import in_blocks, one_row
from gpumix.lark.field.raster import OUTSIDE
from gpumix.loops import run_loop
from gpumix.rows import Array

FLOOR = 1e-5  # the share of a Gaussian spread evenly, to keep a field above the FFT's rounding
MAX_COLUMNS = 100_000


class Smoother(ABC):
    shifts = 0  # coordinates that move the sources
    trades_places = False  # whether a source often takes over another's cluster
    source_size = 1.0  # in the units that a source's shape and scale refer to
    roughness = 1.0  # the field's squared contrast if the sources' shape, and any width, is 1

    def __init__(self, basis: Basis, columns: int) -> None:
        if columns > MAX_COLUMNS:
            raise ValueError(
                f"the kernel would have {columns:,} sources, where the limit is {MAX_COLUMNS:,}"
            )
        self.basis, self.columns, self.sources = basis, columns, columns

    def gather(self, by_column: Array) -> tuple[Array, Array]:
        """Each source's part of an amount over the columns, and shifts that lead to it."""
        return by_column, by_column[:, :0]

    @abstractmethod
    def attach(self, model: int) -> None:
        """Become the kernel of the compiled model at this address."""

    @abstractmethod
    def flat_field(self, parameters: Array) -> Array:
        """At each node, were all sources 1."""

    def describe(self, parameters: Array) -> dict[str, Array]:
        return {}


class Gaussian(Smoother):
    """The parameters are the log width and, in a plane, a stretch along x and along y = x."""

    basis: Lattice

    def __init__(self, lattice: Lattice) -> None:
        super().__init__(lattice, lattice.size)
        self.blur = lattice.spacing / 2  # the standard deviation of a spline
        self.source_size = lattice.spacing ** len(lattice.shape)
        self.roughness = self.source_size / (4 * math.pi) ** (len(lattice.shape) / 2)
        self._homes = self._range = np.empty(0)  # only roaming sources have any

    def attach(self, model: int) -> None:
        height, width = (1, *self.basis.shape)[-2:]
        homes = one_row(self._homes, self._range)
        run_loop("smooth_by_gaussian", *homes, height, width, self.basis.spacing, FLOOR, model)

    def flat_field(self, parameters: Array) -> Array:
        return np.full(self.columns, 1 + FLOOR)

    def axis_widths(self, parameters: Array) -> tuple[Array, Array]:
        """The standard deviations across and along the kernel, before the splines widen it."""
        ratio = np.exp(np.arcsinh(np.linalg.norm(parameters[:, 1:], axis=1)) / 2)
        return np.exp(parameters[:, 0]) / ratio, np.exp(parameters[:, 0]) * ratio

    def describe(self, parameters: Array) -> dict[str, Array]:
        across, along = (np.hypot(width, self.blur) for width in self.axis_widths(parameters))
        if len(self.basis.shape) == 1:
            return {"width": along}
        # An axis has no sign, so angles are doubled, and unwrapped around their mean direction.
        doubled = parameters[:, 1] + 1j * parameters[:, 2]
        mean = np.angle(doubled.mean())
        angle = np.degrees(mean + np.angle(doubled * np.exp(-1j * mean))) / 2
        return {"width": np.sqrt(across * along), "aspect": along / across, "angle": angle}


class Adjacency(Smoother):
    """A region's own source, plus exp(parameter) times the mean of its neighbours' sources."""

    def __init__(self, regions: Regions) -> None:
        if not isinstance(regions.layer, Tiling):
            raise ValueError("points have no neighbours: give regions as a Grid or as Areas")
        super().__init__(regions, regions.size)
        nodes = np.atleast_2d(regions.nodes(regions.layer.units))
        pairs = np.hstack([[each[:-1].ravel(), each[1:].ravel()] for each in (nodes, nodes.T)])
        pairs = pairs[:, (pairs[0] != pairs[1]) & (pairs != OUTSIDE).all(0)]
        own, neighbour = np.unique(np.hstack([pairs, pairs[::-1]]), axis=1)
        entries = 1 / np.bincount(own)[own], (own, neighbour)
        self._mean = sparse.csr_array(entries, (self.sources, self.sources))

    def attach(self, model: int) -> None:
        run_loop("smooth_by_matrix", *in_blocks(self._mean), self.columns, True, model)

    def flat_field(self, parameters: Array) -> Array:
        return 1 + np.exp(parameters) * self._mean.sum(1)

    def describe(self, parameters: Array) -> dict[str, Array]:
        return {"neighbour_weight": np.exp(parameters[:, 0])}


class Matrix(Smoother):
    """A user's own weights, dense or sparse, over (region, source)."""

    def __init__(self, regions: Regions, matrix: Any) -> None:
        is_sparse = sparse.issparse(matrix)
        matrix = sparse.csr_array(matrix) if is_sparse else as_numbers("the kernel", matrix)
        if matrix.ndim != 2 or matrix.shape[0] != regions.size:
            raise ValueError(
                f"the kernel matrix has shape {matrix.shape}, but needs a row for each of the "
                f"{regions.size:,} regions and a column for each source"
            )
        totals = matrix.sum(1)
        faulty = np.zeros(len(regions.layer.values), bool)
        faulty[~np.isnan(regions.layer.values)] = ~(
            np.isfinite(totals) & (totals > 0) & ((matrix < 0).sum(1) == 0)
        )
        regions.layer.refuse(faulty, "kernel weights are negative, missing or all zero")
        super().__init__(regions, matrix.shape[1])
        self._matrix = matrix
        self.roughness = float(np.mean((matrix * matrix).sum(1) / totals**2))

    def attach(self, model: int) -> None:
        run_loop("smooth_by_matrix", *in_blocks(self._matrix), self.columns, False, model)

    def flat_field(self, parameters: Array) -> Array:
        return self._matrix.sum(1)
