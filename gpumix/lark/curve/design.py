"""Where and how a batch was observed: everything that its series have in common."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from gpumix.lark.curve.records import MAX_CHANNELS
from gpumix.rows import Array

MAX_POINTS = 1_000_000
STRETCH = 32  # rows are padded to a multiple of the widest team


class Axis(NamedTuple):
    times: Array
    bins: Array
    widest: Array  # bin in each point's stretch, which sets how finely a kernel is averaged


@dataclass(frozen=True)
class Detector:
    """Pulses are emitted in energy bands, which `response` (channel, band) mixes into channels."""

    log_energy: Array  # of each band, less their mean
    response: Array

    @classmethod
    def checked(cls, channels: int, energies: Any = None, response: Any = None) -> Self:
        matrix = np.eye(channels) if response is None else numbers("response", response)
        if matrix.ndim != 2 or len(matrix) != channels or not matrix.size:
            raise ValueError(
                f"response must be (channel, band) with {channels} rows, not {matrix.shape}"
            )
        if max(matrix.shape) > MAX_CHANNELS:
            raise ValueError(
                f"at most {MAX_CHANNELS} channels and bands can share pulses, "
                f"not {max(matrix.shape)}"
            )
        if (matrix < 0).any() or not matrix.any(0).all():
            raise ValueError("response must not be negative, and must see every band")
        bands = matrix.shape[1]
        if energies is None:
            logs = np.arange(bands, dtype=float)
        else:
            given = numbers("energies", energies)
            if given.shape != (bands,) or (given <= 0).any():
                raise ValueError(f"energies must be {bands} positive numbers, one for each band")
            logs = np.log(given)
        return cls(logs - logs.mean(), matrix)

    @property
    def channels(self) -> int:
        return self.response.shape[0]

    @property
    def bands(self) -> int:
        return self.response.shape[1]


@dataclass(frozen=True)
class Design:
    """One value for each point, in the user's order."""

    x: Array
    bin_width: Array  # 0 for a point sample
    weight: Array  # the exposure of a count, else the relative precision
    detector: Detector

    @classmethod
    def checked(cls, x: Any, bin_width: Any, weight: Any, detector: Detector) -> Self:
        times = numbers("x", x)
        if times.ndim != 1 or not 2 <= len(times) <= MAX_POINTS:
            raise ValueError(
                f"x must be one row of 2 to {MAX_POINTS:,} numbers, not of shape {times.shape}"
            )
        if times.min() == times.max():
            raise ValueError(f"x must vary, but is always {times[0]:g}")
        bins = per_point("bin_width", bin_width, len(times), 0)
        return cls(times, bins, per_point("weights or exposure", weight, len(times), 1), detector)

    def __getitem__(self, points: Array) -> Self:
        return type(self)(
            self.x[points], self.bin_width[points], self.weight[points], self.detector
        )

    @cached_property
    def middle(self) -> float:
        return float(self.x.min() + self.extent / 2)

    @cached_property
    def extent(self) -> float:
        return float(np.ptp(self.x))

    @cached_property
    def spacing(self) -> float:
        return float(np.median(np.diff(np.unique(self.x))))

    @cached_property
    def order(self) -> Array:
        return np.argsort(self.x, kind="stable")

    def axis(self, x: Array, bin_width: Array) -> Axis:
        """Sorted times and their bins as the kernels take them: the data span -0.5 to 0.5."""
        times = padded((x - self.middle) / self.extent, "edge")
        bins = padded(bin_width / self.extent).astype("f4")
        widest = bins.reshape(-1, STRETCH).max(1).repeat(STRETCH)
        return Axis(times.clip(-1e6, 1e6).astype("f4"), bins, widest)


def typical_weight(weight: Array) -> float:
    return float(np.median(weight[weight > 0]))


def padded(rows: Array, mode: Any = "constant") -> Array:
    return np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, -rows.shape[-1] % STRETCH)], mode)


def numbers(name: str, values: Any) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "iuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, but holds NaN or infinity")
    return array.astype(float)


def per_point(name: str, values: Any, length: int, default: float) -> Array:
    if values is None:
        return np.full(length, float(default))
    array = numbers(name, values)
    if array.shape not in ((), (length,)):
        raise ValueError(f"{name} must be one number or {length:,}, not of shape {array.shape}")
    if (array < 0).any() or not array.any():
        raise ValueError(f"{name} must not be negative, nor all zero")
    return np.broadcast_to(array, length).copy()
