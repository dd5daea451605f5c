"""The gamma mixture with a fixed number of components, and the kernel density estimate."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpumix import checks
from gpumix.calibration.calibrate import MIN_DEVIATION, Series
from gpumix.rivals.arrays import blocks, log_sum, namespace, special
from gpumix.rivals.classic import Gamma, LogNormal
from gpumix.rivals.model import Model, mean_and_variance, nodes, quantiles
from gpumix.rivals.quadrature import log_gamma_density, log_gamma_tail
from gpumix.rows import Array
from gpumix.sampling.tabulate import CENSORED_NODES, Table

MAX_ITERATIONS = 500
TOLERANCE = 1e-3  # nats gained in one EM iteration


@dataclass(frozen=True)
class Mixture(Model):
    """Parameters are (row, component)."""

    weight: Array

    @abstractmethod
    def components(self) -> Model:
        """Every row's components, end to end."""

    def log_density(self, t: Array) -> Array:
        return self._mix(t, lambda parts, points: parts.log_density(points))

    def log_tail(self, t: Array, upper: bool) -> Array:
        tail = self._mix(t, lambda parts, points: parts.log_tail(points, upper))
        return namespace(t).minimum(tail, 0)

    def moments(self) -> tuple[Array, Array]:
        means, si = (part.reshape(self.weight.shape) for part in self.components().moments())
        mean, between = mean_and_variance(means, self.weight)
        return mean, (between + (self.weight * si * means**2).sum(1)) / mean**2

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        rows, count = self.weight.shape
        levels = rng.random((rows, size))
        chosen = count * namespace(levels).arange(rows).repeat(size).reshape(rows, size)
        for edge in self.weight.cumsum(1).T[:-1]:
            chosen += levels >= edge[:, None]
        return self.components()[chosen.ravel()].draw(rng, 1).reshape(rows, size)

    def _mix(self, t: Array, figure: Callable[[Model, Array], Array]) -> Array:
        xp = namespace(t)
        count, mixed = self.weight.shape[1], xp.empty(t.shape)
        for rows in blocks(t, count * t.shape[1]):
            block = self[rows]
            logs = figure(block.components(), t[rows].repeat(count, 0))
            logs = logs.reshape(len(block), count, t.shape[1]) + xp.log(block.weight)[..., None]
            mixed[rows] = log_sum(xp.ascontiguousarray(logs.swapaxes(1, 2)))
        return mixed


