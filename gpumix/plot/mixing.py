"""How well one series' chains mixed."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gpumix.plot.places import one_series, series_title
from gpumix.plot.style import PALETTE, axes, finish, label, legend
from gpumix.results.chains import QUANTITIES, quantities
from gpumix.results.result import Fit
from gpumix.rows import Array
from gpumix.sampling.diagnostics import autocovariance
from gpumix.settings.base import one_of

MAX_LAG = 50


def trace(fit: Fit, name: str = "si", *, ax: Axes | None = None, **at: Any) -> Axes:
    """A quantity along each chain: "si", "mean", "fade_probability" or "components"."""
    values, title = _stored_draws(fit, name, at)
    ax = _draw_chains(axes(ax), values["draw"].values, values.values)
    return finish(ax, title, "draw", label(values))


def autocorrelation(fit: Fit, name: str = "si", *, ax: Axes | None = None, **at: Any) -> Axes:
    """The correlation of a quantity between the stored draws of each chain."""
    values, title = _stored_draws(fit, name, at)
    lags = min(values.sizes["draw"] // 2, MAX_LAG) + 1
    if lags < 3:
        raise ValueError(
            f"an autocorrelation needs 4 draws a chain, and this fit kept {values.sizes['draw']}; "
            'fit the series again with keep="all"'
        )
    covariance = autocovariance(values.values - values.values.mean(1, keepdims=True))[:, :lags]
    with np.errstate(invalid="ignore"):  # a chain that never moved has no correlation
        ax = _draw_chains(axes(ax), np.arange(lags), covariance / covariance[:, :1])
    ax.axhline(0, color="0.6", linewidth=0.8, zorder=0)
    words = values.attrs["long_name"].partition(",")[0]
    return finish(ax, title, "lag (stored draws)", f"autocorrelation of the {words}")


def _stored_draws(fit: Fit, name: str, at: dict[str, Any]) -> tuple[xr.DataArray, str]:
    one_of(*QUANTITIES)("name", name)
    series = one_series(fit, at)
    maps = series.maps
    title = f"{series_title(maps)}: R-hat {float(maps['rhat']):.3f}, ESS {float(maps['ess']):,.0f}"
    return quantities(maps, series.draws)[name], title


def _draw_chains(ax: Axes, x: Array, chains: Array) -> Axes:
    marker = "." if len(x) < 60 else ""
    for i, chain in enumerate(chains):
        colour = PALETTE[i % len(PALETTE)]
        ax.plot(x, chain, marker=marker, color=colour, linewidth=0.8, label=f"chain {i}")
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    if len(chains) <= len(PALETTE):
        legend(ax, ncols=4, loc="upper right")
    return ax
