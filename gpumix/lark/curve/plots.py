"""Plots of one fitted series. Matplotlib is imported only when no axes are given."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpumix.rows import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gpumix.lark.curve.result import CurveFit

GAP = 20  # spacings with no data, across which no line is drawn


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def plot_curve(fit: CurveFit, ax: Axes | None, samples: int, predictive: bool) -> Axes:
    ax, design = _axes(ax), fit.design
    x, channels = design.x[design.order], design.detector.channels
    exposure = np.where(design.weight > 0, design.weight, np.nan) if fit.model.counts else 1
    gaps = 1 + np.flatnonzero(np.diff(x) > GAP * design.spacing + design.bin_width.max())

    def rows(values: Array, divisor: Array | int = 1) -> Array:
        """(channel, point), in order of time and broken at the gaps."""
        ordered = (values.reshape(len(x), channels).T / divisor)[:, design.order]
        return np.insert(ordered, gaps, np.nan, 1)

    x_broken = np.insert(x, gaps, np.nan)
    observed = rows(fit.curve["observed"].values.T, exposure)
    lines = [rows(curve) for curve in (fit.samples(count=samples) if samples else [fit.mean()])]
    bands = {} if samples else {"95% credible": (0.45, [rows(limit) for limit in fit.band()])}
    if predictive and not samples:
        bands["95% predictive"] = 0.15, [rows(limit, exposure) for limit in fit.predictive()]

    for channel in range(channels):
        colour, named = f"C{channel}", channels == 1
        dots = "0.3" if named else colour
        ax.plot(x_broken, observed[channel], ".", color=dots, ms=3 if len(x) < 500 else 1, zorder=1)
        for label, (alpha, (low, high)) in bands.items():
            ax.fill_between(
                x_broken, low[channel], high[channel], color=colour, alpha=alpha, lw=0,
                label=label if named else None,
            )  # fmt: skip
        name = ("draws" if samples else "mean") if named else f"channel {channel}"
        for i, line in enumerate(lines):
            ax.plot(x_broken, line[channel], color=colour, lw=0.9, label=None if i else name)
    ax.set(xlabel="x", ylabel="rate" if fit.model.counts else "y")
    ax.legend(frameon=False, loc="best" if len(x) < 5000 else "upper right")
    return ax


def _height(fit: CurveFit, height: float | None) -> float:
    return float(fit.maps["count_height"]) if height is None else height


def plot_count(fit: CurveFit, ax: Axes | None, height: float | None) -> Axes:
    ax, probability = _axes(ax), fit.count(height).values
    seen = np.flatnonzero(probability)
    ax.bar(seen, probability[seen])
    ax.locator_params(axis="x", integer=True)
    ax.set(xlim=(max(seen[0] - 1, 0) - 0.6, seen[-1] + 1.6), ylabel="probability")
    ax.set_xlabel(f"pulses of height {_height(fit, height):.3g} or more")
    return ax


def plot_pulses(fit: CurveFit, ax: Axes | None, height: float | None) -> Axes:
    ax, table = _axes(ax), fit.pulses(height)
    ax.hlines(table["height"], table["time_low"], table["time_high"], "0.6", lw=0.8)
    ax.vlines(table["time"], table["height_low"], table["height_high"], "0.6", lw=0.8)
    dots = ax.scatter(
        table["time"], table["height"], 25, table["probability"], cmap="Blues", vmin=0, vmax=1,
        edgecolors="0.3", linewidths=0.5, zorder=3,
    )  # fmt: skip
    ax.figure.colorbar(dots, ax=ax, label="probability")
    ax.axhline(0, color="0.3", lw=0.5)
    ax.set(xlim=(fit.design.x.min(), fit.design.x.max()), xlabel="x", ylabel="pulse height")
    return ax
