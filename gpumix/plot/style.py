"""The look that all plots share."""

from typing import Any

import xarray as xr
from matplotlib.axes import Axes

INK, HISTOGRAM, FLAGGED, UNFITTED = "#1b2430", "#d3d8de", "#9a9fa6", "#f6f6f4"
BLUE, RED, CENSORED = "#2f6db5", "#d1493f", "#fbf0d9"
# Told apart with any kind of colour vision (after Okabe and Ito).
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c6d31", "#7b5cc4")
SIZE = 6.4, 4.4  # inches


def axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot()
    return ax


def finish(ax: Axes, title: str, x: str, y: str) -> Axes:
    ax.set_title(plain(title), loc="left", fontsize="medium")
    ax.set(xlabel=plain(x), ylabel=plain(y))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, **options: Any) -> None:
    ax.legend(**{"fontsize": "small", "edgecolor": "none", "framealpha": 0.75} | options)


def plain(text: Any) -> str:
    """Matplotlib would read a user's dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def significant_digits(name: str) -> int:
    """Scores are large numbers whose small differences matter."""
    return 7 if name.endswith("log_likelihood") else 4


def with_units(words: str, units: str | None) -> str:
    return words if units in (None, "", "1") else f"{words} ({units})"


def label(array: xr.DataArray) -> str:
    return with_units(array.attrs.get("long_name", str(array.name)), array.attrs.get("units"))
