"""The kernels that smooth independent gamma sources into a field. All work on batches."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft, sparse

from gpumix.lark.field.bases import Basis, Lattice, Regions
from gpumix.lark.field.layers import Tiling, as_numbers
from gpumix.lark.field.raster import OUTSIDE
from gpumix.rows import Array

# Turns a gradient by a method's result into the gradients by its two arguments.
Pullback = Callable[[Array], tuple[Array, Array]]

FLOOR = 1e-5  # the share of a Gaussian spread evenly, to keep a field above the FFT's rounding
MIN_LOG = -30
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

    def place(self, sources: Array, shifts: Array) -> tuple[Array, Pullback]:
        """The mass in each column of the kernel."""
        return sources, lambda by_sources: (by_sources, shifts)

    def gather(self, by_column: Array) -> tuple[Array, Array]:
        """Each source's part of an amount over the columns, and shifts that lead to it."""
        return by_column, by_column[:, :0]

    @abstractmethod
    def smooth(self, sources: Array, parameters: Array) -> tuple[Array, Pullback]:
        """(batch, node) from (batch, column) and (batch, parameter)."""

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
        offsets = [fft.fftfreq(length, 1 / length) * lattice.spacing for length in lattice.shape]
        *others, x = (each.ravel() for each in np.meshgrid(*offsets, indexing="ij"))
        terms = [x * x]
        for y in others:
            terms = [x * x + y * y, y * y - x * x, -2 * x * y]
        self._terms = -np.array(terms) / 2

    def smooth(self, sources: Array, parameters: Array) -> tuple[Array, Pullback]:
        precision, stretch = np.exp(-2 * parameters[:, :1]), parameters[:, 1:]
        diagonal = np.sqrt(1 + (stretch**2).sum(1, keepdims=True))  # keeps the determinant at 1
        form = precision * np.concatenate([diagonal, stretch], 1)
        terms = self._terms.astype(sources.dtype)
        kernel = np.exp(np.maximum(form.astype(sources.dtype) @ terms, MIN_LOG))
        kernel /= kernel.sum(1, keepdims=True)
        floor = FLOOR / self.columns
        spectra = self._spectrum(np.array([kernel + floor, sources]))

        def pull_back(by_field: Array) -> tuple[Array, Array]:
            by_sources, by_kernel = self._values(spectra.conj() * self._spectrum(by_field))
            by_kernel -= np.vecdot(by_kernel, kernel)[:, None]
            by_form = (by_kernel * kernel) @ terms.T
            by_stretch = precision * (by_form[:, 1:] + by_form[:, :1] * stretch / diagonal)
            return by_sources, np.hstack([-2 * np.vecdot(by_form, form)[:, None], by_stretch])

        field = self._values(spectra[0] * spectra[1])
        return np.maximum(field, floor / 2 * sources.sum(1, keepdims=True)), pull_back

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

    def _spectrum(self, values: Array) -> Array:
        shape = self.basis.shape
        return fft.rfftn(values.reshape(*values.shape[:-1], *shape), axes=range(-len(shape), 0))

    def _values(self, spectrum: Array) -> Array:
        shape = self.basis.shape
        values = fft.irfftn(spectrum, shape, overwrite_x=True)
        return values.reshape(*values.shape[: -len(shape)], -1)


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
        self._transposed = self._mean.T

    def smooth(self, sources: Array, parameters: Array) -> tuple[Array, Pullback]:
        weight = np.exp(parameters)
        spill = weight * (self._mean @ sources.T).T

        def pull_back(by_field: Array) -> tuple[Array, Array]:
            by_sources = by_field + weight * (self._transposed @ by_field.T).T
            return by_sources, np.vecdot(by_field, spill)[:, None]

        return sources + spill, pull_back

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
        self._matrix, self._transposed = matrix, matrix.T
        self.roughness = float(np.mean((matrix * matrix).sum(1) / totals**2))

    def smooth(self, sources: Array, parameters: Array) -> tuple[Array, Pullback]:
        def pull_back(by_field: Array) -> tuple[Array, Array]:
            return (self._transposed @ by_field.T).T, parameters

        return (self._matrix @ sources.T).T, pull_back
