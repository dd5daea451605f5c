"""The report of a fit."""

from collections.abc import Hashable
from functools import partial

import numpy as np

from gpumix import plot
from gpumix.plot import curves
from gpumix.plot.colours import Look, model_look
from gpumix.plot.places import FRAME_DIMS, one_series
from gpumix.plot.style import BLUE, RED
from gpumix.reporting.cautions import extrapolation
from gpumix.reporting.explorer import POINTS, Drawing, Pictures, as_rows, intensity_axis
from gpumix.reporting.story import Story, captioned, figure
from gpumix.results.markup import Html
from gpumix.results.overview import estimate_rows
from gpumix.results.result import Fit
from gpumix.summaries.link import FIGURES

LAYERS = (
    "si", "mean", *FIGURES, "fade_rate", "fade_time", "correlation_time", "si_sample",
    "components", "n_eff", "rhat", "ess", "status",
)  # fmt: skip
COMPONENTS = 6
DRAW_VALUES = 2**22  # of one stored variable, over all the pixels that are drawn
MIN_DRAWS = 12
MAX_POINTS = 2000  # in a plot along the series
BATCH = 128  # pixels
BAND, PART = Look("90% band", BLUE, ()), Look("components", RED, ())
ROLES = [
    ("line", model_look("mixture")), ("low", BAND), ("high", BAND), *[("part", PART)] * COMPONENTS,
]  # fmt: skip


def tell(fit: Fit) -> Story:
    if not isinstance(fit, Fit):
        raise ValueError("a report needs the fit itself, not only its maps")
    summary, maps = fit.summary(), fit.maps
    sources = [fit.draws[name] for name in curves.MIXTURE]
    axis = intensity_axis(fit.histogram["edges"])
    which = "clean" if summary["status"]["clean"] else "fitted, but flagged,"
    caption = f"Medians over the {which} series." if fit.dims else "With 90% intervals."
    return Story(
        title="DP-GaMM fit",
        maps=maps,
        findings=captioned(estimate_rows(summary), (), caption),
        cautions=extrapolation(maps),
        notes=summary["notes"],
        layers=LAYERS,
        pictures=Pictures(partial(_draw, fit), ROLES, sources, maps["mean"], axis),
        figures=_figures(fit, summary["status"]["clean"] > 0) if summary["fitted"] else [],
    )


def _figures(fit: Fit, any_clean: bool) -> list[Html]:
    series, which = one_series(fit, {}), " of the brightest series" * bool(fit.dims)
    figures = [
        figure(f"Fades{which}.", plot.fades, series),
        figure(f"Bit errors{which}.", plot.bit_errors, series),
        figure(f"The stored draws{which}.", plot.trace, series),
    ]
    if fit.dims[-2:] == FRAME_DIMS and any_clean:
        figures.insert(
            0, figure("SI against the distance from the centre.", plot.si_by_radius, fit)
        )
    elif len(fit.dims) == 1 and fit.shape[0] <= MAX_POINTS:
        figures.insert(0, figure("SI, with its 90% interval.", plot.map, fit))
    return figures


def _draw(fit: Fit, picks: dict[Hashable, slice]) -> Drawing:
    fit = fit[tuple(picks.values())]
    weight = fit.draws["weight"]
    count = weight.sizes["chain"] * weight.sizes["draw"]
    stride = max(min(-(-weight.size // DRAW_VALUES), count // MIN_DRAWS), 1)
    draws = fit.draws[list(curves.MIXTURE)].isel(draw=slice(None, None, stride))
    needed = ["mean", "samples", "n_eff", "detection_limit", "saturation_limit"]
    maps, histogram, draws, best = (
        as_rows(group, fit.dims) for group in (fit.maps[needed], fit.histogram, draws, fit.best)
    )

    bars, fitted = curves.Bars.of(histogram, maps), np.flatnonzero(np.isfinite(maps["mean"].values))
    x = np.full((maps.sizes["row"], POINTS), np.nan)
    heights = np.full((len(x), len(ROLES), POINTS), np.nan)
    for start in range(0, len(fitted), BATCH):
        rows = fitted[start : start + BATCH]
        x[rows] = curves.Bars(bars.edges[rows], bars.heights[rows]).grid(POINTS)
        lines = curves.density_and_band(draws.isel(row=rows), maps.isel(row=rows), x[rows])
        parts = curves.components(best.isel(row=rows), x[rows], COMPONENTS)
        found = np.concatenate([np.stack(lines, 1), parts], 1)
        heights[rows, : found.shape[1]] = found
    return Drawing(bars, x, heights)
