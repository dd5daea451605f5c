"""Images and axes whose cells carry a result's own labels."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colorbar import Colorbar
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from gpumix.plot.places import FRAME_DIMS, spell
from gpumix.plot.style import plain
from gpumix.rows import Array

MAX_TICKS = 12
ROOM_FOR_TICKS = 48  # characters
SLANTED: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}


def positions(axis: Axis, labels: xr.DataArray, *, evenly: bool = False) -> Array:
    """Where labels lie along an axis. Words, and with `evenly` uneven numbers, become ticks."""
    values = labels.values
    if values.dtype.kind in "iuf":
        steps = np.diff(values.astype(float))
        if not evenly or (len(steps) and steps[0] and np.allclose(steps, steps[0], 1e-3, 0)):
            whole = bool((values % 1 == 0).all())
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))
            return values.astype(float)
    return name_ticks(axis, values)


def name_ticks(axis: Axis, labels: Array, places: Array | None = None) -> Array:
    places = np.arange(len(labels)) if places is None else places
    shown = slice(None, None, -(-len(labels) // MAX_TICKS))
    words = [plain(spell(label)) for label in labels[shown]]
    is_crowded = axis is axis.axes.xaxis and len(words) * max(map(len, words)) > ROOM_FOR_TICKS
    axis.set_ticks(places[shown], words, **SLANTED if is_crowded else {})
    return places


def draw_grid(ax: Axes, values: xr.DataArray, **options: Any) -> AxesImage:
    """With the first row at the top, as a camera sees it."""
    (top, bottom), (left, right) = (
        _ends(positions(axis, values[dim], evenly=True))
        for axis, dim in zip((ax.yaxis, ax.xaxis), values.dims, strict=True)
    )
    square_pixels = abs((right - left) / (bottom - top)) * values.shape[0] / values.shape[1]
    return ax.imshow(
        values.values,
        extent=(left, right, bottom, top),
        origin="upper",
        aspect=square_pixels if values.dims == FRAME_DIMS else "auto",
        interpolation="nearest",
        **options,
    )


def _ends(centres: Array) -> tuple[float, float]:
    half = (centres[1] - centres[0]) / 2 if len(centres) > 1 else 0.5
    return centres[0] - half, centres[-1] + half


def draw_key(ax: Axes, image: AxesImage, words: str, **options: Any) -> Colorbar:
    """A colour bar that is as tall as the image, whatever its shape."""
    beside = ax.inset_axes((1.03, 0, 0.04, 1))
    key = ax.figure.colorbar(image, cax=beside, label=plain(words), **options)
    key.ax.spines["outline"].set_visible(False)
    return key
