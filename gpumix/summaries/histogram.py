"""A small histogram of each series, so that a result can be plotted without its recording."""

import numpy as np

from gpumix.calibration.calibrate import Series
from gpumix.rows import Array, search

BINS = 48


def histogram(series: Series) -> dict[str, Array]:
    """Counts of the uncensored samples, in bins that are even in x or in log x.

    Bins hold a whole number of the instrument's levels, or they would show a false ripple.
    """
    lowest, median, highest = series.quantiles([0, 0.5, 1], uncensored=True).T
    # Even bins would put most of a strongly scintillating series in the first few.
    in_logs = (series.log_step > 0) | (highest > 6 * median)
    with np.errstate(divide="ignore", invalid="ignore"):
        edges = np.where(
            in_logs[:, None],
            np.exp(_even_edges(np.log(lowest), np.log(highest), series.log_step)),
            _even_edges(lowest, highest, series.step),
        )
        step, first = series.step[:, None], lowest[:, None]
        between_levels = first + step * (np.floor((edges - first) / step) + 0.5)
    edges = np.where(step > 0, between_levels, edges)
    passed = np.clip(search(series.values, edges), series.below[:, None], series.stop[:, None])
    return {"histogram/edges": edges * series.scale[:, None], "histogram/count": np.diff(passed)}


def _even_edges(lowest: Array, highest: Array, step: Array) -> Array:
    margin = np.maximum(step, 1e-3 * (highest - lowest))
    width = (highest - lowest + margin) / BINS
    width = np.where(step > 0, step * np.ceil(width / step), width)
    return (lowest - margin / 2)[:, None] + width[:, None] * np.arange(BINS + 1)
