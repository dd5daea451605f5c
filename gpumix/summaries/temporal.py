"""What the order of the samples says, which a density cannot: correlation, drift and fades.

Every function takes (series, time) signals of about unit mean, with NaN where a frame is missing.
"""

import numpy as np

from gpumix.calibration.calibrate import NOISE_REACH, Calibrated, Series
from gpumix.loops import run_loop
from gpumix.rows import Array, at
from gpumix.sampling.diagnostics import autocovariance, integrated_time
from gpumix.summaries.intervals import FEW_INDEPENDENT

LEVELS = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
# Correlation times of those levels' crossings over the mean's, in a slow Gaussian autoregression.
LEAST_LEVEL_TIMES = (0.3, 0.44, 0.62, 0.69, 0.62, 0.44, 0.3)
GLITCHES = 0.002
NEAR_LAGS = 24, 128, 512  # tried in turn, before an FFT gives them all
DRIFT_SEGMENTS = 8
DRIFT_RATIO, DRIFT_SHARE = 6.0, 0.01


def scaled_signal(data: Calibrated) -> Array:
    """In units of the scale, and no further out than noise or saturation allows."""
    signal, series = np.empty(data.signal.shape, np.float32), data.series
    lowest = -NOISE_REACH * data.noise
    run_loop("scale_signals", data.signal, lowest, series.scale, series.high, signal)
    return signal


@np.errstate(divide="ignore", invalid="ignore")
def measure_correlation(signal: Array, series: Series) -> dict[str, Array]:
    """Effective sample sizes, and the lag in frames at which the correlation falls to 1/e.

    A tail decorrelates sooner than the mean does, so one n_eff for all would widen its
    intervals too much. Each statistic gets the n_eff of the series that it is the average of.
    """
    # One glitch would otherwise swamp the variance, and make the rest look uncorrelated.
    lowest, highest = series.quantiles([GLITCHES, 1 - GLITCHES]).T
    centred = np.empty_like(signal)
    run_loop("clip_and_centre", signal, np.where(series.below, 0, lowest), highest, centred)
    variance, time, decay_time = _follow_correlation(centred, np.isnan(signal), NEAR_LAGS)
    seen = series.samples / signal.shape[1]
    mean_time = np.maximum(seen * time, 1)

    marks = np.maximum(series.quantiles(list(LEVELS)), series.low[:, None])
    level_times, si_time = np.empty(marks.shape), np.empty(len(signal))
    run_loop("level_times", signal, marks, level_times)
    run_loop("si_times", signal, centred, variance / seen, si_time)
    # A level that no sample crosses says nothing, and borrows from the mean. A record that missed
    # the long, deep fades shows too short a time at its levels, just when it is most misleading.
    level_times = np.where(np.isnan(level_times), mean_time[:, None], level_times)
    level_times = np.maximum(level_times, np.outer(mean_time, LEAST_LEVEL_TIMES))
    return {
        "n_eff": series.samples / mean_time,
        # For normal data it is twice that of the mean; more is luck, in a noisy estimate.
        "n_eff_si": series.samples / np.fmax(si_time, np.maximum(mean_time / 2, 1)),
        "n_eff_level": series.samples[:, None] / np.maximum(level_times, 1),
        "correlation_time": decay_time,
    }


def _follow_correlation(centred: Array, missing: Array, lags: tuple[int, ...]) -> Array:
    """The variance, the integrated time and the decay time, from as few lags as a row needs."""
    covariance = _covariance(centred, lags)
    correlation = _across_gaps(covariance / covariance[:, :1], missing, lags)
    found = np.stack([covariance[:, 0], integrated_time(correlation), _decay_time(correlation)])
    if lags:
        # Geyer's sum ends at the first such pair, and never takes in the last few lags.
        has_ended = (correlation[:, :-4:2] + correlation[:, 1:-3:2] <= 0).any(1)
        open_rows = np.flatnonzero(~has_ended)
        # An FFT takes many times its input's memory, so it gets a few rows at a time.
        step = max(len(centred) // (1 if lags[1:] else 8), 1)
        for start in range(0, len(open_rows), step):
            rows = open_rows[start : start + step]
            found[:, rows] = _follow_correlation(centred[rows], missing[rows], lags[1:])
    return found


def _covariance(centred: Array, lags: tuple[int, ...]) -> Array:
    """At the first lags[0] lags, or else at all."""
    if not lags:
        return autocovariance(centred)
    rows, length = centred.shape
    sums = np.zeros((rows, min(lags[0], length)))
    run_loop("add_lag_products", centred, sums)
    return sums / length


def _across_gaps(correlation: Array, missing: Array, lags: tuple[int, ...]) -> Array:
    """Gaps leave fewer pairs at some lags. A lag that has none repeats the one before."""
    rows = np.flatnonzero(missing.any(1))
    pairs = _covariance((~missing[rows]).astype(np.float32), lags)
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
    # Two statistics of the signal's root, which tames the rare surges that would mimic drift.
    means = np.empty((len(signal), 2, DRIFT_SEGMENTS))
    variance, time = np.empty((2, len(signal), 2))
    run_loop("compare_segments", signal, means, variance, time)
    middle = np.nansum(means, 2, keepdims=True) / np.isfinite(means).sum(2, keepdims=True)
    between = np.nansum((means - middle) ** 2, 2) / (DRIFT_SEGMENTS - 1)
    share = np.fmax(time, 1) / length
    # Segments that hold few independent samples hide much of their own correlation.
    expected = variance * share * (1 + 2 * FEW_INDEPENDENT * share)
    return (between > np.maximum(DRIFT_RATIO * expected, DRIFT_SHARE * variance)).any(1)


@np.errstate(divide="ignore", invalid="ignore")
def count_fades(signal: Array, fade_db: tuple[float, ...]) -> dict[str, Array]:
    """Fades per frame and their mean length in frames, which is NaN where there are none."""
    ratios = np.tile(10 ** (-np.array(fade_db) / 10), (len(signal), 1))
    pairs = np.empty(len(signal), np.int64)
    faded, starts = np.empty((2, *ratios.shape), np.int64)
    run_loop("count_fades", signal, ratios, pairs, faded, starts)
    return {
        "fade_rate": starts / pairs[:, None],
        "fade_time": np.where(starts > 0, faded / starts, np.nan),
    }


def time_by_blocks(centred: Array) -> Array:
    """The integrated autocorrelation time, from the sums of short blocks, which is cheaper."""
    times = np.empty(len(centred))
    run_loop("block_times", centred, times)
    return times
