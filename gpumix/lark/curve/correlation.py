"""How many points make one independent sample of the noise.

Taken as independent, correlated noise would be fitted with hundreds of false pulses.
"""

from dataclasses import replace

import numpy as np

from gpumix.engines import Engine
from gpumix.lark.curve.draws import Draws
from gpumix.lark.curve.sample import Sampling
from gpumix.lark.curve.settings import CurveSampler
from gpumix.rows import Array
from gpumix.sampling.diagnostics import autocovariance

PILOT = CurveSampler(chains=1, warmup=100, draws=4, max_moves=0)
PILOT_CORRELATION = 16
MIN_CORRELATION = 1.5  # less is taken for none
MAX_CORRELATION = 40  # more is likelier to be pulses that the short run missed
MIN_INDEPENDENT = 50  # samples that a series is always worth


def correlations(sampling: Sampling, y: Array, keys: Array) -> Array:
    """For each series of (series, channel, point) data, from the residuals of a short run."""
    found = np.full(len(y), sampling.model.correlation or 1.0)
    if sampling.model.correlation:
        return found
    rows = np.flatnonzero([_seems_correlated(series[:, sampling.design.order]) for series in y])
    most = np.clip(np.isfinite(y[rows]).any(1).sum(1) / MIN_INDEPENDENT, 1, MAX_CORRELATION)
    pilot, guess = replace(sampling, sampler=PILOT), np.minimum(PILOT_CORRELATION, most)
    for posterior in pilot.posteriors(y[rows], keys[rows], guess):
        row = rows[posterior.row]
        length = _correlation_length(_residuals(sampling.engine, posterior.draws, y[row]))
        found[row] = min(length, most[posterior.row])
    return np.where(found > MIN_CORRELATION, found, 1)


def _seems_correlated(y: Array) -> bool:
    """Under independent noise, second differences are as large over one point as over two."""
    near, far = (
        np.abs(y[:, 2 * lag :] - 2 * y[:, lag:-lag] + y[:, : -2 * lag]).ravel() for lag in (1, 2)
    )
    near, far = near[np.isfinite(near)], far[np.isfinite(far)]
    if min(len(near), len(far)) < 2 * MIN_INDEPENDENT:
        return False
    # Trimmed means, since the medians of whole numbers move in jumps.
    typical_near, typical_far = (np.sort(d)[: 2 * len(d) // 3].mean() for d in (near, far))
    return bool(typical_far > (1.1 + 4 / np.sqrt(len(near))) * typical_near > 0)


def _residuals(engine: Engine, draws: Draws, y: Array) -> Array:
    """Of about equal variance, in order of time, and 0 where a value is missing."""
    design, mean = draws.design, np.empty(y.shape)
    for block, curves in draws.curves(engine, design.x, design.bin_width):
        mean[:, block] = curves.mean(0)
    if draws.model.counts:
        residuals = np.sqrt(y) - np.sqrt(mean * design.weight)
    else:
        residuals = (y - mean) / (mean if draws.model.noise == "gamma" else 1)
        residuals *= np.sqrt(design.weight)
    return np.nan_to_num(residuals)[:, design.order]


def _correlation_length(residuals: Array) -> float:
    """Twice the lag at which the autocorrelation falls to 1/e.

    For an exponential decay that is its integral, but slow misfits do not inflate it.
    """
    limit = np.quantile(np.abs(residuals), 0.95)  # nor do a few large ones
    covariance = np.append(autocovariance(residuals.clip(-limit, limit), pool=0), 0)
    level = covariance[0] / np.e
    lag = int((covariance <= level).argmax())
    return 2 * np.interp(level, covariance[[lag, lag - 1]], [lag, lag - 1]) if lag else 1.0
