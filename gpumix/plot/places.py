"""Which part of a result a plot shows, and what to call it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from gpumix.results.overview import typical_series
from gpumix.rows import Array
from gpumix.status import Status

if TYPE_CHECKING:
    from gpumix.results.result import Fit

FRAME_DIMS = ("y", "x")


def spell(label: Any) -> str:
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, "auto"))
    if not isinstance(label, float | np.floating):
        return str(label)
    return f"{label:.{13 if abs(float(label)) >= 1e5 else 6}g}"  # Unix times differ in late digits


def place_name(data: xr.DataArray) -> str:
    """The labels that have been picked, such as "y = 12, x = 40"."""
    picked = {name: coord.values[()] for name, coord in data.coords.items() if not coord.ndim}
    order = sorted(picked, key=lambda name: (name in FRAME_DIMS, name == "x"))
    return ", ".join(f"{name} = {spell(picked[name])}" for name in order)


def flag_names(status: int) -> str:
    names = Status.__members__.items()
    return ", ".join(name.lower().replace("_", " ") for name, flag in names if status & flag)


def locate(data: xr.DataArray, at: Mapping[str, Any]) -> dict[Hashable, int]:
    """The positions of labels."""
    for dim in at.keys() - data.dims:
        dims = ", ".join(map(str, data.dims)) or "none"
        raise ValueError(f"there is no dimension {dim!r} to pick from; the dimensions are {dims}")
    return {dim: _position(dim, data[dim].values, wanted) for dim, wanted in at.items()}


def _position(dim: str, labels: Array, wanted: Any) -> int:
    """A point of the frame stands for the nearest pixel. Other labels must match."""
    is_point = dim in FRAME_DIMS and labels.dtype.kind in "iuf" and isinstance(wanted, int | float)
    if is_point and labels.min() <= wanted <= labels.max():
        return int(np.abs(labels.astype(float) - wanted).argmin())
    names = [spell(label) for label in labels]
    for name in spell(wanted), spell(float(wanted) if isinstance(wanted, int) else wanted):
        if name in names:
            return names.index(name)
    shown = names if len(names) <= 12 else [*names[:3], "...", names[-1]]
    raise ValueError(f"{dim} has no {wanted!r}; it has {', '.join(shown)}")


def require_kind(result: Any, kind: str) -> None:
    if getattr(result, "attrs", {}).get("kind") != kind:
        raise ValueError(f"this plot takes the result of gpumix.{kind}")


def brightest(mean: Array, status: Array) -> tuple[int, ...]:
    """The position of the brightest clean series, or else of the brightest fitted one."""
    fitted = np.isfinite(mean)
    ranking = np.where(typical_series(status, fitted) & fitted, mean, -np.inf)
    return tuple(map(int, np.unravel_index(ranking.argmax(), ranking.shape)))


def choose(mean: xr.DataArray, status: xr.DataArray, at: Mapping[str, Any]) -> dict[Hashable, int]:
    """The position of one fitted series: where `at` says, and otherwise the brightest."""
    picks = locate(status, at)
    mean, status = mean.isel(picks), status.isel(picks)
    if not np.isfinite(mean.values).any():
        which = "no series was fitted" if status.ndim else "the series was not fitted"
        where = f" at {place_name(status)}" if place_name(status) else ""
        flags = flag_names(int(np.bitwise_or.reduce(status.values, None)))
        raise ValueError(f"nothing to plot{where}: {which} ({flags})")
    return picks | dict(zip(status.dims, brightest(mean.values, status.values), strict=True))


def one_series(fit: Fit, at: Mapping[str, Any]) -> Fit:
    require_kind(getattr(fit, "maps", None), "fit")
    picks = choose(fit.maps["mean"], fit.maps["status"], at)
    return fit[tuple(picks[dim] for dim in fit.dims)]


def series_title(maps: xr.Dataset) -> str:
    flags = flag_names(int(maps["status"]))
    return (place_name(maps["status"]) or maps.attrs["source"]) + f" ({flags})" * bool(flags)
