"""Turns series into what the kernels take: data in units of their own size, and a prior to fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import exp1

from gpumix.lark.curve.design import MAX_CHANNELS, Design, Detector, padded
from gpumix.lark.curve.settings import KERNELS, NOISES, CurveModel, CurveSampler
from gpumix.lark.curve.thinning import ladder
from gpumix.rows import Array, Rows

# An atom's coordinates and the records below mirror kernels/lark_*.h.
HEIGHT, TIME, WIDTH, SKEW, TAIL, LAG, SHARES = range(7)
LEVELS = SKEW
COORDINATES = LEVELS + 2 * MAX_CHANNELS
MOVES = ("birth", "death", "split", "merge", "update", "joint", "noise", "narrowing", "swap")
MAX_GROUP, MAX_UNKNOWNS = 6, 32
TIME_LIMIT = 0.55


def _fields(dtype: str, names: str, *shape: int) -> list[Any]:
    return [(name, dtype, shape) for name in names.split()]


MODEL = np.dtype(
    [
        ("key", "u8"),
        *_fields("i4", "kernel noise channels bands capacity symmetric trend"),
        *_fields("u4", "free smooth"),  # bit sets: a pulse's coordinates, and those with a slope
        *_fields("i4", "group_limit moves_per_pulse"),
        ("joint_share", "f4"),
        ("power", "f4"),  # of the likelihood: below 1 if the noise is correlated
        # A height u has the density |u|^(-1 - alpha) exp(-beta |u|) / exp(log_height_mass).
        *_fields("f4", "alpha beta min_height max_height log_height_mass min_width max_width"),
        *_fields("f4", "count_shape count_rate"),  # of the gamma prior on the expected count
        ("mark_spread", "f4", COORDINATES),
        # Each pair of centre and spread is a normal prior; that of the precision is on its log.
        ("level_centre", "f4", MAX_CHANNELS),
        *_fields("f4", "level_spread min_level"),
        ("precision_centre", "f4", MAX_CHANNELS),
        *_fields("f4", "precision_spread max_log_precision narrowing_centre narrowing_spread"),
        ("widest_bin", "f4"),
        ("log_energy", "f4", MAX_CHANNELS),
        ("response", "f4", (MAX_CHANNELS, MAX_CHANNELS)),
    ],
    align=True,
)
ATOM = np.dtype([("at", "f4", COORDINATES), ("is_background", "i4")])
STATE = np.dtype([("count", "i4"), ("narrowing", "f4"), ("log_precision", "f4", MAX_CHANNELS)])
LEDGER = np.dtype([("moves", "i8"), *_fields("i8", "tried accepted", len(MOVES))])

MAX_HEIGHT = 10  # times the data's amplitude; it gives a stable curve a mean where no data are
MIN_DEVIATION = 1e-5  # of the amplitude: single precision resolves no quieter noise
MIN_WIDTH = 5e-7  # of the range of x, for the same reason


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
    return model.max_pulses or int(np.clip(len(design.x) // 8, 48, 1024))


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
    edges = {"box": {TIME, WIDTH, LAG}, "exponential": {TIME, LAG}}
    edges["cut-gaussian"] = edges["box"]
    smooth = set(free) - edges.get(model.kernel, set())
    largest = max(len(smooth), detector.channels * (1 + model.trend))
    settings = {
        "noise": NOISES.index(model.noise),
        "capacity": capacity(model, design),
        "symmetric": model.symmetric,
        "trend": model.trend,
        "free": sum(1 << d for d in free),
        "smooth": sum(1 << d for d in smooth),
        "group_limit": min(1 + (MAX_UNKNOWNS - largest) // len(smooth), MAX_GROUP),
        "moves_per_pulse": sampler.moves_per_pulse,
        "joint_share": sampler.joint_share,
        "power": 1,
        "alpha": model.alpha,
        "count_shape": 2,
        "count_rate": 2 / model.expected_pulses,
        "narrowing_centre": 0.4,
        "narrowing_spread": 0.3,
    }
    for name, value in settings.items():
        record[name] = value
    record["min_width"], record["max_width"] = width_limits(model, design)
    record["mark_spread"] = 1.5
    record["mark_spread"][SKEW:SHARES] = 1.7, 0.5, 0.2  # the first makes asymmetry near uniform
    return record


def set_heights(record: Array, low: float, high: float, scale: float) -> None:
    """Bound the Levy measure. `scale` is where a gamma measure starts to fall off."""
    alpha = float(record["alpha"])
    beta = 0 if alpha else 1 / max(scale, low)
    mass = (low**-alpha - high**-alpha) / alpha if alpha else exp1(beta * low) - exp1(beta * high)
    record["beta"], record["min_height"], record["max_height"] = beta, low, high
    record["log_height_mass"] = np.log(mass * (1 + record["symmetric"]))


def pose(
    y: Array, keys: Array, design: Design, model: CurveModel, sampler: CurveSampler
) -> Problems:
    """From (series, channel, point) data that vary, and that the noise model allows."""
    shared, order = shared_record(model, sampler, design), design.order
    posed = [
        _pose_one(series[:, order], design.weight[order], key, shared.copy(), model, sampler)
        for series, key in zip(y, keys, strict=True)
    ]
    return Problems(*map(np.stack, zip(*posed, strict=True)))


def _pose_one(
    y: Array, weight: Array, key: int, record: Array, model: CurveModel, sampler: CurveSampler
) -> tuple[Any, ...]:
    channels, bands = len(y), int(record["bands"])
    seen = np.isfinite(y) & (weight > 0)
    values = np.divide(y, weight if model.counts else 1, out=np.zeros(y.shape), where=seen)
    typical = np.median(weight[weight > 0])
    weights = seen * weight / typical
    base, deviation, amplitude = np.transpose(
        [_first_look(v[s], w[s], model) for v, w, s in zip(values, weights, seen, strict=True)]
    )
    scale = amplitude.sum()
    offset = base * (model.noise == "gaussian")
    values = seen * (values - offset[:, None]) / scale
    level, deviation = (base - offset) / scale, np.maximum(deviation / scale, MIN_DEVIATION)
    if model.counts:
        weights *= typical * scale

    efficiency = record["response"].sum() / bands
    noise = np.linalg.norm(deviation) / efficiency
    low = model.min_height / scale if model.min_height else max(noise / 2, 1e-4 / efficiency)
    falloff = model.height_scale / scale if model.height_scale else 0.5 / efficiency
    set_heights(record, low, MAX_HEIGHT * max(1 / efficiency, low), falloff)

    record["key"] = key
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
    return record, values, weights, offset, scale, noise * scale


def _first_look(values: Array, weights: Array, model: CurveModel) -> tuple[float, float, float]:
    """One channel's background, its noise at a typical weight, and its amplitude."""
    if len(values) < 2:
        return values.sum(), 0, 0
    steps = np.abs(np.diff(values)) / np.sqrt(1 / weights[1:] + 1 / weights[:-1])
    # Most steps of sparse counts are zero.
    deviation = 1.4826 * np.median(steps) or np.linalg.norm(steps) / np.sqrt(len(steps))
    base = np.quantile(values, 0.5 if model.symmetric else 0.3)
    return base, deviation, np.abs(values - base).max()
