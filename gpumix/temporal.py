"""What the order of the samples says, which a density cannot: correlation, drift and fades.

Every function takes (series, time) signals of about unit mean, with NaN where a frame is missing.
"""

import numpy as np

from gpumix.calibrate import Series
from gpumix.diagnostics import autocovariance, integrated_time
from gpumix.rows import Array, at

LEVELS = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
MAX_BLOCKS = 1024
DRIFT_SEGMENTS = 8
DRIFT_RATIO, DRIFT_SHARE = 6.0, 0.01


@np.errstate(divide="ignore", invalid="ignore")
def measure_correlation(signal: Array, series: Series) -> dict[str, Array]:
    """Effective sample sizes, and the lag in frames at which the correlation falls to 1/e.

    A tail decorrelates sooner than the mean does, so one n_eff for all would widen its
    intervals too much. Each statistic gets the n_eff of the series that it is the average of.
    """
    centred = _centred(signal)
    covariance = autocovariance(centred)
    correlation = covariance / covariance[:, :1]
    lag = np.argmax(correlation < np.exp(-1), 1)
    before, after = at(correlation, lag - 1), at(correlation, lag)

    si = covariance[:, :1] * signal.shape[1] / series.samples[:, None]
    missing = signal * 0
    marks = series.quantiles(list(LEVELS)).astype(np.float32)
    marks = np.maximum(marks, series.low[:, None].astype(np.float32))
    beyond = [signal < mark[:, None] for mark in marks.T]
    level_times = np.stack([time_by_blocks(_centred(hit + missing)) for hit in beyond], 1)
    mean_time = np.maximum(integrated_time(correlation), 1)
    si_time = time_by_blocks(_centred(centred * (centred - 2 * si) + missing))
    return {
        "n_eff": series.samples / mean_time,
        "n_eff_si": series.samples / np.fmax(si_time, 1),
        # A level that no sample crosses says nothing, and borrows from the mean.
        "n_eff_level": series.samples[:, None]
        / np.where(np.isnan(level_times), mean_time[:, None], np.maximum(level_times, 1)),
        "correlation_time": lag - (np.exp(-1) - after) / (before - after),
    }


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
        expected = variance * np.fmax(time_by_blocks(within), 1) / length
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
    covariance = autocovariance(np.einsum("sbf->sb", whole.reshape(len(whole), -1, size)))
    gain = covariance[:, 0] / (size * (whole**2).mean(1))
    return gain * integrated_time(covariance / covariance[:, :1])
