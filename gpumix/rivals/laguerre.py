"""A gamma density times a series of Laguerre polynomials that matches the data's moments."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpumix import checks
from gpumix.calibration.calibrate import Series
from gpumix.rivals.arrays import namespace, quiet
from gpumix.rivals.classic import Gamma
from gpumix.rivals.model import Model, mean_and_variance, nodes
from gpumix.rows import Array
from gpumix.sampling.tabulate import Table

FIRST_DEGREE = 3  # the gamma already matches the moments below it


@dataclass(frozen=True)
class GammaLaguerre(Model):
    """`pdf`, `cdf` and `sf` can be negative, and their logs are -inf there."""

    shape: Array
    mean: Array
    coefficients: Array  # (row, degree - 3), of the orthonormal polynomials

    methods = ("moments",)
    listed_parameters = ("coefficients",)
    scored = False

    @classmethod
    def _fit(cls, series: Series, table: Table, method: str, degree: int = 5) -> Self:
        checks.whole("degree", degree, FIRST_DEGREE, 12)
        values, shares = nodes(series, table)
        mean, variance = mean_and_variance(values, shares)
        shape = mean**2 / variance
        terms = _polynomials(values / mean[:, None] * shape[:, None], shape[:, None], degree)
        coefficients = [(shares * term).sum(1) for term in terms[FIRST_DEGREE:]]
        return cls(shape, mean, namespace(mean).stack(coefficients, 1))

    @quiet
    def pdf(self, x: Array) -> Array:
        return self._with_limits(x, self._density(self._logs(x)) / x, 0, 0)

    @quiet
    def cdf(self, x: Array) -> Array:
        return self._with_limits(x, self._tail(self._logs(x), upper=False), 0, 1)

    @quiet
    def sf(self, x: Array) -> Array:
        return self._with_limits(x, self._tail(self._logs(x), upper=True), 1, 0)

    def log_density(self, t: Array) -> Array:
        return namespace(t).log(self._density(t).clip(0, None))

    def log_tail(self, t: Array, upper: bool) -> Array:
        return namespace(t).log(self._tail(t, upper).clip(0, None))

    def moments(self) -> tuple[Array, Array]:
        return self._gamma.moments()

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        raise ValueError("a gamma-Laguerre series can be negative, so it has no random draws")

    @property
    def _gamma(self) -> Gamma:
        return Gamma(self.shape, self.mean)

    def _density(self, t: Array) -> Array:
        return namespace(t).exp(self._gamma.log_density(t)) + self._correction(t, integrated=False)

    def _tail(self, t: Array, upper: bool) -> Array:
        shift = self._correction(t, integrated=True)
        return namespace(t).exp(self._gamma.log_tail(t, upper)) + (-shift if upper else shift)

    def _correction(self, t: Array, integrated: bool) -> Array:
        """Integrating a term lowers its degree by one and raises its shape by one."""
        xp = namespace(t)
        shape, last = self.shape[:, None], FIRST_DEGREE + self.coefficients.shape[1] - 1
        terms = _polynomials(xp.exp(t) / self.mean[:, None] * shape, shape + integrated, last)
        if integrated:
            terms = [terms[0], *(term / xp.sqrt(n * shape) for n, term in enumerate(terms[:-1], 1))]
        pairs = zip(self.coefficients.T, terms[FIRST_DEGREE:], strict=True)
        total = sum(coefficient[:, None] * term for coefficient, term in pairs)
        density = xp.exp(self._gamma.log_density(t))
        return xp.where(density == 0, 0, density * total)


def _polynomials(y: Array, shape: Array, degree: int) -> list[Array]:
    """Those up to `degree` that are orthonormal under a gamma of this shape and scale 1."""
    xp = namespace(y)
    terms = [xp.zeros_like(y), xp.ones_like(y)]
    for n in range(degree):
        raised = (2 * n + shape - y) * terms[-1] - xp.sqrt(n * (n + shape - 1)) * terms[-2]
        terms.append(raised / xp.sqrt((n + 1) * (n + shape)))
    return terms[1:]
