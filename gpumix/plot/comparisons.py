"""The models of a comparison, on one series."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from gpumix.comparison.verdict import CLEAR_ERRORS
from gpumix.plot.colours import model_look
from gpumix.plot.densities import draw_histogram, draw_rivals, finish_density
from gpumix.plot.places import choose, locate, require_kind, series_title
from gpumix.plot.style import BLUE, FLAGGED, axes, finish, legend


def rivals(
    comparison: xr.Dataset,
    models: Sequence[str] | None = None,
    *,
    scale: str = "log",
    ax: Axes | None = None,
    **at: Any,
) -> Axes:
    """Each model's density over a series' histogram, on a "log", "linear" or "loglog" scale."""
    series = _one_series(comparison, at)
    wanted = [models] if isinstance(models, str) else models or series["model"].values
    shown = series["density"].isel(
        model=[locate(series["model"], {"model": name})["model"] for name in wanted]
    )
    ax, x = draw_histogram(series, series, scale, ax)
    intensity = series["intensity"].values
    draw_rivals(ax, intensity, dict(zip(map(str, wanted), shown.values, strict=True)))
    ax.set_xlim(max(x[0], intensity[0]), min(x[-1], intensity[-1]))
    return finish_density(ax)


def scores(comparison: xr.Dataset, *, ax: Axes | None = None, **at: Any) -> Axes:
    """How far each model's held-out log-likelihood is behind the best, on one series."""
    series = _one_series(comparison, at)[["status", "difference", "difference_error", "tied"]]
    series = series.isel(model=np.argsort(-series["difference"].values))
    ax, rows, tied = axes(ax), np.arange(series.sizes["model"]), series["tied"].values == 1
    difference = series["difference"].values
    reach = CLEAR_ERRORS * series["difference_error"].values
    for words, colour, own in ("best or tied", BLUE, tied), ("clearly worse", FLAGGED, ~tied):
        if (own := own & np.isfinite(difference)).any():
            ax.errorbar(
                difference[own], rows[own], xerr=reach[own], fmt="o", color=colour, label=words
            )
    ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    ax.set_yticks(rows, [model_look(name).words for name in series["model"].values])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    # One hopeless model would otherwise squeeze the close ones together.
    ax.set_xscale("symlog", linthresh=10, linscale=1.5)
    ax.set_xlim(1.5 * np.nanmin(difference - reach) - 1, 1.2 * np.nanmax(difference + reach) + 1)
    ax.xaxis.set_major_formatter("{x:,g}")
    if ax.get_xlim()[0] < -1000:  # the labels would collide
        ax.tick_params("x", labelrotation=45)
    legend(ax, loc="upper left")
    words = f"held-out log-likelihood less the best\n(nats, with {CLEAR_ERRORS} standard errors)"
    return finish(ax, series_title(series), words, "")


def brightness(comparison: xr.Dataset) -> xr.DataArray:
    """A comparison holds no means, so the middle of the histogram stands for them."""
    middle = comparison["edges"].isel(edge=comparison.sizes["edge"] // 2, drop=True)
    return middle.where(comparison["best"] >= 0)


def _one_series(comparison: xr.Dataset, at: dict[str, Any]) -> xr.Dataset:
    require_kind(comparison, "compare")
    part = comparison.isel(locate(comparison["status"], at))
    return part.isel(choose(brightness(part), part["status"], {}))
