"""Spatial fits, as users hold them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from gpumix.lark.field.layers import Grid, Points
from gpumix.pipeline.store import Groups
from gpumix.rows import Array
from gpumix.status import Status

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class SpatialFit:
    """maps: posterior means, with their 90% intervals as `_low` and `_high`.
    draws: every number that is not a map, over (chain, draw).
    points: `x`, `y` and any `species` of the data, if it came as points.
    """

    maps: xr.Dataset
    draws: xr.Dataset
    points: xr.Dataset
    main_map: ClassVar[str]

    @classmethod
    def from_groups(cls, groups: Groups) -> Self:
        return cls(groups[""], groups["draws"], groups["points"])

    def at(self, points: Any, name: str | None = None) -> Array:
        """A map's values at (n, 2) or (n,) places, as (..., n). NaN outside the window."""
        values, places = self._map(name), Points(points).places
        shape = values.shape[-len(self.maps.attrs["extent"]) // 2 :]
        if places.shape[1] != len(shape):
            raise ValueError(f"the map has {len(shape)} axes, but the points {places.shape[1]}")
        pixels = Grid(np.zeros(shape), self.maps.attrs["extent"]).locate(places)
        flat = values.to_numpy().reshape(*values.shape[: -len(shape)], -1)
        return np.where(pixels < 0, np.nan, flat[..., pixels])

    def plot(
        self,
        name: str | None = None,
        *,
        species: Any = None,
        contours: bool = False,
        points: bool = True,
        ax: Axes | None = None,
    ) -> Axes:
        """A map as an image or as contours, under the points. Without `species`, their sum."""
        from gpumix.lark.field.plots import plot_map

        values = self._map(name)
        name = str(values.name)
        if name.endswith(("_low", "_high")) and "species" in values.dims and species is None:
            raise ValueError(f"limits do not add up over species; choose one for {name!r}")
        maps, dots = self.maps, self.points
        if species is not None:
            known = maps["species"].to_numpy().tolist() if "species" in maps.dims else []
            if species not in known:
                raise ValueError(f"there is no species {species!r}, only {known}")
            maps = maps.sel(species=species)
            dots = dots.isel(point=dots["species"].to_numpy() == species) if dots else dots
        return plot_map(maps, name, dots if points else None, contours, ax)

    def summary(self) -> dict[str, Any]:
        """Every number that is not a map, by name and then by species, source or factor."""
        numbers = {k: v for k, v in self.maps.data_vars.items() if "x" not in v.dims}
        return {
            str(name): {str(label): value for label, value in own.to_series().items()}
            if own.dims
            else own.to_numpy().item()
            for name, own in numbers.items()
        }

    def _map(self, name: str | None) -> xr.DataArray:
        names = [key for key, values in self.maps.data_vars.items() if "x" in values.dims]
        if (name := name or self.main_map) not in names:
            raise ValueError(f"there is no map {name!r}, only {', '.join(map(str, names))}")
        return self.maps[name]

    def _table(self, names: list[str], health: bool) -> str:
        """A row for each entry of these variables, which share their dimension."""
        maps, columns = self.maps, {}
        for name in (name for name in names if name in maps):
            parts = (np.ravel(maps[name + end]) for end in ("", "_low", "_high"))
            columns[name] = [
                f"{v:.4g} ({a:.4g} to {b:.4g})" for v, a, b in zip(*parts, strict=True)
            ]
        if health:
            columns["rhat"] = [f"{value:.3f}" for value in np.ravel(maps["rhat"])]
            columns["ess"] = [f"{value:.0f}" for value in np.ravel(maps["ess"])]
            flags = (Status(int(bits)) for bits in np.ravel(maps["status"]))
            columns["status"] = [(flag.name or "clean").lower() for flag in flags]
        dims = maps[next(iter(columns))].dims
        table = pd.DataFrame(columns, maps[dims[0]].to_numpy() if dims else None)
        return table.to_string(index=bool(dims))


class FieldFit(SpatialFit):
    """The posterior of an intensity field for each species, and of their diversity."""

    main_map = "intensity"

    def __repr__(self) -> str:
        table = self._table(["total", "width", "aspect", "neighbour_weight"], health=True)
        return f"Intensity field: means and 90% intervals\n{table}"


class RiskFit(SpatialFit):
    """The posterior of a risk regression."""

    main_map = "latent"

    def plot_shares(self, ax: Axes | None = None) -> Axes:
        """Each source's share of the cases, with its 90% interval."""
        from gpumix.lark.field.plots import plot_shares

        return plot_shares(self.maps, ax)

    def __repr__(self) -> str:
        title = "{cases:,.0f} cases in a population of {population:,.7g}: means and 90% intervals"
        tables = [self._table(["share", "rate"], health=False)]
        if "factor" in self.maps.dims:
            tables.append(self._table(["risk_ratio", "factor_share"], health=False))
        tables.append(self._table(["width", "aspect", "neighbour_weight"], health=True))
        return "\n\n".join([title.format_map(self.maps.attrs), *tables])
