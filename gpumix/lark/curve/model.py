"""Turns series into what the kernels take: data in units of their own size, and a prior to fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import exp1

from gpumix.lark.curve.design import Design, Detector, padded, typical_weight
from gpumix.lark.curve.records import (
    HEIGHT,
    LAG,
    MAX_GROUP,
    MAX_UNKNOWNS,
    MODEL,
    SHARES,
    SKEW,
    TAIL,
    TIME,
    WIDTH,
)
from gpumix.lark.curve.settings import KERNELS, NOISES, CurveModel, CurveSampler
from gpumix.lark.curve.thinning import ladder
from gpumix.rows import Array, Rows

MAX_HEIGHT = 10  # times the data's amplitude; it gives a stable curve a mean where no data are
MIN_DEVIATION = 1e-5  # of the amplitude: single precision resolves no quieter noise
MIN_WIDTH = 5e-7  # of the range of x, for the same reason
STEPS_PER_COORDINATE = 12  # of a flight: the more a pulse has, the longer the ridges between them
PROBED_WIDTHS = 32  # times the least
QUIET_MEAN = 0.5586  # of the smallest four fifths of a standard normal's absolute values
# The kernels that jump, and the coordinates that move their jumps.
EDGES = {"box": {TIME, WIDTH, LAG}, "cut-gaussian": {TIME, WIDTH, LAG}, "exponential": {TIME, LAG}}


@dataclass(frozen=True)
class Problems(Rows):
    """The data are `offset + scale * values`, or that times the exposure if they are counts."""

    models: Array
    values: Array  # (series, rung, channel, point), sorted by time and padded, as are the weights
    weights: Array
    offset: Array  # (series, channel)
    scale: Array
    deviation: Array  # a first guess at the noise of one point, in the units of a pulse's height


def free_coordinates(kernel: str, bands: int) -> list[int]:
    marks = {"norris": [SKEW], "gig": [SKEW, TAIL]}.get(kernel, [])
    return [HEIGHT, TIME, WIDTH, *marks, *(range(LAG, LAG + bands) if bands > 1 else [])]


def capacity(model: CurveModel, design: Design) -> int:
    return model.max_pulses or int(np.clip(len(design.x) // 8, 48, 512))


def can_rewire(model: CurveModel, design: Design) -> bool:
    """In several bands, a box has other edges in each."""
    return model.kernel == "box" and design.detector.bands == 1


def width_limits(model: CurveModel, design: Design) -> tuple[float, float]:
    """In units of the range of x."""
    low = (model.min_width or design.spacing / 2) / design.extent
    widest = 1 if model.kernel in ("exponential", "norris", "gig") else 0.5  # two-sided or not
    high = model.max_width / design.extent if model.max_width else max(widest, 2 * low)
    low = max(low, MIN_WIDTH)
    if low >= high:
        raise ValueError(
            f"max_width must exceed min_width, which is {low * design.extent:g}, "
            f"but is {model.max_width:g}"
        )
    return low, high


def shapes_record(kernel: str, detector: Detector, bins: Array) -> Array:
    """A model that says only how to paint pulses, on an axis with these bins."""
    record = np.zeros((), MODEL)
    channels, bands = detector.response.shape
    record["kernel"], record["channels"], record["bands"] = KERNELS.index(kernel), channels, bands
    record["widest_bin"] = bins.max()
    record["log_energy"][:bands] = detector.log_energy
    record["response"][:channels, :bands] = detector.response
    return record


def shared_record(model: CurveModel, sampler: CurveSampler, design: Design) -> Array:
    """All of a model that does not depend on the values observed."""
    detector = design.detector
    record = shapes_record(model.kernel, detector, design.bin_width / design.extent)
    free = free_coordinates(model.kernel, detector.bands)
    smooth = set(free) - EDGES.get(model.kernel, set())
    largest = max(len(smooth), detector.channels * (1 + model.trend))
    settings = {
        "noise": NOISES.index(model.noise),
        "capacity": capacity(model, design),
        "symmetric": model.symmetric,
        "trend": model.trend,
        "free": sum(1 << d for d in free),
        "smooth": sum(1 << d for d in smooth),
        "observed": len(design.x),
        "group_limit": min(1 + (MAX_UNKNOWNS - largest) // len(smooth), MAX_GROUP),
        **_mix_of_moves(sampler, len(design.x), len(free), model.kernel in EDGES),
        "rewires_per_move": can_rewire(model, design),
        "alpha": model.alpha,
        "count_shape": 2,
        "count_rate": 2 / model.expected_pulses,
        "narrowing_centre": 0.4,
        "narrowing_spread": 0.3,
    }
    for name, value in settings.items():
        record[name] = value
    record["min_width"], record["max_width"] = width_limits(model, design)
    record["widest_probe"] = min(PROBED_WIDTHS * record["min_width"], record["max_width"])
    record["mark_spread"] = 1.5
    record["mark_spread"][SKEW:SHARES] = 1.7, 0.5, 0.2  # the first makes asymmetry near uniform
    return record


def _mix_of_moves(
    sampler: CurveSampler, points: int, coordinates: int, has_edges: bool
) -> dict[str, float]:
    def given(value: float | None, usual: float) -> float:
        return usual if value is None else value

    # A flight cannot follow an edge.
    steps = 0 if has_edges else given(sampler.flight_steps, STEPS_PER_COORDINATE * coordinates)
    # A probe guesses all but the height, so it seldom fits a pulse with marks or with edges.
    # Its cost does not grow with the series, as other moves' does.
    affordable = min(round(np.sqrt(points) / 16), 8)
    probes = given(sampler.probes_per_move, 0 if has_edges or coordinates > SKEW else affordable)
    return {
        "moves_per_pulse": sampler.moves_per_pulse,
        "probes_per_move": probes,
        "flight_steps": steps,
        "slide_share": sampler.slide_share,
        "birth_share": (1 - sampler.slide_share) * 2 / 7,
        "split_share": (1 - sampler.slide_share) * 2 / 7,
    }


def set_heights(record: Array, low: float, high: float, scale: float) -> None:
    """Bound the Levy measure. `scale` is where a gamma measure starts to fall off."""
    alpha = float(record["alpha"])
    beta = 0 if alpha else 1 / max(scale, low)
    mass = (low**-alpha - high**-alpha) / alpha if alpha else exp1(beta * low) - exp1(beta * high)
    record["beta"], record["min_height"], record["max_height"] = beta, low, high
    record["log_height_mass"] = np.log(mass * (1 + record["symmetric"]))


def pose(
    y: Array,
    keys: Array,
    correlation: Array,
    design: Design,
    model: CurveModel,
    sampler: CurveSampler,
) -> Problems:
    """From (series, channel, point) data in order of time, which the noise model allows."""
    records = np.repeat(shared_record(model, sampler, design), len(y))
    records["key"], records["power"] = keys, 1 / correlation
    posed = [
        _pose_one(series, design.weight, records[row, ...], model, sampler)
        for row, series in enumerate(y)
    ]
    return Problems(records, *map(np.stack, zip(*posed, strict=True)))


def _pose_one(
    y: Array, weight: Array, record: Array, model: CurveModel, sampler: CurveSampler
) -> tuple[Any, ...]:
    """Completes the record, and returns the rest of a row of `Problems`."""
    lag = round(1 / float(record["power"]))
    channels, bands = len(y), int(record["bands"])
    seen = np.isfinite(y) & (weight > 0)
    values = np.divide(y, weight if model.counts else 1, out=np.zeros(y.shape), where=seen)
    typical = typical_weight(weight)
    weights = seen * weight / typical
    base, deviation, amplitude = np.transpose(
        [_first_look(v[s], w[s], lag, model) for v, w, s in zip(values, weights, seen, strict=True)]
    )
    scale = amplitude.sum()
    offset = base * (model.noise == "gaussian")
    values = seen * (values - offset[:, None]) / scale
    level, deviation = (base - offset) / scale, np.maximum(deviation / scale, MIN_DEVIATION)
    if model.counts:
        weights *= typical * scale

    efficiency = record["response"].sum() / bands
    noise = np.linalg.norm(deviation) / efficiency
    # So steep a measure finds a pulse far above its cut-off absurd, and resists every new one.
    least = np.clip(1 / (20 * efficiency), noise / 2, 1.5 * noise) if model.alpha > 1 else noise / 2
    low = model.min_height / scale if model.min_height else max(least, 1e-4 / efficiency)
    # A cut Gaussian makes a jump with its edge, which is only a seventh of its height.
    usual = 2.5 if model.kernel == "cut-gaussian" else 0.5
    falloff = model.height_scale / scale if model.height_scale else usual / efficiency
    set_heights(record, low, MAX_HEIGHT * max(1 / efficiency, low), falloff)

    record["observed"] = seen.sum(1).max()
    record["level_spread"] = max(1, level.max())
    record["min_level"] = -1e30
    if model.noise != "gaussian":
        record["min_level"] = np.clip(values[values > 0].min() / 10, 1e-12, 1e-6)
        level = np.maximum(level, np.maximum(values.mean(1) / 100, 2 * record["min_level"]))
    record["level_centre"][:channels] = level
    precision = {
        "gaussian": deviation**-2.0,
        "gamma": np.clip((level / deviation) ** 2, 1, None),
    }.get(model.noise, 10 * np.maximum(level * scale * typical, 1))
    record["precision_centre"][:channels] = np.log(precision)
    record["precision_spread"] = 3
    record["max_log_precision"] = max(-2 * np.log(MIN_DEVIATION), np.log(precision.max())) + 0.1

    rungs = ladder(values, weights, record, sampler.thinning ** np.arange(sampler.rungs))
    values, weights = (padded(rows).astype("f4") for rows in rungs)
    return values, weights, offset, scale, noise * scale


def _first_look(
    values: Array, weights: Array, lag: int, model: CurveModel
) -> tuple[float, float, float]:
    """One channel's background, its noise at a typical weight, and its amplitude."""
    if len(values) < 2:
        return values.sum(), 0, 0
    lag = min(lag, len(values) // 2)
    steps = np.abs(values[lag:] - values[:-lag]) / np.sqrt(1 / weights[lag:] + 1 / weights[:-lag])
    if np.median(steps) > 0:  # the largest steps are the pulses'
        deviation = np.sort(steps)[: -(-4 * len(steps) // 5)].mean() / QUIET_MEAN
    else:  # as in sparse counts
        deviation = np.sqrt(np.mean(steps**2))
    base = np.quantile(values, 0.5 if model.symmetric else 0.3)
    return base, deviation, np.abs(values - base).max()
