"""From raw samples to what the model sees: sorted, censored and divided by the mean."""

from dataclasses import dataclass

import numpy as np

from gpumix.levels import find_steps
from gpumix.rows import Array, Rows, at, ranks, search
from gpumix.status import Status

MIN_SAMPLES = 10
MAX_CENSORED = 0.8  # beyond this share nothing mixes
SATURATED_SHARE = 0.001
MIN_DEVIATION = 0.7  # in quantisation steps, for a series and for each of its components
DYNAMIC_RANGE = 1e-24  # of the mean; float32 kernels cannot follow smaller values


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

    @property
    def stop(self) -> Array:
        """The uncensored samples are values[below:stop]."""
        return self.samples - self.above

    def quantiles(self, levels: Array | list[float], *, uncensored: bool = False) -> Array:
        span = (self.below, self.stop) if uncensored else (0 * self.samples, self.samples)
        return at(self.values, ranks(*span, levels))


@dataclass(frozen=True)
class Calibrated:
    series: Series
    status: Array
    fittable: Array
    si_sample: Array


@np.errstate(all="ignore")  # bad pixels divide by zero here; their status keeps them out
def calibrate(raw: Array, saturation: float | None = None) -> Calibrated:
    """Calibrate (series, time) samples. NaN and infinite samples count as missing."""
    values = raw.astype(np.float64, order="C")
    values[~np.isfinite(values)] = np.nan
    values.sort(1)
    samples = search(values, np.full(len(values), np.inf))
    ceiling = np.full(len(values), np.inf if saturation is None else saturation)
    stop = search(values, ceiling)
    constant = values[:, 0] == at(values, samples - 1)

    mean = np.nansum(values, 1) / samples
    si_sample = np.nansum((values / mean[:, None] - 1) ** 2, 1) / samples

    floor = np.maximum(DYNAMIC_RANGE * mean, 0)
    below = np.minimum(search(values, floor, inclusive=True), stop)
    step, log_step = find_steps(values, below, stop, raw.dtype.kind in "iub")
    # A limit lies half a step beyond the last censored level. Continuous data has no step, and
    # its zeros may be dropouts far below the rest, so they count as under 1% of the mean.
    lowest = at(values, below)
    low = np.where(step > 0, np.minimum(step, lowest) / 2, np.minimum(lowest, np.abs(mean) / 100))
    high = ceiling * np.exp(-log_step / 2) - step / 2

    column = np.arange(values.shape[1])
    np.copyto(values, low[:, None] / 2, where=column < below[:, None])
    np.copyto(values, high[:, None], where=(column >= stop[:, None]) & (column < samples[:, None]))
    scale = np.nansum(values, 1) / samples
    values /= scale[:, None]
    series = Series(
        values, samples, below, samples - stop, low / scale, high / scale, step / scale, log_step,
        scale,
    )  # fmt: skip
    return Calibrated(series, *_judge(series, constant), si_sample)


def _judge(series: Series, constant: Array) -> tuple[Array, Array]:
    """Each series' status bits, and whether it can be fitted at all."""
    few = series.samples < MIN_SAMPLES
    hidden = series.below + series.above > MAX_CENSORED * series.samples
    deviation = np.sqrt(np.nansum((series.values - 1) ** 2, 1) / series.samples)
    coarse = ~(deviation >= MIN_DEVIATION * np.maximum(series.step, series.log_step))
    coarse |= at(series.values, series.below) == at(series.values, series.stop - 1)
    status = (
        Status.TOO_FEW_SAMPLES * few
        | Status.CONSTANT * (constant & ~few)
        | Status.DARK * (hidden & (series.below >= series.above))
        | Status.SATURATED * (series.above > SATURATED_SHARE * series.samples)
        | Status.COARSE * (coarse & ~(few | constant | hidden))
    )
    return status, ~(few | constant | hidden | coarse)
