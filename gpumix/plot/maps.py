"""A value for every pixel: as an image, along a line, or against the beam's radius."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from gpumix.plot.colours import COLOURS, GREYS, ColourScale, categories
from gpumix.plot.grids import draw_grid, draw_key, positions
from gpumix.plot.places import locate, place_name, require_kind
from gpumix.plot.style import BLUE, FLAGGED, INK, UNFITTED, axes, finish, label, legend, plain
from gpumix.results.families import family
from gpumix.results.result import Fit
from gpumix.rows import Array


def map(
    result: Fit | xr.Dataset,
    name: str | None = None,
    *,
    limits: tuple[float, float] | None = None,
    log: bool | None = None,
    grey: bool = True,
    cmap: str = COLOURS,
    ax: Axes | None = None,
    **at: Any,
) -> Axes:
    """One variable over the pixels, or along the series, apertures or windows.

    name: by default "si", or "winner" for a comparison.
    limits: of the scale; by default the 2% and 98% quantiles of the clean pixels.
    log: a logarithmic scale; by default where the limits are over 100 times apart.
    grey: show flagged pixels in greys.
    at: labels of the other dimensions, such as `fade_db=6`; by default the first of each.
    """
    maps = result.maps if isinstance(result, Fit) else result
    if not isinstance(maps, xr.Dataset) or "status" not in maps:
        raise ValueError("a map needs a fit, a comparison or a sweep")
    name = name or ("winner" if "winner" in maps else "si")
    maps = _one_layer(maps, name, at)
    values, status = maps[name], maps["status"].values
    if "flag_meanings" in values.attrs:
        return _draw_categories(axes(ax), values)

    flagged = (status != 0) & grey
    scale = ColourScale.robust(values.values, ~flagged, log)
    if limits is not None:
        if np.shape(limits) != (2,) or not (0 if log else -np.inf) < limits[0] < limits[1] < np.inf:
            raise ValueError(f"limits must be a low and a high value on the scale, not {limits!r}")
        scale = replace(scale, low=limits[0], high=limits[1], log=scale.log and limits[0] > 0)
    ax = axes(ax)
    if values.ndim == 2:
        _draw_image(ax, values, flagged, scale, cmap)
    else:
        _draw_points(ax, maps, name, flagged)
        ax.set(yscale="log" if scale.log else "linear", ylim=limits or (None, None))
    along = [label(values[dim]) for dim in values.dims[::-1]] + [label(values)]
    return finish(ax, _title(maps, name), along[0], along[1])


def _one_layer(maps: xr.Dataset, name: str, at: dict[str, Any]) -> xr.Dataset:
    """The variable and its companions, over the last one or two of the pixels' dimensions."""
    maps = family(maps, name)
    picks = locate(maps[name], at)
    plane = [dim for dim in maps["status"].dims if dim not in picks][-2:]
    if not plane:
        raise ValueError("one series has no map; plot its density")
    picks = {dim: 0 for dim in maps[name].dims if dim not in plane} | picks
    return maps.isel(picks).transpose(*plane).compute()


def _title(maps: xr.Dataset, name: str) -> str:
    fitted, remarks = np.isfinite(maps[name].values), [place_name(maps[name])]
    if f"{name}_extrapolated" in maps and fitted.any():
        share = maps[f"{name}_extrapolated"].values[fitted].mean()
        remarks += [f"{max(share, 0.01):.0%} extrapolated"] * bool(share)
    if not fitted.any():
        remarks.append("nothing was fitted")
    return "; ".join(filter(None, remarks)) or maps.attrs.get("source", "")


def _draw_image(
    ax: Axes, values: xr.DataArray, flagged: Array, scale: ColourScale, cmap: str
) -> None:
    fitted = ~np.isnan(values.values)
    # Neither zero on a log scale nor infinity should look like an unfitted pixel.
    shown = values.copy(data=np.clip(values.values, scale.low, scale.high))
    ax.set_facecolor(UNFITTED)
    greys = draw_grid(ax, shown.where(flagged), cmap=GREYS, norm=scale.norm())
    image = draw_grid(ax, shown.where(~flagged), cmap=cmap, norm=scale.norm())
    counted = values.values[fitted & ~flagged if (fitted & ~flagged).any() else fitted]
    under, over = (counted < scale.low).any(), (counted > scale.high).any()
    extend = ("neither", "min", "max", "both")[under + 2 * over]
    draw_key(ax, image if (fitted & ~flagged).any() else greys, label(values), extend=extend)

    kinds = {"flagged": (FLAGGED, fitted & flagged), "not fitted": (UNFITTED, ~fitted)}
    patches = [
        Patch(facecolor=colour, edgecolor="0.6", linewidth=0.5, label=words)
        for words, (colour, where) in kinds.items()
        if where.any()
    ]
    if patches:
        legend(ax, handles=patches, loc="lower right", fontsize="x-small", handlelength=1)


def _draw_points(ax: Axes, maps: xr.Dataset, name: str, flagged: Array) -> None:
    values = maps[name]
    x = positions(ax.xaxis, values[values.dims[0]])
    for words, colour, where in ("clean", BLUE, ~flagged), ("flagged", FLAGGED, flagged):
        if where.any():
            ax.plot(x[where], values.values[where], "o", markersize=4, color=colour, label=words)
        if where.any() and f"{name}_low" in maps:
            low, high = (maps[f"{name}_{end}"].values[where] for end in ("low", "high"))
            ax.vlines(x[where], low, high, color=colour, linewidth=1)
    if flagged.any():
        legend(ax)


def _draw_categories(ax: Axes, values: xr.DataArray) -> Axes:
    codes, names, colours = categories(values)
    coded = values.copy(data=codes)
    along = [label(values[dim]) for dim in values.dims[::-1]] + [""]
    if values.ndim == 1:
        ax.scatter(positions(ax.xaxis, values[values.dims[0]]), codes, c=np.take(colours, codes))
        ax.set_yticks(range(len(names)), [plain(name) for name in names])
    else:
        image = draw_grid(ax, coded, cmap=ListedColormap(colours), vmin=-0.5, vmax=len(names) - 0.5)
        key = draw_key(ax, image, "")
        key.set_ticks(range(len(names)), labels=[plain(name) for name in names], fontsize="small")
        key.ax.invert_yaxis()
    title = ", ".join(filter(None, [label(values), place_name(values)]))
    return finish(ax, title, along[0], along[1])


def si_by_radius(
    fit: Fit,
    *,
    centre: tuple[float, float] | None = None,
    width: float | None = None,
    ax: Axes | None = None,
    **at: Any,
) -> Axes:
    """The SI of the clean pixels in rings of `width` about `centre` (y, x), or the centroid."""
    require_kind(getattr(fit, "maps", None), "fit")
    rings = fit.si_by_radius(centre, width)
    rings = rings.isel(dict.fromkeys(rings["si"].dims[:-1], 0) | locate(rings["si"][..., 0], at))
    ax, radius = axes(ax), rings["radius"]
    ax.plot(radius, rings["si"], "o-", markersize=4, color=INK, label="median of the ring")
    quartiles = rings["si_q25"], rings["si_q75"]
    ax.fill_between(radius, *quartiles, color=BLUE, alpha=0.25, linewidth=0, label="quartiles")
    ax.set(xlim=(0, None), ylim=(0, None))
    legend(ax)
    about = "about y = {:.4g}, x = {:.4g}".format(*rings.attrs["centre"])
    title = "; ".join(filter(None, [place_name(rings["si"]), about]))
    return finish(ax, title, label(radius), "scintillation index")
