"""Models with two or three parameters, fitted by censored maximum likelihood or by moments."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from gpumix.calibration.calibrate import Series
from gpumix.rivals.arrays import namespace, quiet
from gpumix.rivals.model import Model, mean_and_variance, nodes, quantiles
from gpumix.rivals.optimise import maximise
from gpumix.rows import Array
from gpumix.sampling.tabulate import CENSORED_NODES, Table

POOR_FIT = 0.05  # an error in the CDF; only so poor a model has shown a second peak


@dataclass(frozen=True)
class Parametric(Model):
    """The search runs over coordinates in which the likelihood is nearly quadratic.

    The first is the log of a typical value, and is unbounded. The one most likely to reach its
    bounds comes last.
    """

    methods: ClassVar[tuple[str, ...]] = ("likelihood", "moments")
    bounds: ClassVar[tuple[tuple[float, float], ...]]  # of the coordinates after the first
    restarts: ClassVar[tuple[float, ...]] = ()  # more starts for the last, tried after a poor fit

    @classmethod
    @abstractmethod
    def from_coordinates(cls, *coordinates: Array) -> Self: ...

    @abstractmethod
    def coordinates(self) -> tuple[Array, ...]: ...

    @classmethod
    @abstractmethod
    def from_moments(cls, mean: Array, si: Array, third: Array) -> Self:
        """Given the third central moment of x / mean too. It also starts the search."""

    @classmethod
    def _fit(cls, series: Series, table: Table, method: str) -> Self:
        xp = namespace(table.values)
        values, shares = nodes(series, table)
        mean, variance = mean_and_variance(values, shares)
        excess = values / mean[:, None] - 1
        rough = cls.from_moments(mean, variance / mean**2, (shares * excess**3).sum(1))
        if method == "moments":
            return rough

        start, units = xp.stack(rough.coordinates(), 1), rough.coordinate_units()
        best, height = cls._climb(start, units, series, table)
        for restart in cls.restarts:
            poor = cls.from_coordinates(*best.T)._misfit(series) > POOR_FIT
            rows = xp.flatnonzero(poor & (best[:, -1] != restart))
            start = best[rows]
            start[:, -1] = restart
            point, value = cls._climb(start, units[rows], series[rows], table[rows])
            higher = value > height[rows]
            best[rows[higher]], height[rows[higher]] = point[higher], value[higher]
        return cls.from_coordinates(*best.T)

    @classmethod
    def _climb(
        cls, start: Array, units: Array, series: Series, table: Table
    ) -> tuple[Array, Array]:
        """The coordinates of the peak nearest to `start`, and its log-likelihood."""

        def objective(rows: Array, points: Array) -> Array:
            model = cls.from_coordinates(*(points * units[rows]).T)
            return model.log_likelihood(series.low[rows], series.high[rows], table[rows])

        lower, upper = namespace(start).asarray([(-math.inf, math.inf), *cls.bounds]).T
        peak, height = maximise(objective, start / units, lower / units, upper / units)
        return peak * units, height

    def _misfit(self, series: Series) -> Array:
        """The largest error of the CDF at the quartiles."""
        points, levels = quantiles(series, namespace(series.low).asarray([0.25, 0.5, 0.75]))
        return abs(self.cdf(points) - levels).max(1)

    def coordinate_units(self) -> Array:
        """(row, coordinate) moves that change the density about equally."""
        _, si = self.moments()
        xp = namespace(si)
        return xp.stack([xp.sqrt(xp.minimum(si, 1))] + [xp.ones_like(si)] * len(self.bounds), 1)

    @quiet
    def log_likelihood(self, low: Array, high: Array, table: Table) -> Array:
        """Of each row of a table whose censored samples lie under `low` and over `high`."""
        xp = namespace(low)
        counts, logs = table.counts[:, CENSORED_NODES:], table.logs[:, CENSORED_NODES:]
        total = xp.where(counts > 0, counts * (self.log_density(logs) - logs), 0).sum(1)
        for node, limit in enumerate((low, high)):
            rows = xp.flatnonzero(table.counts[:, node])
            if len(rows):
                tail = self[rows].log_tail(xp.log(limit[rows, None]), upper=bool(node))
                total[rows] += table.counts[rows, node] * tail[:, 0]
        return total
