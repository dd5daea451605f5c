"""Ten intensity densities with known truth."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import special, stats

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.rival_cases import MIXTURES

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
    **{name: mixture(*components) for name, components in MIXTURES.items()},
}
