"""Small seeded inputs."""

import numpy as np
from scipy import special

import gpumix
from gpumix.simulation import autoregression

# For tests of everything but the quality of the posterior.
BRIEF = gpumix.Sampler(warmup=10, draws=10, extensions=0, pair_moves=16)


def gammas(shape, size, seed=0):
    """Of unit mean, so that the SI is 1 / shape."""
    return np.random.default_rng(seed).gamma(shape, 1 / shape, size)


def correlated_gammas(shape, rho, size, seed=0):
    scores = autoregression(np.random.default_rng(seed).normal(size=size), rho)
    return special.gammaincinv(shape, special.ndtr(scores)) / shape


def filmed(light, seed=0, offset=64, noise=2):
    """Through a 12-bit camera."""
    counts = light + np.random.default_rng(seed).normal(offset, noise, light.shape)
    return np.clip(np.rint(counts), 0, 4095).astype(np.uint16)


def flags(fit):
    return gpumix.Status(int(fit.maps["status"]))
