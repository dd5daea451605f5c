"""One series' density over its histogram."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from gpumix import checks
from gpumix.plot import curves
from gpumix.plot.colours import model_look
from gpumix.plot.places import one_series, series_title
from gpumix.plot.style import BLUE, CENSORED, HISTOGRAM, INK, RED, axes, finish, legend, with_units
from gpumix.results.result import Fit
from gpumix.rivals import Rival
from gpumix.rows import Array
from gpumix.settings.base import one_of
from gpumix.summaries.variables import evenly_spaced

SCALES = ("log", "linear", "loglog")
POINTS = 400
UNDER_THE_BARS = 30  # how many times lower than the lowest bar a log axis reaches


def density(
    fit: Fit,
    *,
    scale: str = "log",
    components: bool = True,
    draws: int = 0,
    rivals: Iterable[Rival] = (),
    ax: Axes | None = None,
    **at: Any,
) -> Axes:
    """A series' histogram, with the fitted density and its 90% band.

    scale: "log" for a logarithmic density axis, "linear" or "loglog".
    components: show those of the most likely draw that carry at least 1% of the weight.
    draws: how many posterior draws to show, along with the most likely one.
    rivals: models of the same series to overlay, from `gpumix.rivals`.
    at: the series' labels, such as `y=12, x=40`; by default, the brightest clean one.
    """
    checks.whole("draws", draws, 0, 10**4)
    rivals = [rivals] if isinstance(rivals, Rival) else list(rivals)
    if any(not isinstance(rival, Rival) or rival.shape for rival in rivals):
        raise ValueError("rivals must be models of one series, from gpumix.rivals.fit or build")
    series = one_series(fit, at)
    ax, x = draw_histogram(series.histogram, series.maps, scale, ax)
    _shade_censored(ax, x, series.maps)
    maps, kept, best = (
        group.expand_dims("row") for group in (series.maps, series.draws, series.best)
    )

    mean, low, high = (part[0] for part in curves.density_and_band(kept, maps, x[None]))
    ax.plot(x, mean, color=INK, linewidth=1.6, label="DP-GaMM", zorder=4)
    ax.fill_between(x, low, high, color=BLUE, alpha=0.28, linewidth=0, label="90% band")
    if draws:
        each = curves.densities(kept, x[None])[0].reshape(POINTS, -1)
        shown = each[:, evenly_spaced(each.shape[1], min(draws, each.shape[1]))]
        _draw_family(ax, x, shown.T, "posterior draws", alpha=0.3)
        likeliest = curves.densities(best.expand_dims(["chain", "draw"], [1, 2]), x[None])
        ax.plot(x, likeliest.ravel(), color=BLUE, linewidth=1.2, label="most likely draw", zorder=5)
    elif components and not rivals:
        parts = curves.components(best, x[None])[0]
        _draw_family(ax, x, parts[np.isfinite(parts[:, 0])], "components", alpha=0.85)
    draw_rivals(ax, x, {rival.name: rival.pdf(x) for rival in rivals})
    return finish_density(ax)


def draw_histogram(
    histogram: xr.Dataset, maps: xr.Dataset, scale: str, ax: Axes | None
) -> tuple[Axes, Array]:
    """Axes with one series' histogram, and the intensities at which to draw curves over it."""
    one_of(*SCALES)("scale", scale)
    ax, bars = axes(ax), curves.Bars.of(histogram, maps)
    x, tallest = bars.grid(POINTS), bars.heights.max()
    ax.set(xscale="log" if scale == "loglog" else "linear", xlim=(x[0], x[-1]))
    if scale == "loglog" and 3 < x[-1] / x[0] < 300:  # Matplotlib's own labels would collide
        ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        ax.xaxis.set_major_formatter("{x:g}")
    if scale == "linear":
        ax.set_ylim(0, 1.1 * tallest)
    else:
        ax.set_yscale("log")
        ax.set_ylim(bars.heights[bars.heights > 0].min() / UNDER_THE_BARS, 3 * tallest)
    ax.stairs(
        bars.heights, np.maximum(bars.edges, x[0]), fill=True, color=HISTOGRAM, label="samples"
    )
    units = histogram["edges"].attrs["units"]
    density_label = "probability density" + f" (per {units})" * (units != "1")
    return finish(ax, series_title(maps), with_units("intensity", units), density_label), x


def draw_rivals(ax: Axes, x: Array, rivals: dict[str, Array]) -> None:
    for name, curve in rivals.items():
        words, colour, dashes = model_look(name)
        ax.plot(x, curve, color=colour, dashes=dashes, linewidth=1.4, label=words)


def finish_density(ax: Axes) -> Axes:
    """A linear axis makes some room for curves, though a density can be infinite at zero."""
    if ax.get_yscale() == "linear":
        top = ax.get_ylim()[1]
        peak = np.nanmax([np.max(line.get_ydata()) for line in ax.lines])
        ax.set_ylim(top=np.clip(1.05 * peak, top, 1.4 * top))
    legend(ax)
    return ax


def _shade_censored(ax: Axes, x: Array, maps: xr.Dataset) -> None:
    sides = {
        "too faint": (maps["samples_below"], x[0], maps["detection_limit"]),
        "saturated": (maps["samples_above"], maps["saturation_limit"], x[-1]),
    }
    for why, (count, start, stop) in sides.items():
        if count:
            words = f"{int(count):,} censored as {why}"
            ax.axvspan(
                float(start), float(stop), color=CENSORED, linewidth=0, label=words, zorder=0
            )


def _draw_family(ax: Axes, x: Array, family: Array, name: str, alpha: float) -> None:
    for i, curve in enumerate(family):
        ax.plot(x, curve, color=RED, linewidth=0.8, alpha=alpha, label=None if i else name)
