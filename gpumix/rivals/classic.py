"""The five classic scintillation models."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpumix.rivals.arrays import log_complement, log_sum, namespace, special
from gpumix.rivals.parametric import Parametric
from gpumix.rivals.quadrature import (
    integrate_tail,
    log_gamma_density,
    log_gamma_tail,
    log_product_density,
)
from gpumix.rows import Array

FAINTEST = 1e-9  # the least that a second gamma factor contributes; beyond it lies one gamma


@dataclass(frozen=True)
class Gamma(Parametric):
    shape: Array
    mean: Array

    bounds = ((-7.0, 40.0),)

    @classmethod
    def from_coordinates(cls, *coordinates: Array) -> Self:
        mean, shape = map(namespace(coordinates[0]).exp, coordinates)
        return cls(shape, mean)

    def coordinates(self) -> tuple[Array, ...]:
        return tuple(map(namespace(self.mean).log, (self.mean, self.shape)))

    @classmethod
    def from_moments(cls, mean: Array, si: Array, third: Array) -> Self:
        return cls(1 / si, mean)

    def log_density(self, t: Array) -> Array:
        return log_gamma_density(_relative(t, self.mean), self.shape[:, None])

    def log_tail(self, t: Array, upper: bool) -> Array:
        return log_gamma_tail(_relative(t, self.mean), self.shape[:, None], upper)

    def moments(self) -> tuple[Array, Array]:
        return self.mean, 1 / self.shape

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        return self.mean[:, None] * _unit_gammas(rng, self.shape, size)


@dataclass(frozen=True)
class LogNormal(Parametric):
    sigma: Array
    median: Array

    unit = "median"
    bounds = ((-20.0, 5.0),)

    @classmethod
    def from_coordinates(cls, *coordinates: Array) -> Self:
        median, sigma = map(namespace(coordinates[0]).exp, coordinates)
        return cls(sigma, median)

    def coordinates(self) -> tuple[Array, ...]:
        return tuple(map(namespace(self.sigma).log, (self.median, self.sigma)))

    @classmethod
    def from_moments(cls, mean: Array, si: Array, third: Array) -> Self:
        xp = namespace(si)
        return cls(xp.sqrt(xp.log1p(si)), mean / xp.sqrt(1 + si))

    def log_density(self, t: Array) -> Array:
        normaliser = namespace(t).log(np.sqrt(2 * np.pi) * self.sigma[:, None])
        return -((_relative(t, self.median) / self.sigma[:, None]) ** 2) / 2 - normaliser

    def log_tail(self, t: Array, upper: bool) -> Array:
        z = _relative(t, self.median) / self.sigma[:, None]
        return special(t).log_ndtr(-z if upper else z)

    def moments(self) -> tuple[Array, Array]:
        xp = namespace(self.sigma)
        return self.median * xp.exp(self.sigma**2 / 2), xp.expm1(self.sigma**2)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        logs = self.sigma[:, None] * rng.standard_normal((len(self), size))
        return self.median[:, None] * namespace(logs).exp(logs)


@dataclass(frozen=True)
class GammaProduct(Parametric):
    """`mean` times two independent gamma variables of mean 1 and shapes `alpha` and `beta`."""

    def factors(self) -> tuple[Array, Array, Array]:
        """alpha, beta and mean. A model with no beta has beta = 1."""
        alpha, mean = self.parameters["alpha"], self.parameters["mean"]
        return alpha, self.parameters.get("beta", namespace(alpha).ones_like(alpha)), mean

    def log_density(self, t: Array) -> Array:
        alpha, beta, mean = self.factors()
        return log_product_density(_relative(t, mean), alpha[:, None], beta[:, None])

    def log_tail(self, t: Array, upper: bool) -> Array:
        alpha, beta, mean = self.factors()
        shapes = alpha[:, None], beta[:, None]
        return integrate_tail(log_product_density, _relative(t, mean), upper, *shapes)

    def moments(self) -> tuple[Array, Array]:
        alpha, beta, mean = self.factors()
        return mean, 1 / alpha + 1 / beta + 1 / (alpha * beta)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        alpha, beta, mean = self.factors()
        return mean[:, None] * _unit_gammas(rng, alpha, size) * _unit_gammas(rng, beta, size)


@dataclass(frozen=True)
class GammaGamma(GammaProduct):
    """A fit has alpha >= beta.

    The likelihood is flat across alpha = beta and towards infinite alpha, so the search is over
    total = 1/alpha + 1/beta and a balance that runs from 0 (one gamma) to 1 (equal shapes).
    """

    alpha: Array
    beta: Array
    mean: Array

    bounds = ((-40.0, 4.0), (FAINTEST, 1.0))
    restarts = (FAINTEST, 1.0)

    @classmethod
    def from_coordinates(cls, *coordinates: Array) -> Self:
        log_mean, log_total, balance = coordinates
        xp = namespace(balance)
        total, root = xp.exp(log_total), 1 + xp.sqrt(1 - balance)
        return cls(2 * root / (total * balance), 2 / (total * root), xp.exp(log_mean))

    def coordinates(self) -> tuple[Array, ...]:
        xp = namespace(self.mean)
        total = 1 / self.alpha + 1 / self.beta
        balance = xp.minimum(4 / (self.alpha * self.beta * total**2), 1)
        return xp.log(self.mean), xp.log(total), balance

    @classmethod
    def from_moments(cls, mean: Array, si: Array, third: Array) -> Self:
        """The mean and SI are matched always, and the third moment as nearly as it can be."""
        xp = namespace(si)
        product = (third - 2 * si**2) / (2 + 2 * si)  # 1 / (alpha beta)
        product = xp.clip(product, 0, xp.expm1(xp.log1p(si) / 2) ** 2)
        balance = xp.clip(4 * product / (si - product) ** 2, FAINTEST, 1)
        return cls.from_coordinates(xp.log(mean), xp.log(si - product), balance)


@dataclass(frozen=True)
class K(GammaProduct):
    """Its SI is over 1, so on calmer data it tends to an exponential, with a huge alpha."""

    alpha: Array
    mean: Array

    bounds = ((FAINTEST, 4.0),)
    restarts = (1.5,)

    @classmethod
    def from_coordinates(cls, *coordinates: Array) -> Self:
        log_mean, excess = coordinates
        xp = namespace(excess)
        return cls(1 / xp.expm1(excess), xp.exp(log_mean))

    def coordinates(self) -> tuple[Array, ...]:
        xp = namespace(self.mean)
        return xp.log(self.mean), xp.log1p(1 / self.alpha)

    @classmethod
    def from_moments(cls, mean: Array, si: Array, third: Array) -> Self:
        return cls(1 / namespace(si).maximum((si - 1) / 2, FAINTEST), mean)


@dataclass(frozen=True)
class ExponentiatedWeibull(Parametric):
    """P(I < x) = (1 - exp(-(x / eta)^beta))^alpha.

    The three parameters trade off along a curved ridge, so the search holds the median and the
    spread of log x still while alpha moves.
    """

    alpha: Array
    beta: Array
    eta: Array

    methods = ("likelihood",)
    unit = "eta"
    bounds = ((-20.0, 5.0), (-2.7, 4.5))
    restarts = (-2.0,)

    @classmethod
    def from_coordinates(cls, *coordinates: Array) -> Self:
        log_median, log_spread, form = coordinates
        xp = namespace(form)
        alpha = xp.exp(xp.sinh(form))
        middle, spread = cls._middle_and_spread(alpha)
        beta = spread / xp.exp(log_spread)
        return cls(alpha, beta, xp.exp(log_median - middle / beta))

    def coordinates(self) -> tuple[Array, ...]:
        xp = namespace(self.eta)
        middle, spread = self._middle_and_spread(self.alpha)
        log_median = xp.log(self.eta) + middle / self.beta
        return log_median, xp.log(spread / self.beta), xp.arcsinh(xp.log(self.alpha))

    @classmethod
    def from_moments(cls, mean: Array, si: Array, third: Array) -> Self:
        """Only a start: a member near the log-normal with these moments."""
        xp = namespace(si)
        log_median, log_sigma = LogNormal.from_moments(mean, si, third).coordinates()
        return cls.from_coordinates(log_median, log_sigma, xp.ones_like(si))

    def log_density(self, t: Array) -> Array:
        xp = namespace(t)
        power = self.beta[:, None] * _relative(t, self.eta)
        below = _log_weibull_cdf(power)
        constant = xp.log(self.alpha * self.beta)[:, None]
        return constant + (power - below) - xp.exp(power) + self.alpha[:, None] * below

    def log_tail(self, t: Array, upper: bool) -> Array:
        xp = namespace(t)
        power = self.beta[:, None] * _relative(t, self.eta)
        below = self.alpha[:, None] * _log_weibull_cdf(power)
        if not upper:
            return below
        far = xp.log(self.alpha)[:, None] - xp.exp(power)
        return xp.where(power > 6, far, log_complement(below))

    def moments(self) -> tuple[Array, Array]:
        """By trapezoids over the quantiles, at levels whose log-odds are 3 sinh(v)."""
        xp = namespace(self.eta)
        v = xp.linspace(-3.5, 6, 240)
        log_level = -xp.logaddexp(0, -3 * xp.sinh(v))
        weights = 2 * log_level - 3 * xp.sinh(v) + xp.log(xp.cosh(v))
        weights -= log_sum(weights)
        logs = self._power_at(log_level, self.alpha) / self.beta[:, None]
        first, second = log_sum(weights + logs), log_sum(weights + 2 * logs)
        return xp.exp(xp.log(self.eta) + first), xp.expm1(second - 2 * first)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        power = self._power_at(-rng.standard_exponential((len(self), size)), self.alpha)
        return self.eta[:, None] * namespace(power).exp(power / self.beta[:, None])

    @staticmethod
    def _power_at(log_level: Array, alpha: Array) -> Array:
        """The quantiles of beta log(x / eta)."""
        xp = namespace(alpha)
        below = log_level / alpha[:, None]
        return xp.where(below < -40, below, xp.log(-log_complement(below)))

    @classmethod
    def _middle_and_spread(cls, alpha: Array) -> tuple[Array, Array]:
        xp = namespace(alpha)
        low, middle, high = cls._power_at(xp.log(xp.asarray([0.16, 0.5, 0.84])), alpha).T
        return middle, (high - low) / 2


def _relative(t: Array, typical: Array) -> Array:
    return t - namespace(t).log(typical)[:, None]


def _unit_gammas(rng: np.random.Generator, shape: Array, size: int) -> Array:
    return rng.standard_gamma(shape[:, None], (len(shape), size)) / shape[:, None]


def _log_weibull_cdf(power: Array) -> Array:
    xp = namespace(power)
    return xp.where(power < -40, power, log_complement(-xp.exp(power)))