@dataclass(frozen=True)
class GammaMixture(Mixture):
    shape: Array
    mean: Array

    listed_parameters = ("weight", "shape", "mean")

    def components(self) -> Model:
        return Gamma(self.shape.ravel(), self.mean.ravel())

    @classmethod
    def _fit(cls, series: Series, table: Table, method: str, components: int = 5) -> Self:
        """Expectation-maximisation, from equal components at evenly spaced quantiles."""
        checks.whole("components", components, 1, 100)
        xp = namespace(table.values)
        values, shares = nodes(series, table)
        mean, _ = quantiles(series, (xp.arange(components) + 0.5) / components)
        shape = components / mean_and_variance(values, shares)[1][:, None] * xp.ones_like(mean)
        model = cls(xp.full(mean.shape, 1 / components), shape, mean)

        limits = xp.stack([series.low, series.high], 1)
        values[:, :CENSORED_NODES] = xp.where(table.counts[:, :CENSORED_NODES] > 0, limits, 1)
        rows, previous = xp.arange(len(mean)), xp.full(len(mean), -xp.inf)
        for _ in range(MAX_ITERATIONS):
            likelihood, weight, mean, log_mean = model[rows]._expect(values[rows], shares[rows])
            narrowest = _resolution(series, table, rows, mean)
            shape = _shape_for(xp.maximum(xp.log(mean) - log_mean, narrowest**2 / 2))
            model.weight[rows], model.shape[rows], model.mean[rows] = weight, shape, mean
            gaining = (likelihood - previous) * series.samples[rows] > TOLERANCE
            rows, previous = rows[gaining], likelihood[gaining]
            if not len(rows):
                break
        return model

    def _expect(self, values: Array, shares: Array) -> tuple[Array, ...]:
        """The mean log-likelihood, and each component's share, mean of x and mean of log x."""
        xp = namespace(values)
        x = values[:, None].repeat(self.weight.shape[1], 1)  # (row, component, node)
        log_x = xp.log(x)
        logs = log_gamma_density(log_x - xp.log(self.mean)[..., None], self.shape[..., None])
        for node in range(CENSORED_NODES):
            rows = xp.flatnonzero(shares[:, node])
            if len(rows):
                beyond = self[rows]._beyond(log_x[rows, :, node], upper=bool(node))
                logs[rows, :, node], x[rows, :, node], log_x[rows, :, node] = beyond
        logs += xp.log(self.weight)[..., None]
        total = log_sum(xp.ascontiguousarray(logs.swapaxes(1, 2)))
        # The floor keeps a component that has lost all its samples defined.
        held = shares[:, None] * xp.exp(xp.maximum(logs - total[:, None], -200))
        weight = held.sum(2)
        means = (held * x).sum(2) / weight, (held * log_x).sum(2) / weight
        return (shares * total).sum(1), weight, *means

    def _beyond(self, log_limit: Array, upper: bool) -> tuple[Array, Array, Array]:
        """Each component's log probability beyond a limit, and its means of x and log x there.

        Weighting a gamma by x^s adds s to its shape, and log x is the derivative at s = 0.
        """
        xp = namespace(log_limit)
        log_scale = xp.log(self.mean / self.shape)

        def tail(shape: Array) -> Array:
            return log_gamma_tail(log_limit - log_scale - xp.log(shape), shape, upper)

        mass, nudge = tail(self.shape), 1e-3 * xp.minimum(self.shape, xp.sqrt(self.shape))
        slope = (tail(self.shape + nudge) - tail(self.shape - nudge)) / (2 * nudge)
        log_x = special(slope).digamma(self.shape) + log_scale + slope
        return mass, self.mean * xp.exp(tail(self.shape + 1) - mass), log_x


@dataclass(frozen=True)
class KernelDensity(Mixture):
    """Normal kernels in log x, one on each node of the table."""

    sigma: Array
    median: Array

    methods = ("silverman",)
    unit = "median"
    listed_parameters = ("weight", "sigma", "median")

    def components(self) -> Model:
        return LogNormal(self.sigma.ravel(), self.median.ravel())

    @classmethod
    def _fit(cls, series: Series, table: Table, method: str) -> Self:
        xp = namespace(table.values)
        values, shares = nodes(series, table)
        deviation = xp.sqrt(mean_and_variance(xp.log(values), shares)[1])
        lower, upper = xp.log(quantiles(series, xp.asarray([0.25, 0.75]))[0]).T
        spread = xp.where(upper > lower, xp.minimum(deviation, (upper - lower) / 1.34), deviation)
        bandwidth = 0.9 * spread * series.samples**-0.2
        sigma = xp.maximum(bandwidth[:, None], _resolution(series, table, slice(None), values))
        # Censored samples' kernels stand clear of the limit, so that their mass is beyond it.
        sigma[:, :CENSORED_NODES] = bandwidth[:, None]
        values[:, :CENSORED_NODES] *= xp.exp(bandwidth[:, None] * xp.asarray([-3, 3]))
        return cls(shares, sigma, values)


def _resolution(series: Series, table: Table, rows: Array | slice, x: Array) -> Array:
    """The least relative width at x: a narrower peak would fit the rounding, or the table."""
    xp = namespace(x)
    rounding = xp.minimum(series.step[rows, None] / x, 1) + series.log_step[rows, None]
    return xp.maximum(MIN_DEVIATION * rounding, table.cell_width[rows, None] / 2)


def _shape_for(gap: Array) -> Array:
    """Solve log(shape) - digamma(shape) = gap, whose left side is nearly 1 / (2 shape)."""
    xp = namespace(gap)
    shape = (3 - gap + xp.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(4):
        reached = xp.log(shape) - special(gap).digamma(shape)
        shape = xp.where(shape < 1e4, shape * reached / gap, shape)  # above, the start is exact
    return shape
