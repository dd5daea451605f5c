"""The three ways in which cases, people and exposures are laid over a region."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from gpumix.lark.field.raster import OUTSIDE, Raster, bounds_of
from gpumix.rows import Array

MAX_UNITS = 2**22
MAX_NAMED = 8


class Layer(ABC):
    """A value, and any attributes, for each unit: a point, a cell or an area."""

    bounds: Array

    def __init__(self, values: Any, attributes: Mapping[str, Any] | None, shape: tuple) -> None:
        if 0 in shape:
            raise ValueError(f"{type(self).__name__} was given no values")
        if np.prod(shape) > MAX_UNITS:
            raise ValueError(
                f"{type(self).__name__} takes at most {MAX_UNITS:,} values, not {np.prod(shape):,}"
            )
        self.values = _one_each("values", values, shape)
        self.attributes = {
            name: _one_each(f"attribute {name!r}", each, shape)
            for name, each in (attributes or {}).items()
        }

    @abstractmethod
    def locate(self, places: Array) -> Array:
        """The unit that each place belongs to, or OUTSIDE."""

    @abstractmethod
    def _name(self, units: Array) -> tuple[str, list[Any]]:
        """What a unit is called, and how the user would look each of these up."""

    def at(self, places: Array) -> Array:
        units = self.locate(places)
        return np.where(units == OUTSIDE, np.nan, self.values[units])

    def refuse(self, faulty: Array, problem: str) -> None:
        """Raise an error that names the units where `faulty` is true, if there are any."""
        if len(units := np.flatnonzero(faulty)):
            noun, names = self._name(units[:MAX_NAMED])
            more = f" and {len(units) - MAX_NAMED:,} more" if len(units) > MAX_NAMED else ""
            plural = "s" if len(units) > 1 else ""
            raise ValueError(f"{problem}: {noun}{plural} {', '.join(map(str, names))}{more}")

    def require_amounts(self, name: str) -> None:
        """A raster may have gaps, but a point with no value is a mistake."""
        absent = np.isnan(self.values) & isinstance(self, Points)
        self.refuse(absent | np.isinf(self.values), f"{name} are missing or infinite")
        self.refuse(self.values < 0, f"{name} are negative")

    def require_counts(self, name: str) -> None:
        self.require_amounts(name)
        self.refuse(self.values % 1 > 0, f"{name} are not whole numbers")


class Points(Layer):
    """Places as (n, 2) columns x and y, or (n,) on a line, with one value or a value each.

    As a population or a map, a point stands for the places nearer to it than to any other.
    `lines` are the rows' line numbers in a file, for errors to name.
    """

    def __init__(
        self,
        places: Any,
        values: Any = 1.0,
        attributes: Mapping[str, Any] | None = None,
        lines: Array | None = None,
    ) -> None:
        places = as_numbers("points", places)
        if places.ndim == 1:
            places = places[:, None]
        if places.ndim != 2 or places.shape[1] not in (1, 2):
            raise ValueError(f"points must have shape (n,) or (n, 2), not {places.shape}")
        super().__init__(values, attributes, places.shape[:1])
        self.places, self.lines = places[:, ::-1], lines
        self.refuse(~np.isfinite(places).all(1), "points have missing or infinite coordinates")
        self.bounds = np.stack([self.places.min(0), self.places.max(0)], 1)

    @cached_property
    def _sites(self) -> tuple[KDTree, Array, float]:
        """The distinct places, the first row at each, and how far from them counts as outside."""
        distinct, first = np.unique(self.places, axis=0, return_index=True)
        tree = KDTree(distinct)
        neighbour = min(2 * distinct.shape[1] + 1, len(distinct))
        return tree, first, float(tree.query(distinct, [neighbour])[0].max())

    def locate(self, places: Array) -> Array:
        tree, first, reach = self._sites
        distance, nearest = tree.query(places)
        return np.where(distance <= reach, first[nearest], OUTSIDE)

    def _name(self, units: Array) -> tuple[str, list[Any]]:
        return ("row", list(units)) if self.lines is None else ("line", list(self.lines[units]))


class Tiling(Layer):
    """Units made of the cells of a raster."""

    def _lay(self, units: Array, extent: Any) -> None:
        if units.ndim not in (1, 2):
            raise ValueError(f"a raster must have shape (x,) or (y, x), not {units.shape}")
        if extent is None:
            extent = [(0, length) for length in units.shape[::-1]]
        self.bounds = bounds_of(extent, units.ndim)
        self.raster, self.units = Raster.even(self.bounds, units.shape), units

    def locate(self, places: Array) -> Array:
        cells = self.raster.locate(places)
        return np.where(cells == OUTSIDE, OUTSIDE, self.units.ravel()[cells])

    def has_units_of(self, other: Layer) -> bool:
        return (
            isinstance(other, Tiling)
            and np.array_equal(self.units, other.units)
            and np.array_equal(self.bounds, other.bounds)
        )

    def sizes(self) -> Array:
        cells = np.bincount(self.units[self.units != OUTSIDE], minlength=len(self.values))
        return cells * np.ptp(self.bounds, axis=1).prod() / self.raster.size


class Grid(Tiling):
    """Values over (y, x) or (x,), with NaN where there are none. The first row lies at y0.

    `extent` is (x0, x1, y0, y1), the outer edges. By default a cell is one unit wide.
    """

    def __init__(
        self, values: Any, extent: Any = None, attributes: Mapping[str, Any] | None = None
    ) -> None:
        shape = np.shape(values)
        super().__init__(values, attributes, shape)
        numbers = np.arange(len(self.values))
        self._lay(np.where(np.isnan(self.values), OUTSIDE, numbers).reshape(shape), extent)

    def _name(self, units: Array) -> tuple[str, list[Any]]:
        cells = np.transpose(np.unravel_index(units, self.units.shape)).tolist()
        return "cell" if self.units.ndim == 1 else "(row, column) cell", [
            cell[0] if len(cell) == 1 else tuple(cell) for cell in cells
        ]


class Areas(Tiling):
    """A raster of whole-number labels, laid out as a Grid, and a value for each label.

    `values` maps labels to values, or is a sequence that the labels index. Attributes follow
    its order. Cells whose label is negative or NaN belong to no area.
    """

    def __init__(
        self,
        labels: Any,
        values: Any,
        extent: Any = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> None:
        if not hasattr(values, "items"):
            values = dict(enumerate(np.atleast_1d(values)))
        by_label = dict(values.items())
        super().__init__(list(by_label.values()), attributes, (len(by_label),))
        self.labels = as_numbers("area labels", list(by_label))
        labels = as_numbers("area labels", labels)
        order = np.argsort(self.labels)
        units = order[np.searchsorted(self.labels[order], labels).clip(max=len(order) - 1)]
        inside = labels >= 0
        if len(unknown := np.unique(labels[inside & (self.labels[units] != labels)])):
            raise ValueError(
                f"{len(unknown):,} of the raster's labels have no value, from {unknown[0]:g} on; "
                "give each a value, or label its cells -1"
            )
        self._lay(np.where(inside & ~np.isnan(self.values[units]), units, OUTSIDE), extent)
        self.refuse((self.sizes() == 0) & (self.values > 0), "areas have a value but no cells")

    def _name(self, units: Array) -> tuple[str, list[Any]]:
        return "area", [f"{label:.15g}" for label in self.labels[units]]


def as_numbers(name: str, values: Any) -> Array:
    if np.asarray(values).dtype.kind in "mMc":
        raise ValueError(f"{name} must be real numbers, not {np.asarray(values).dtype}")
    try:
        return np.ma.filled(np.ma.asarray(values, float), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}") from None


def _one_each(name: str, values: Any, shape: tuple) -> Array:
    values = as_numbers(name, values)
    if values.shape not in ((), shape):
        raise ValueError(f"{name} must be one number or have shape {shape}, not {values.shape}")
    return np.broadcast_to(values, shape).ravel()
