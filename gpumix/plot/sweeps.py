"""One figure against the settings of a sweep."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from gpumix.plot.colours import COLOURS, LOG_RATIO, ColourScale
from gpumix.plot.grids import draw_grid, draw_key, name_ticks
from gpumix.plot.places import locate, place_name, require_kind, spell
from gpumix.plot.style import (
    INK,
    PALETTE,
    UNFITTED,
    axes,
    finish,
    label,
    legend,
    plain,
    significant_digits,
)
from gpumix.sweeping.cells import each_cell, swept_axes

LOG_AXIS_RATIO = 20  # between a setting's last value and its first
MAX_WRITTEN_CELLS = 64


def sweep_curves(
    sweep: xr.Dataset,
    name: str = "si",
    *,
    along: str | None = None,
    ax: Axes | None = None,
    **at: Any,
) -> Axes:
    """A figure along one swept setting, by default the first, with a line for each of the next.

    Unless `at` picks one series, the figure is a median over the series.
    """
    cells = _two_axes(sweep, name, along, at)
    ax, (first, *second) = axes(ax), cells[name].dims
    x = cells[first].values
    if x.dtype.kind in "iuf":
        cells = cells.sortby(first)
        x = cells[first].values
        ax.set_xscale("log" if 0 < LOG_AXIS_RATIO * x[0] <= x[-1] else "linear")
        ax.set_xticks([], minor=True)
        name_ticks(ax.xaxis, x, x)
    else:
        x = name_ticks(ax.xaxis, x)

    lines = (
        [cells.isel({second[0]: i}) for i in range(cells.sizes[second[0]])] if second else [cells]
    )
    for i, line in enumerate(lines):
        colour, y, flagged = PALETTE[i % len(PALETTE)], line[name].values, line["flagged"].values
        words = plain(f"{second[0]} = {spell(line[second[0]].values[()])}") if second else None
        ax.plot(x, y, "o-", markersize=5, color=colour, label=words)
        ax.plot(x[flagged], y[flagged], "o", markersize=5, color=colour, markerfacecolor="white")
        if f"{name}_low" in line:
            limits = line[f"{name}_low"], line[f"{name}_high"]
            ax.fill_between(x, *limits, color=colour, alpha=0.13, linewidth=0)
    if cells["flagged"].any():
        ax.plot([], [], "o", markersize=5, color=INK, markerfacecolor="white", label="flagged")
    if 0 < LOG_RATIO * cells[name].min() < cells[name].max():
        ax.set_yscale("log")
    else:
        ax.ticklabel_format(axis="y", useOffset=False)
    if ax.get_legend_handles_labels()[0]:
        legend(ax)
    return finish(ax, _title(cells, name), label(cells[first]), label(cells[name]))


def sweep_grid(
    sweep: xr.Dataset,
    name: str = "si",
    *,
    along: str | None = None,
    ax: Axes | None = None,
    **at: Any,
) -> Axes:
    """A figure over two swept settings, as a heat map. A star marks a flagged cell."""
    cells = _two_axes(sweep, name, along, at)
    if cells[name].ndim < 2:
        raise ValueError("a heat map needs two swept settings; plot the sweep's curves")
    ax, values, flagged = axes(ax), cells[name].T, cells["flagged"].values.T
    words = {dim: [spell(value) for value in values[dim].values] for dim in values.dims}
    norm = ColourScale.robust(values.values, ~flagged).norm()
    ax.set_facecolor(UNFITTED)
    image = draw_grid(ax, values.assign_coords(words), cmap=COLOURS, norm=norm)
    draw_key(ax, image, label(values))
    for row, column in (
        np.argwhere(np.isfinite(values.values)) if values.size <= MAX_WRITTEN_CELLS else ()
    ):
        value = values.values[row, column]
        text = f"{value:.{significant_digits(name)}g}" + "*" * int(flagged[row, column])
        colour = INK if norm(value) > 0.6 else "white"
        ax.text(column, row, text, ha="center", va="center", fontsize="small", color=colour)
    return finish(ax, _title(cells, name), *(label(values[dim]) for dim in values.dims[::-1]))


def _two_axes(sweep: xr.Dataset, name: str, along: str | None, at: dict[str, Any]) -> xr.Dataset:
    """Over `along` and the next swept axis, if any. Other dimensions are at their first label."""
    require_kind(sweep, "sweep")
    sweep = sweep.isel(locate(sweep[name], at)) if name in sweep else sweep
    swept = swept_axes(sweep)
    if not swept or along not in (None, *swept):
        raise ValueError(f"along must be a swept setting that is not picked: {', '.join(swept)}")
    shown = sorted(swept, key=lambda axis: axis != along)[:2]
    cells = each_cell(sweep, name)
    return cells.isel({dim: 0 for dim in cells.dims if dim not in shown}).transpose(*shown)


def _title(cells: xr.Dataset, name: str) -> str:
    remarks = place_name(cells[name]), cells.attrs.get("over")
    return "; ".join(filter(None, remarks)) or cells.attrs["source"]
