"""A fit of a simulated beam beside its truth, for the demo and the README."""

import xarray as xr
from matplotlib.figure import Figure

from gpumix.plot import maps
from gpumix.plot.colours import ColourScale
from gpumix.plot.files import new_figure
from gpumix.plot.places import one_series, place_name
from gpumix.plot.style import RED
from gpumix.results.result import Fit

WIDER = 1.45  # the density, than a map


def beside_truth(fit: Fit, true_si: xr.DataArray, **at: int) -> Figure:
    """The true SI, the fitted SI, and the density of one pixel, by default the brightest."""
    figure, pixel = new_figure((12, 3.7)), one_series(fit, at)
    left, middle, right = figure.subplots(
        1, 3, width_ratios=(1, 1, WIDER), gridspec_kw={"wspace": 0.06}
    )
    right.set_box_aspect(1 / WIDER)
    scale = ColourScale.robust(fit.maps["si"].values, fit.maps["status"].values == 0)
    truth = fit.maps.assign(si=fit.maps["si"].copy(data=true_si.values))
    maps.map(truth, "si", limits=(scale.low, scale.high), grey=False, ax=left)
    left.child_axes[0].remove()  # the other map's colour bar serves both
    maps.map(fit, "si", ax=middle)
    middle.plot(pixel.maps["x"], pixel.maps["y"], "o", color=RED, markeredgecolor="white")
    pixel.plot.density(ax=right)
    titles = (
        "True scintillation index",
        "Fitted, pixel by pixel",
        f"The pixel at {place_name(pixel.maps['si'])}",
    )
    for ax, title in zip((left, middle, right), titles, strict=True):
        ax.set_title(title, loc="left")
    return figure
