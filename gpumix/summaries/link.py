"""Link figures: from posterior draws to estimates, intervals and marks of extrapolation.

One definition of each serves the maps made during a fit and the methods of a stored one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit, logit, ndtri

from gpumix.engines import Engine
from gpumix.pipeline.layout import Variable, with_limits
from gpumix.rows import Array, at
from gpumix.sampling.figures import Figure, evaluate
from gpumix.summaries.intervals import Interval, binomial_limits, interval, redundancy
from gpumix.summaries.temporal import LEVELS

FEW_SAMPLES = 10  # beyond a threshold; with fewer, an estimate rests on the model's tail
TAIL_SAMPLES = 100  # with fewer, that tail still biases it
MAX_DRAWS = 200  # more would hardly narrow the Monte Carlo error of correlated draws

# The maps that say what the data can support.
EVIDENCE = (
    "mean", "samples", "samples_below", "samples_above", "detection_limit", "saturation_limit",
    "mean_below", "rms_below", "n_eff", "n_eff_si", "n_eff_level", "step",
)  # fmt: skip


class Evidence:
    """Some series' draws, in units of `scale`, and their maps as (series, 1) columns."""

    def __init__(self, engine: Engine, draws: Any, scale: Array, maps: Mapping[str, Array]) -> None:
        stride = -(-draws.shape[1] * draws.shape[2] // MAX_DRAWS)
        self._engine, self._draws = engine, draws[:, :, ::stride].copy()
        self.scale = scale[:, None]
        self.maps = {name: maps[name].reshape(len(scale), -1).astype(float) for name in EVIDENCE}
        hidden = np.hstack([self["detection_limit"], self["mean_below"], self["rms_below"]])
        is_recorded = (self["samples_below"] > 0) & np.isfinite(self["mean_below"])
        self._hidden = np.where(is_recorded, (hidden / self.scale) ** [1, 1, 2], 0.0)

    def __getitem__(self, name: str) -> Array:
        return self.maps[name]

    def each_draw(self, figure: Figure, arguments: Array) -> Array:
        return evaluate(self._engine, self._draws, {"": (figure, arguments)}, self._hidden)[""]

    def logs(self, figure: Figure, arguments: Array) -> Interval:
        return interval(np.log(np.maximum(self.each_draw(figure, arguments), 1e-300)))

    def redundancy_at(self, below: Array) -> Array:
        """Frames per independent one, for counting what falls under the quantile `below`."""
        place = np.interp(ndtri(below), ndtri(LEVELS), np.arange(len(LEVELS))) + 0 * self.scale
        lower, factors = (
            np.nan_to_num(place).astype(int),
            redundancy(self["samples"], self["n_eff_level"]),
        )
        return at(factors, lower) + (place - lower) * (at(factors, lower + 1) - at(factors, lower))

    def counting_error(self, chance: Array) -> Array:
        """In a tail, the standard error of the share of samples there; elsewhere zero.

        The posterior is narrower than that, but in a heavy tail it is no nearer the truth.
        """
        in_tail = np.minimum(chance, 1 - chance) * self["samples"] < TAIL_SAMPLES
        return in_tail * np.sqrt(chance * (1 - chance) / self["samples"])

    def is_beyond(self, intensity: Array, chance: Array) -> Array:
        """Whether few samples lie beyond an intensity, or the instrument cannot see it."""
        hidden = (intensity < self["detection_limit"]) | (intensity > self["saturation_limit"])
        return hidden | (np.minimum(chance, 1 - chance) * self["samples"] < FEW_SAMPLES)


Estimate: TypeAlias = tuple[Interval, Array]  # and whether it is extrapolated


def _exceedance(data: Evidence, decibels: Array, *, upward: bool) -> Estimate:
    ratio = 10 ** ((decibels if upward else -decibels) / 10)
    chances = data.each_draw(Figure.SURGE if upward else Figure.FADE, ratio)
    odds = interval(logit(np.clip(chances, 1e-300, 1 - 1e-16)))
    factor = data.redundancy_at(expit(-odds.value if upward else odds.value))
    found = odds.widened(factor).through(expit)
    chance, low, high = np.clip(found.spanning(data.counting_error(found.value)), 0, 1)

    # Where samples are few, the posterior's interval reflects the prior's tails and under-covers.
    trials = data["samples"] / factor
    thin = np.minimum(chance, 1 - chance) * trials < FEW_SAMPLES
    free_low, free_high = binomial_limits((chance * trials)[thin], trials[thin])
    low[thin], high[thin] = np.minimum(low[thin], free_low), np.maximum(high[thin], free_high)

    # Past a limit, any number of the censored samples could lie beyond the threshold.
    threshold = ratio * data["mean"]
    hidden = threshold > data["saturation_limit"] if upward else threshold < data["detection_limit"]
    censored = data["samples_above" if upward else "samples_below"] / data["samples"]
    low, high = np.where(hidden, 0, low), np.where(hidden, np.maximum(high, censored), high)
    return Interval(chance, low, high), data.is_beyond(threshold, chance)


def _log_quantile(data: Evidence, probability: Array, log_unit: Array | float = 0.0) -> Interval:
    """Of the intensity over its mean, times a unit that may differ from draw to draw."""

    def logs_at(levels: Array) -> Array:
        return np.log(data.each_draw(Figure.QUANTILE, levels))

    logs, factor = logs_at(probability), data.redundancy_at(probability)
    intensity = np.exp(interval(logs).value) * data["mean"]
    # Rounding smears a steep tail outward, which matters within a few steps of zero.
    smear = np.minimum(data["step"] / intensity, 2) ** 2 / 8
    found = interval(logs + log_unit).widened(factor, smear)

    x = intensity / data.scale
    slope = x * np.exp(interval(data.each_draw(Figure.LOG_DENSITY, x)).value)
    found = found.spanning(data.counting_error(probability) / np.maximum(slope, probability / 10))

    trials = data["samples"] / factor
    thin = np.minimum(probability, 1 - probability) * trials < FEW_SAMPLES
    if thin.any():  # as for a probability, the interval must hold the distribution-free one
        free = np.clip(binomial_limits(probability * trials, trials), 1e-9, 1 - 1e-9)
        limits = (interval(logs_at(levels) + log_unit).value for levels in free)
        found = found.reaching(*(np.where(thin, limit, found.value) for limit in limits))

    # Past a limit, the quantile could lie anywhere up to it.
    nearest_seen = np.clip(intensity, data["detection_limit"], data["saturation_limit"])
    edge = found.value + np.log(nearest_seen / intensity)
    return found.reaching(edge, edge)


def _fade_margin(data: Evidence, outage: Array) -> Estimate:
    logs = _log_quantile(data, outage)
    value, high, low = np.multiply(logs, -10 / np.log(10))
    return Interval(value, low, high), data.is_beyond(np.exp(logs.value) * data["mean"], outage)


def _intensity_quantile(data: Evidence, probability: Array) -> Estimate:
    logs = _log_quantile(data, probability, np.log(data.each_draw(Figure.MEAN, np.zeros(1))))
    found = Interval(*np.exp(logs) * data.scale)
    return found, data.is_beyond(found.value, probability)


def _bit_error_rate(data: Evidence, snr_db: Array) -> Estimate:
    snr = 10 ** (snr_db / 20)
    logs = data.logs(Figure.BIT_ERROR_RATE, snr)
    rate = logs.widened(data.redundancy_at(np.exp(logs.value))).through(np.exp)
    # Errors come from intensities under about 2 / snr of the mean, and a deep fade costs 1/2.
    unseen = (data["samples_below"] > 0) & (2 / snr * data["mean"] < data["detection_limit"])
    rare = 2 * rate.value * data["samples"] < FEW_SAMPLES
    return Interval(*np.minimum(rate, 0.5)), unseen | rare


def _moment(data: Evidence, order: Array) -> Estimate:
    logs = data.logs(Figure.MOMENT, order).widened(redundancy(data["samples"], data["n_eff_si"]))
    # A moment is carried by intensities near the ratio of the next moment to itself.
    ratio = np.exp(data.logs(Figure.MOMENT, order + 1).value - logs.value)
    chance = np.exp(data.logs(Figure.SURGE, ratio).value)
    return logs.through(np.exp), data.is_beyond(ratio * data["mean"], chance)


@dataclass(frozen=True)
class LinkFigure:
    name: str
    long_name: str
    units: str | None  # None for the data's own
    dim: str  # also the setting, in settings.Maps, that asks for it
    axis: Variable
    estimate: Callable[[Evidence, Array], Estimate]

    def variables(self, data_units: str, data_dtype: Any) -> dict[str, Variable]:
        dtype = np.float32 if self.units else data_dtype
        own = Variable(self.long_name, self.units or data_units, (self.dim,), dtype)
        mark = Variable(f"1 where the {self.long_name} lies beyond the data", "1", own.dims, "u1")
        return {**with_limits({self.name: own}), f"{self.name}_extrapolated": mark}

    def __call__(self, data: Evidence, arguments: tuple[float, ...]) -> dict[str, Array]:
        with np.errstate(over="ignore", divide="ignore"):
            found, beyond = self.estimate(data, np.array(arguments))
        return {**found.named(self.name), f"{self.name}_extrapolated": beyond}


FIGURES = {
    figure.name: figure
    for figure in (
        LinkFigure(
            "fade_probability", "fade probability", "1",
            "fade_db", Variable("fade depth", "dB"), partial(_exceedance, upward=False),
        ),
        LinkFigure(
            "surge_probability", "surge probability", "1",
            "surge_db", Variable("surge height", "dB"), partial(_exceedance, upward=True),
        ),
        LinkFigure(
            "fade_margin", "fade margin", "dB",
            "outage", Variable("outage probability"), _fade_margin,
        ),
        LinkFigure(
            "bit_error_rate", "on-off keying bit error rate", "1",
            "snr_db", Variable("mean signal-to-noise ratio", "dB"), _bit_error_rate,
        ),
        LinkFigure(
            "intensity_quantile", "intensity quantile", None,
            "probability", Variable("probability"), _intensity_quantile,
        ),
        LinkFigure("moment", "normalised moment", "1", "order", Variable("order"), _moment),
    )
}  # fmt: skip
