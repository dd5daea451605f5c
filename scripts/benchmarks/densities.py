"""Ten intensity densities with known truth."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

SAMPLES = 3636


@dataclass(frozen=True)
class Density:
    draw: Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]
    pdf: Callable[[np.ndarray], np.ndarray]


def from_scipy(frozen: stats.rv_continuous) -> Density:
    return Density(lambda rng, size: frozen.rvs(size, random_state=rng), frozen.pdf)


def gamma_gamma(a: float, b: float) -> Density:
    def pdf(x: np.ndarray) -> np.ndarray:
        z = 2 * np.sqrt(a * b * x)
        log_factor = (a + b) * np.log(z / 2) - z - special.gammaln(a) - special.gammaln(b)
        return 2 * np.exp(log_factor) * special.kve(a - b, z) / x

    return Density(lambda rng, size: rng.gamma(a, 1 / a, size) * rng.gamma(b, 1 / b, size), pdf)


def mixture(*components: tuple[float, float, float]) -> Density:
    weight, shape, mean = np.transpose(components)

    def draw(rng: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        label = rng.choice(len(weight), size, p=weight)
        return rng.gamma(shape[label], (mean / shape)[label])

    return Density(draw, lambda x: stats.gamma.pdf(x[:, None], shape, scale=mean / shape) @ weight)


DENSITIES = {
    "weak": gamma_gamma(20, 30),
    "strong": gamma_gamma(4, 1.9),
    "K": gamma_gamma(2, 1),
    "lognormal": from_scipy(stats.lognorm(0.3)),
    "gamma": mixture((1, 12, 1)),
    "Weibull": from_scipy(stats.exponweib(3, 1.5)),
    "three": mixture((0.05, 8, 0.35), (0.75, 30, 0.95), (0.2, 40, 1.4)),
    "narrow": mixture((0.7, 1e5, 0.998), (0.3, 4e4, 1.0047)),
    "bimodal": mixture((0.5, 400, 0.5), (0.5, 400, 1.5)),
    "dropout": mixture((0.99, 100, 1.01), (0.01, 2, 0.02)),
}
