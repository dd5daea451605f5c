"""From raw samples to what the model sees: dark-subtracted, sorted, censored, of unit mean."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpumix.calibration.levels import find_ceiling, find_floor, find_steps, runs_down_to
from gpumix.calibration.pixels import Pixels
from gpumix.loops import run_loop
from gpumix.rows import Array, Rows, at, average, ranks, search
from gpumix.settings import Camera
from gpumix.status import Status

MIN_SAMPLES = 10
MIN_DEVIATION = 0.7  # in quantisation steps, for a series and for each of its components
DETECTION_NOISES, NOISE_REACH = 2, 5
NO_READING = 9.8e36, 1e38  # what NetCDF and SCPI instruments write where they have no value
DYNAMIC_RANGE = 1e-24  # of the mean; float32 kernels cannot follow smaller values
RESOLUTION = 1e-6  # nor a smaller deviation

# Shares at which a series is flagged, and at which it is not fitted at all.
NOISY, ALL_NOISE, CLIPPED_VARIANCE = 0.05, 0.5, 0.1  # of the variance
CLIPPED, HALF_HIDDEN, HIDDEN = 0.001, 0.5, 0.8  # of the samples; beyond the last nothing mixes
BIASED = 0.05  # of the mean, that is pedestal


@dataclass(frozen=True)
class Series(Rows):
    """Calibrated series, in units of `scale`."""

    # Sorted, with missing samples last as NaN. Censored samples stand at low / 2 or at high,
    # for setting scales only: the model just counts them.
    values: Array
    samples: Array
    below: Array  # how many are known only to lie under `low`
    above: Array  # how many are known only to lie over `high`
    low: Array
    high: Array
    step: Array
    log_step: Array
    scale: Array  # the mean of `values` in the data's units
    # (series, 3): `low`, then the mean and the mean square of what was recorded under it.
    # All zero where nothing was, or where the instrument wrote its floor in place of a reading.
    hidden: Array

    @property
    def stop(self) -> Array:
        """The uncensored samples are values[below:stop]."""
        return self.samples - self.above

    def variance(self) -> Array:
        return average(self.values, self.samples, centre=1, squared=True)

    def quantiles(self, levels: Array | list[float], *, uncensored: bool = False) -> Array:
        start, stop = (self.below, self.stop) if uncensored else (0 * self.samples, self.samples)
        return at(self.values, ranks(start, stop, levels))


@dataclass(frozen=True)
class Calibrated(Rows):
    """Series, with what was found out about them. Apart from `series`, in the data's units."""

    series: Series
    signal: Array  # in time order, less the dark, NaN where missing, and not censored
    noise: Array  # the read noise, or 0
    level_error: Array
    ceiling: Array  # the raw level at which it saturates, or infinity
    si_sample: Array
    status: Array
    fittable: Array

    def without_samples(self) -> Self:
        """Only the few numbers for each series, which are cheap to hold and to pick from."""
        nothing = np.empty((len(self), 0))
        return replace(self, series=replace(self.series, values=nothing), signal=nothing)


@np.errstate(all="ignore")  # bad pixels divide by zero here; their status keeps them out
def calibrate(pixels: Pixels, camera: Camera = Camera()) -> Calibrated:  # noqa: B008
    signal, values = _without_gaps(pixels)
    samples = _count_present(values)
    level = values[:, 0].copy() if camera.subtract_minimum else pixels.level
    # A sum clips when any pixel in it does, which is flagged below but cannot be censored.
    ceiling = _ceiling(values, samples, None if pixels.peaks.size else camera.saturation)
    stop = search(values, ceiling)
    step, log_step = _steps(values, np.maximum(find_floor(values), level), stop, camera)
    high = ceiling * np.exp(-log_step / 2) - step / 2 - level
    floor = find_floor(values, log_step > 0) * np.exp(log_step / 2) - level

    signal -= level[:, None]
    values -= level[:, None]
    mean = average(values, samples)
    si_sample = average(values, samples, unit=mean, centre=1, squared=True)
    constant = values[:, 0] == at(values, samples - 1)
    noise = np.where(np.isnan(pixels.noise), _noise_below_zero(values), pixels.noise)

    limit = DETECTION_NOISES * noise if camera.detection_limit is None else camera.detection_limit
    limit = np.maximum(limit, 0.75 * step)
    has_floor, limit = floor > limit, np.maximum(limit, floor)
    light = average(values, samples, lowest=0, highest=np.maximum(high, 0))
    below = search(values, np.maximum(limit, DYNAMIC_RANGE * light), inclusive=True)
    below = np.minimum(below, stop)
    low = _low_limit(at(values, below), limit, step, light)

    is_clamped = has_floor & runs_down_to(values, below, stop, low * np.exp(log_step) + step)
    hidden = _hidden_moments(values, below * ~is_clamped, low, noise)
    run_loop("fill_ranges", values, 0, below, low / 2)
    run_loop("fill_ranges", values, stop, samples, high)
    scale = average(values, samples)
    values /= scale[:, None]
    series = Series(
        values, samples, below, samples - stop, low / scale, high / scale, step / scale, log_step,
        scale, (hidden / scale[:, None]) ** [1, 1, 2],
    )  # fmt: skip
    status, fittable = _judge(series, constant, (noise / mean) ** 2 / si_sample)
    status |= Status.PEDESTAL * (pixels.pedestal > BIASED * np.abs(mean))
    if pixels.peaks.size:
        status |= Status.SATURATED * _has_clipped_member(pixels.peaks, camera.saturation)
    error = pixels.level_error
    return Calibrated(series, signal, noise, error, ceiling, si_sample, status, fittable)


