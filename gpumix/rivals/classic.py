"""The five classic scintillation models."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from gpumix.rivals.arrays import log_complement, log_sum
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
        mean, shape = map(np.exp, coordinates)
        return cls(shape, mean)

    def coordinates(self) -> tuple[Array, ...]:
        return tuple(map(np.log, (self.mean, self.shape)))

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
        median, sigma = map(np.exp, coordinates)
        return cls(sigma, median)

    def coordinates(self) -> tuple[Array, ...]:
        return tuple(map(np.log, (self.median, self.sigma)))

    @classmethod
    def from_moments(cls, mean: Array, si: Array, third: Array) -> Self:
        return cls(np.sqrt(np.log1p(si)), mean / np.sqrt(1 + si))

    def log_density(self, t: Array) -> Array:
        normaliser = np.log(np.sqrt(2 * np.pi) * self.sigma[:, None])
        return -((_relative(t, self.median) / self.sigma[:, None]) ** 2) / 2 - normaliser

    def log_tail(self, t: Array, upper: bool) -> Array:
        z = _relative(t, self.median) / self.sigma[:, None]
        return special.log_ndtr(-z if upper else z)

    def moments(self) -> tuple[Array, Array]:
        return self.median * np.exp(self.sigma**2 / 2), np.expm1(self.sigma**2)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        logs = self.sigma[:, None] * rng.standard_normal((len(self), size))
        return self.median[:, None] * np.exp(logs)


@dataclass(frozen=True)
class GammaProduct(Parametric):
    """`mean` times two independent gamma variables of mean 1 and shapes `alpha` and `beta`."""

    def factors(self) -> tuple[Array, Array, Array]:
        """alpha, beta and mean. A model with no beta has beta = 1."""
        alpha, mean = self.parameters["alpha"], self.parameters["mean"]
        return alpha, self.parameters.get("beta", np.ones_like(alpha)), mean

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
        total, root = np.exp(log_total), 1 + np.sqrt(1 - balance)
        return cls(2 * root / (total * balance), 2 / (total * root), np.exp(log_mean))

    def coordinates(self) -> tuple[Array, ...]:
        total = 1 / self.alpha + 1 / self.beta
        balance = np.minimum(4 / (self.alpha * self.beta * total**2), 1)
        return np.log(self.mean), np.log(total), balance

    @classmethod
    def from_moments(cls, mean: Array, si: Array, third: Array) -> Self:
        """The mean and SI are matched always, and the third moment as nearly as it can be."""
        product = (third - 2 * si**2) / (2 + 2 * si)  # 1 / (alpha beta)
        product = np.clip(product, 0, np.expm1(np.log1p(si) / 2) ** 2)
        balance = np.clip(4 * product / (si - product) ** 2, FAINTEST, 1)
        return cls.from_coordinates(np.log(mean), np.log(si - product), balance)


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
        return cls(1 / np.expm1(excess), np.exp(log_mean))

    def coordinates(self) -> tuple[Array, ...]:
        return np.log(self.mean), np.log1p(1 / self.alpha)

    @classmethod
    def from_moments(cls, mean: Array, si: Array, third: Array) -> Self:
        return cls(1 / np.maximum((si - 1) / 2, FAINTEST), mean)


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
        alpha = np.exp(np.sinh(form))
        middle, spread = cls._middle_and_spread(alpha)
        beta = spread / np.exp(log_spread)
        return cls(alpha, beta, np.exp(log_median - middle / beta))

    def coordinates(self) -> tuple[Array, ...]:
        middle, spread = self._middle_and_spread(self.alpha)
        log_median = np.log(self.eta) + middle / self.beta
        return log_median, np.log(spread / self.beta), np.arcsinh(np.log(self.alpha))

    @classmethod
    def from_moments(cls, mean: Array, si: Array, third: Array) -> Self:
        """Only a start: a member near the log-normal with these moments."""
        log_median, log_sigma = LogNormal.from_moments(mean, si, third).coordinates()
        return cls.from_coordinates(log_median, log_sigma, np.ones_like(si))

    def log_density(self, t: Array) -> Array:
        power = self.beta[:, None] * _relative(t, self.eta)
        below = _log_weibull_cdf(power)
        constant = np.log(self.alpha * self.beta)[:, None]
        return constant + (power - below) - np.exp(power) + self.alpha[:, None] * below

    def log_tail(self, t: Array, upper: bool) -> Array:
        power = self.beta[:, None] * _relative(t, self.eta)
        below = self.alpha[:, None] * _log_weibull_cdf(power)
        if not upper:
            return below
        far = np.log(self.alpha)[:, None] - np.exp(power)
        return np.where(power > 6, far, log_complement(below))

    def moments(self) -> tuple[Array, Array]:
        """By trapezoids over the quantiles, at levels whose log-odds are 3 sinh(v)."""
        v = np.linspace(-3.5, 6, 240)
        log_level = -np.logaddexp(0, -3 * np.sinh(v))
        weights = 2 * log_level - 3 * np.sinh(v) + np.log(np.cosh(v))
        weights -= log_sum(weights)
        logs = self._power_at(log_level, self.alpha) / self.beta[:, None]
        first, second = log_sum(weights + logs), log_sum(weights + 2 * logs)
        return np.exp(np.log(self.eta) + first), np.expm1(second - 2 * first)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        power = self._power_at(-rng.standard_exponential((len(self), size)), self.alpha)
        return self.eta[:, None] * np.exp(power / self.beta[:, None])

    @staticmethod
    def _power_at(log_level: Array, alpha: Array) -> Array:
        """The quantiles of beta log(x / eta)."""
        below = log_level / alpha[:, None]
        return np.where(below < -40, below, np.log(-log_complement(below)))

    @classmethod
    def _middle_and_spread(cls, alpha: Array) -> tuple[Array, Array]:
        low, middle, high = cls._power_at(np.log([0.16, 0.5, 0.84]), alpha).T
        return middle, (high - low) / 2


def _relative(t: Array, typical: Array) -> Array:
    return t - np.log(typical)[:, None]


def _unit_gammas(rng: np.random.Generator, shape: Array, size: int) -> Array:
    return rng.standard_gamma(shape[:, None], (len(shape), size)) / shape[:, None]


def _log_weibull_cdf(power: Array) -> Array:
    return np.where(power < -40, power, log_complement(-np.exp(power)))
