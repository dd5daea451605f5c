"""Mixtures drawn from a fixed prior, and data drawn from them, for testing the samplers."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from gpumix.calibration.calibrate import Series
from gpumix.engines import Schedule
from gpumix.sampling.model import MODEL, Problems, set_wide_share
from gpumix.sampling.spacing import Spacing
from gpumix.sampling.tabulate import NODES, Table


@dataclass(frozen=True)
class World:
    """A prior whose bounds all bite, and a way of observing it. Nothing depends on the data."""

    samples: int = 25
    components: int = 5
    concentration: float = 1.5
    concentration_prior: tuple[float, float] = (0, 0)
    shape_rate: float = 0.15
    shape_tail: float = 2
    shape_proposal: float = 0
    pair_moves: int = 32
    swap_passes: int = 3
    low: float = 1e-300
    high: float = 1e300
    mean_shape: tuple[float, float] = (4, 0.5)
    mean_scale: tuple[float, float] = (3, 0.05)
    wide_share: float = 0.2
    max_shape: float = 25
    min_deviation: float = 0.03
    max_mean: float = 3

    def draw_states(self, rng, count):
        size = count, self.components
        concentration = np.full(size, float(self.concentration))
        if self.concentration_prior[0]:
            d, e = self.concentration_prior
            concentration = rng.gamma(d, 1 / e, size)
        kept = rng.beta(concentration, 1)
        kept[:, -1] = 0
        weight = (1 - kept) * np.c_[np.ones(count), kept[:, :-1].cumprod(1)]

        tries = 10 * weight.size
        part = (rng.random(tries) < self.wide_share).astype(int)
        mean = np.take(self.mean_scale, part) / rng.gamma(np.take(self.mean_shape, part))
        tail = self.shape_tail
        scaled = stats.lomax(tail, scale=tail) if tail else stats.expon()
        shape = scaled.rvs(tries, random_state=rng) / self.shape_rate
        allowed = (shape <= self.max_shape) & (mean / np.sqrt(shape) >= self.min_deviation)
        allowed &= np.maximum(mean, mean / shape) <= self.max_mean
        shape, mean = (values[allowed][: weight.size].reshape(size) for values in (shape, mean))
        return np.stack([weight, shape, mean, concentration], -1)

    def observe(self, rng, states):
        weight, shape, mean, _ = states.transpose(2, 0, 1)
        level = rng.random((len(states), self.samples, 1))
        label = (weight.cumsum(1)[:, None, :-1] < level).sum(2)
        shape, mean = np.take_along_axis(shape, label, 1), np.take_along_axis(mean, label, 1)
        return np.sort(rng.gamma(shape, mean / shape), 1)

    def problems(self, rng, x):
        rows = len(x)
        below, above = (x < self.low).sum(1), (x > self.high).sum(1)
        seen = (x >= self.low) & (x <= self.high)
        padding = ((0, 0), (2, NODES - 2 - self.samples))
        values, logs = np.pad(x * seen, padding), np.pad(np.log(np.where(seen, x, 1)), padding)
        counts = np.pad(seen, padding).astype(np.int32)
        counts[:, 0], counts[:, 1] = below, above

        models = np.zeros(rows, MODEL)
        for name in set(MODEL.names) & set(vars(self)):
            models[name] = getattr(self, name)
        models["concentration_shape"], models["concentration_rate"] = self.concentration_prior
        models["nodes"] = self.samples + 2
        models["key"] = rng.integers(2**63, size=rows)
        set_wide_share(models, self.wide_share)
        unused = np.zeros(rows)
        table = Table(values, logs, counts, models["nodes"], unused, unused)
        series = Series(x, models["samples"], below, above, *[unused] * 6)
        return Problems(models, table, series, Spacing(*[unused] * 3))

    def statistics(self, states, x):
        weight, shape, mean, concentration = states.transpose(2, 0, 1)
        heaviest = np.arange(len(states)), weight.argmax(1)
        found = {
            "first weight": weight[:, 0],
            "second weight": weight[:, 1],
            "last weight": weight[:, -1] ** 0.2,
            "evenness": (weight**2).sum(1),
            "log shape": np.log(shape).mean(1),
            "log mean": np.log(mean).mean(1),
            "weighted log shape": (weight * np.log(shape)).sum(1),
            "weighted log mean": (weight * np.log(mean)).sum(1),
            "spread of means": np.log(mean).std(1),
            "heaviest shape": np.log(shape[heaviest]),
        }
        if self.concentration_prior[0]:
            found["concentration"] = np.log(concentration[:, :-1]).mean(1)
        if self.samples:
            parts, at = stats.gamma(shape[:, None], scale=(mean / shape)[:, None]), x[..., None]
            logs = np.select(
                [at < self.low, at > self.high],
                [parts.logcdf(self.low), parts.logsf(self.high)],
                parts.logpdf(at),
            )
            found["log likelihood"] = logsumexp(logs, 2, b=weight[:, None]).sum(1)
        return found


def joint_test(engine, world, replicates, iterations, seed=0):
    """The z score of each statistic's change, and the run.

    A mixture is a draw from the posterior of the data that it generated. Started there, a right
    sampler leaves the joint distribution of the two as it was, however slowly it mixes.
    """
    rng = np.random.default_rng(seed)
    before = world.draw_states(rng, replicates)
    x = world.observe(rng, before)
    run = engine.advance(world.problems(rng, x), before[:, None], Schedule(0, iterations - 1, 1))
    assert (run.states[:, 0, :, :3] != before[..., :3]).mean() > 0.9
    old, new = world.statistics(before, x), world.statistics(run.states[:, 0], x)
    return {name: stats.ttest_rel(new[name], old[name]).statistic for name in old}, run