def _without_gaps(pixels: Pixels) -> tuple[Array, Array]:
    """The samples in time order and sorted, as floats, since a subtraction could wrap round."""
    signal = pixels.raw.astype(np.float64, order="C")
    run_loop("mark_gaps", signal, pixels.level, *NO_READING)
    ordered = np.sort(signal, 1)
    run_loop("drop_zeros", signal, ordered, _count_dropped(ordered, pixels))
    return signal, ordered


def _count_dropped(ordered: Array, pixels: Pixels) -> Array:
    """A camera with an offset well clear of its noise never reads 0: that is a dropped frame."""
    offset = pixels.level + pixels.pedestal
    zeros = search(ordered, np.zeros(len(ordered)), inclusive=True)
    apart = (offset > 0) & (ordered[:, 0] == 0) & (at(ordered, zeros) > offset / 2)
    step = np.empty(len(ordered))
    run_loop("smallest_gaps", ordered, np.where(apart, zeros, ordered.shape[1]), step)
    return zeros * (apart & (offset > NOISE_REACH * np.fmax(step, pixels.noise)))


def _count_present(ordered: Array) -> Array:
    return search(ordered, np.full(len(ordered), np.inf))


def _ceiling(ordered: Array, samples: Array, given: float | None) -> Array:
    return find_ceiling(ordered, samples) if given is None else np.full(len(ordered), given)


def _steps(ordered: Array, floor: Array, stop: Array, camera: Camera) -> tuple[Array, Array]:
    if camera.step is None and camera.step_db is None:
        return find_steps(ordered, np.minimum(search(ordered, floor, inclusive=True), stop), stop)
    ones = np.ones(len(ordered))
    return ones * (camera.step or 0), ones * (camera.step_db or 0) * np.log(10) / 10


def _noise_below_zero(ordered: Array) -> Array:
    """Light is never negative, so the scatter of negative samples shows the noise."""
    count = search(ordered, np.zeros(len(ordered)))
    rows = count >= MIN_SAMPLES
    # From the quartiles of a half-normal, which ignore a few wild values and any one sentinel.
    lower, upper = at(ordered, ranks(0 * count, count, [0.25, 0.75])).T
    return np.where(rows, (upper - lower) / 0.832, 0.0)


def _low_limit(lowest: Array, limit: Array, step: Array, mean: Array) -> Array:
    """Half a step above the last censored level, given the lowest sample that is not censored."""
    on_grid = lowest - step * (np.ceil((lowest - limit) / step - 1e-6) - 0.5)
    # Continuous data's zeros may be dropouts far below the rest, so they count as under 1%.
    only_zeros = np.minimum(lowest, mean / 100)
    return np.select([step > 0, limit > 0], [on_grid, limit], only_zeros)


def _hidden_moments(ordered: Array, below: Array, low: Array, noise: Array) -> Array:
    """The limit, and the mean and root mean square under it."""
    # A value further below zero than noise can reach marks a dropout.
    mean, square = (
        average(ordered, below, lowest=-NOISE_REACH * noise, unit=low, squared=squared)
        for squared in (False, True)
    )
    return np.where(below[:, None] > 0, np.c_[low, low * mean, low * np.sqrt(square)], 0.0)


def _has_clipped_member(peaks: Array, given: float | None) -> Array:
    ordered = np.sort(peaks, 1)
    samples = _count_present(ordered)
    stuck = at(ordered, samples // 10) == at(ordered, samples - 1)
    return stuck | (search(ordered, _ceiling(ordered, samples, given)) < (1 - CLIPPED) * samples)


def _judge(series: Series, constant: Array, noise_share: Array) -> tuple[Array, Array]:
    """Each series' status bits, and whether it can be fitted at all."""
    samples, below, above = series.samples, series.below, series.above
    few = samples < MIN_SAMPLES
    noise_share = np.where(constant, 0, noise_share)
    hidden = (below + above > HIDDEN * samples) | (noise_share > ALL_NOISE)
    hidden |= below * (series.low / 2 - series.hidden[:, 1]) > samples / 2  # a mean near zero
    deviation = np.sqrt(series.variance())
    finest = np.maximum(MIN_DEVIATION * np.maximum(series.step, series.log_step), RESOLUTION)
    coarse = ~(deviation >= finest)
    coarse |= at(series.values, below) == at(series.values, series.stop - 1)
    dark = (noise_share > NOISY) | (below > HALF_HIDDEN * samples) | (hidden & (below >= above))
    saturated = above > CLIPPED * samples
    saturated |= above * (series.high - 1) ** 2 > CLIPPED_VARIANCE * samples * deviation**2
    status = (
        Status.TOO_FEW_SAMPLES * (few | (2 * samples <= series.values.shape[1]))
        | Status.CONSTANT * (constant & ~few)
        | Status.DARK * dark
        | Status.SATURATED * saturated
        | Status.COARSE * (coarse & ~(few | constant | hidden))
    )
    return status, ~(few | constant | hidden | coarse)
