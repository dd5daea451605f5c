"""One series' draws in the data's units, and the curves and observations that they imply."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, softmax

from gpumix.engines import Engine
from gpumix.engines.base import Per
from gpumix.lark.curve.chains import KERNELS, Kept, send
from gpumix.lark.curve.design import Design, typical_weight
from gpumix.lark.curve.model import Problems, free_coordinates, shapes_record
from gpumix.lark.curve.records import (
    HEIGHT,
    LAG,
    LEVELS,
    SHARES,
    SKEW,
    TAIL,
    TIME,
    WIDTH,
)
from gpumix.lark.curve.settings import CurveModel
from gpumix.rows import Array

BLOCK_VALUES = 2**22  # of the draws' curves, held at once


@dataclass(frozen=True)
class Draws:
    """Each of `values` has a row for each draw. Those of pulses are padded with NaN."""

    model: CurveModel
    design: Design
    values: dict[str, Array]

    @classmethod
    def from_chains(cls, kept: Kept, problem: Problems, model: CurveModel, design: Design) -> Self:
        states, channels = kept.states.ravel(), design.detector.channels
        longest = states["count"].max()
        pulses = kept.pulses.reshape(len(states), *kept.pulses.shape[-2:])[:, :longest].astype(
            float
        )
        pulses[np.arange(longest) >= states["count"][:, None]] = np.nan
        levels = kept.backgrounds["at"].reshape(len(states), -1)[:, LEVELS : LEVELS + 2 * channels]
        ends = levels.reshape(-1, 2, channels)[:, [0, int(model.trend)]].astype(float)
        values = {
            "height": pulses[..., HEIGHT] * problem.scale,
            "time": pulses[..., TIME] * design.extent + design.middle,
            "width": pulses[..., WIDTH] * design.extent,
            "baseline": ends * problem.scale + problem.offset,
        }
        free = free_coordinates(model.kernel, design.detector.bands)
        if SKEW in free:
            values["asymmetry"] = expit(pulses[..., SKEW])
        if TAIL in free:
            values["tail"] = np.tanh(pulses[..., TAIL])
        if LAG in free:
            values["lag"] = pulses[..., LAG] * values["width"]
            values["share"] = softmax(np.insert(pulses[..., SHARES:], 0, 0, -1), -1)
            values["narrowing"] = states["narrowing"].astype(float)

        noise = np.exp(states["log_precision"][:, :channels].astype(float))
        if not model.counts:  # the kernels' weights are relative to a typical one
            noise /= typical_weight(design.weight)
        if model.noise != "poisson":
            values["noise"] = problem.scale / np.sqrt(noise) if model.noise == "gaussian" else noise
        return cls(model, design, values)

    def __len__(self) -> int:
        return len(self.values["baseline"])

    def __getitem__(self, rows: Array | slice) -> Self:
        picked = {name: values[rows] for name, values in self.values.items()}
        return type(self)(self.model, self.design, picked)

    def counted(self, height: float) -> Array:
        """(draw, pulse): which pulses are that tall, up or down, and peak within the data."""
        time, x = self.values["time"], self.design.x
        return (np.abs(self.values["height"]) >= height) & (time >= x.min()) & (time <= x.max())

    def curves(self, engine: Engine, x: Array, bin_width: Array) -> Iterator[tuple[Array, Array]]:
        """Blocks of indices into x, each with the curves there as (draw, channel, point)."""
        detector, design = self.design.detector, self.design
        heights = np.abs(self.values["height"])
        scale = np.nanmax(heights, initial=1e-300)
        pulses = self._coordinates(scale)
        narrowing = self.values.get("narrowing", np.zeros(len(self))).astype(np.float32)
        counts = np.isfinite(heights).sum(1, np.int32)
        inputs = [engine.to_device(array) for array in (counts, narrowing, pulses)]
        record = shapes_record(self.model.kernel, detector, bin_width / design.extent)
        left, right = np.moveaxis(self.values["baseline"], 1, 0)[..., None]

        order, size = np.argsort(x), max(BLOCK_VALUES // (len(self) * detector.channels), 32)
        for block in np.split(order, range(size, len(x), size)):
            axis = design.axis(x[block], bin_width[block])
            times = axis.times
            sums = engine.empty((len(self), detector.channels, len(times)), np.float32)
            engine.launch(
                "sum_pulses", len(self), send(engine, record), *map(engine.to_device, axis),
                len(times), *inputs, *pulses.shape[1:], sums,
                sizes=KERNELS, per=Per.TEAM,
            )  # fmt: skip
            curves = np.multiply(engine.to_host(sums)[..., : len(block)], scale, dtype=float)
            curves += left
            if self.model.trend:
                curves += (right - left) * (times[: len(block)] + 0.5).clip(0, 1)
            yield block, curves

    def _coordinates(self, scale: float) -> Array:
        values, design = self.values, self.design
        stored = free_coordinates(self.model.kernel, design.detector.bands)[-1] + 1
        pulses = np.zeros((*values["height"].shape, stored), np.float32)
        pulses[..., HEIGHT] = values["height"] / scale
        pulses[..., TIME] = (values["time"] - design.middle) / design.extent
        pulses[..., WIDTH] = values["width"] / design.extent
        if "asymmetry" in values:
            pulses[..., SKEW] = logit(values["asymmetry"])
        if "tail" in values:
            pulses[..., TAIL] = np.arctanh(values["tail"])
        if "lag" in values:
            pulses[..., LAG] = values["lag"] / values["width"]
            pulses[..., SHARES:] = np.log(values["share"][..., 1:] / values["share"][..., :1])
        return pulses

    def observe(self, rng: np.random.Generator, curves: Array, weight: Array) -> Array:
        """One fresh observation around each value of (draw, channel, point) curves."""
        if self.model.noise == "poisson":
            return rng.poisson(curves * weight)
        noise = self.values["noise"][..., None]
        if self.model.noise == "gaussian":
            return rng.normal(curves, noise / np.sqrt(weight))
        if self.model.noise == "gamma":
            return rng.gamma(noise * weight, curves / (noise * weight))
        return rng.poisson(rng.gamma(noise, curves * weight / noise))


def limits(values: Array, level: float) -> tuple[Array, Array]:
    """The central interval along the first axis."""
    ordered = np.sort(np.moveaxis(values, 0, -1).copy())  # several times quicker than np.quantile
    rank = np.clip((1 - level) / 2 * (len(values) + 1) - 1, 0, None)  # unbiased in its coverage
    below, part = int(rank), rank % 1
    above = min(below + 1, len(values) - 1)
    return (
        ordered[..., below] * (1 - part) + ordered[..., above] * part,
        ordered[..., ~below] * (1 - part) + ordered[..., ~above] * part,
    )
