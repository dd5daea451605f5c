"""What the order of the samples says, which a density cannot: correlation, drift and fades.

Every function takes (series, time) signals of about unit mean, with NaN where a frame is missing.
"""

import numpy as np

from gpumix.calibration.calibrate import Series
from gpumix.rows import Array, at
from gpumix.sampling.diagnostics import autocovariance, integrated_time
from gpumix.summaries.intervals import FEW_INDEPENDENT

LEVELS = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
GLITCHES = 0.002
MAX_BLOCKS = 1024
DRIFT_SEGMENTS = 8
DRIFT_RATIO, DRIFT_SHARE = 6.0, 0.01


@np.errstate(divide="ignore", invalid="ignore")
def measure_correlation(signal: Array, series: Series) -> dict[str, Array]:
    """Effective sample sizes, and the lag in frames at which the correlation falls to 1/e.

    A tail decorrelates sooner than the mean does, so one n_eff for all would widen its
    intervals too much. Each statistic gets the n_eff of the series that it is the average of.
    """
    # One glitch would otherwise swamp the variance, and make the rest look uncorrelated.
    lowest, highest = series.quantiles([GLITCHES, 1 - GLITCHES]).T.astype(np.float32)
    centred = _centred(
        np.clip(signal, np.where(series.below, 0, lowest)[:, None], highest[:, None])
    )
    covariance = autocovariance(centred)
    correlation = _across_gaps(covariance / covariance[:, :1], np.isnan(signal))
    seen = series.samples / signal.shape[1]

    si = covariance[:, :1] / seen[:, None]
    missing = signal * 0
    marks = series.quantiles(list(LEVELS)).astype(np.float32)
    marks = np.maximum(marks, series.low[:, None].astype(np.float32))
    beyond = [signal < mark[:, None] for mark in marks.T]
    level_times = np.stack([time_by_blocks(_centred(hit + missing)) for hit in beyond], 1)
    mean_time = np.maximum(seen * integrated_time(correlation), 1)
    si_time = time_by_blocks(_centred(centred * (centred - 2 * si) + missing))
    return {
        "n_eff": series.samples / mean_time,
        # For normal data it is twice that of the mean; more is luck, in a noisy estimate.
        "n_eff_si": series.samples / np.fmax(si_time, np.maximum(mean_time / 2, 1)),
        # A level that no sample crosses says nothing, and borrows from the mean.
        "n_eff_level": series.samples[:, None]
        / np.where(np.isnan(level_times), mean_time[:, None], np.maximum(level_times, 1)),
        "correlation_time": _decay_time(correlation),
    }


def _across_gaps(correlation: Array, missing: Array) -> Array:
    """Gaps leave fewer pairs at some lags. A lag that has none repeats the one before."""
    rows = np.flatnonzero(missing.any(1))
    pairs = autocovariance((~missing[rows]).astype(np.float32))
    share = pairs / pairs[:, :1]
    usable = np.maximum.accumulate(np.where(share > 1e-3, np.arange(share.shape[1]), 0), 1)
    correlation[rows] = at(correlation[rows] / share, usable)
    return correlation


def _decay_time(correlation: Array) -> Array:
    lag = np.argmax(correlation < np.exp(-1), 1)
    before, after = at(correlation, lag - 1), at(correlation, lag)
    return lag - (np.exp(-1) - after) / (before - after)


@np.errstate(divide="ignore", invalid="ignore")
def is_drifting(signal: Array) -> Array:
    """Whether the mean or the spread differs between eighths of the record by more than the
    correlation within them explains, and by enough to matter."""
    length = signal.shape[1] // DRIFT_SEGMENTS
    if length < 8:
        return np.zeros(len(signal), bool)
    signal = signal[:, : length * DRIFT_SEGMENTS]
    # Rare surges would mimic drift, and the root tames them.
    root = _centred(np.sqrt(np.maximum(signal, 0))) + signal * 0
    drifting = np.zeros(len(signal), bool)
    for statistic in root, np.abs(root):
        segments = statistic.reshape(-1, length)
        within = _centred(segments).reshape(signal.shape)
        means = _mean(segments).reshape(-1, DRIFT_SEGMENTS)
        between = (_centred(means) ** 2).sum(1) / (DRIFT_SEGMENTS - 1)
        variance = (within**2).mean(1) / (~np.isnan(signal)).mean(1) ** 2
        share = np.fmax(time_by_blocks(within), 1) / length
        # Segments that hold few independent samples hide much of their own correlation.
        expected = variance * share * (1 + 2 * FEW_INDEPENDENT * share)
        drifting |= between > np.maximum(DRIFT_RATIO * expected, DRIFT_SHARE * variance)
    return drifting


@np.errstate(divide="ignore", invalid="ignore")
def count_fades(signal: Array, fade_db: tuple[float, ...]) -> dict[str, Array]:
    """Fades per frame and their mean length in frames, which is NaN where there are none."""
    mean = _mean(signal)
    both_seen = ~np.isnan(signal[:, 1:] + signal[:, :-1])
    starts, faded = np.empty((2, len(signal), len(fade_db)))
    for i, depth in enumerate(fade_db):
        under = signal < mean * 10 ** (-depth / 10)
        faded[:, i] = np.count_nonzero(under[:, 1:] & both_seen, axis=1)
        starts[:, i] = np.count_nonzero(under[:, 1:] & ~under[:, :-1] & both_seen, axis=1)
    return {
        "fade_rate": starts / both_seen.sum(1, keepdims=True),
        "fade_time": np.where(starts > 0, faded / starts, np.nan),
    }


def _mean(values: Array) -> Array:
    mean = values.mean(1, keepdims=True)
    gappy = np.isnan(mean[:, 0])
    seen = (~np.isnan(values[gappy])).sum(1, keepdims=True)
    mean[gappy] = np.nansum(values[gappy], 1, keepdims=True) / seen
    return mean


def _centred(values: Array) -> Array:
    """Less the mean, and zero where missing, so that a gap adds nothing to any covariance."""
    centred = values - _mean(values)
    centred[np.isnan(centred)] = 0
    return centred


def time_by_blocks(centred: Array) -> Array:
    """The integrated autocorrelation time, from the sums of short blocks, which is cheaper."""
    size = -(-centred.shape[1] // MAX_BLOCKS)
    whole = centred[:, : centred.shape[1] // size * size]
    whole = whole - whole.mean(1, keepdims=True)
    covariance = autocovariance(np.einsum("sbf->sb", whole.reshape(len(whole), -1, size)))
    gain = covariance[:, 0] / (size * (whole**2).mean(1))
    return gain * integrated_time(covariance / covariance[:, :1])
