"""Link figures of one series as curves, dashed where they rest on the model's tail."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from gpumix.plot.curves import Bars
from gpumix.plot.places import one_series, series_title
from gpumix.plot.style import BLUE, FLAGGED, INK, axes, finish, label, legend
from gpumix.results.result import Fit

POINTS = 81
PAST_THE_DATA = 1.5  # times the deepest fade seen, in dB
MAX_DB = 60
LOWEST_SHOWN = 1e-12


def fades(fit: Fit, fade_db: ArrayLike | None = None, *, ax: Axes | None = None, **at: Any) -> Axes:
    """The probability of a fade against its depth, with the share of samples that fell so low."""
    series = one_series(fit, at)
    maps, edges = series.maps, Bars.of(series.histogram, series.maps).edges
    passed = int(maps["samples_below"]) + np.r_[0, series.histogram["count"].values.cumsum()]
    with np.errstate(divide="ignore"):
        depths = np.minimum(10 * np.log10(float(maps["mean"]) / edges), MAX_DB)
    if fade_db is None:
        fade_db = np.linspace(0, np.clip(PAST_THE_DATA * depths[0], 0.1, MAX_DB), POINTS)
    ax = _curve(series.fade_probability(np.ravel(fade_db)), "fade_probability", maps, ax)
    seen = (passed > 0) & (depths >= 0) & (depths < MAX_DB)
    shares = passed[seen] / int(maps["samples"])
    ax.plot(depths[seen], shares, "o", markersize=4, color=FLAGGED, label="samples", zorder=1.5)
    legend(ax)
    return ax


def bit_errors(
    fit: Fit, snr_db: ArrayLike | None = None, *, ax: Axes | None = None, **at: Any
) -> Axes:
    """The bit error rate of on-off keying against the mean signal-to-noise ratio."""
    series = one_series(fit, at)
    ratios = np.linspace(0, 40, POINTS) if snr_db is None else np.ravel(snr_db)
    ax = _curve(series.bit_error_rate(ratios), "bit_error_rate", series.maps, ax)
    legend(ax)
    return ax


def _curve(found: xr.Dataset, name: str, maps: xr.Dataset, ax: Axes | None) -> Axes:
    ax, (dim,) = axes(ax), found[name].dims
    found = found.sortby(dim)
    x, y, beyond = found[dim].values, found[name].values, found[f"{name}_extrapolated"].values
    ax.plot(x, np.where(beyond, np.nan, y), color=INK, label="DP-GaMM")
    if beyond.any():
        joined = np.convolve(beyond, [1, 1, 1])[1:-1] > 0  # so that the two lines meet
        ax.plot(x, np.where(joined, y, np.nan), "--", color=INK, label="extrapolated")
    # Both figures can only fall, so an upper limit also holds further along.
    low, high = found[f"{name}_low"].values, np.minimum.accumulate(found[f"{name}_high"].values)
    ax.fill_between(x, low, high, color=BLUE, alpha=0.25, linewidth=0, label="90% interval")
    ax.set_yscale("log")
    ax.set_ylim(np.clip(y.min() / 3, LOWEST_SHOWN, 0.01), 1)
    ax.margins(x=0)
    ax.autoscale_view()
    ax.set_xlim(auto=False)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    return finish(ax, series_title(maps), label(found[dim]), label(found[name]))
