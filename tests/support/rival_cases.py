"""Simulated series for the tests and benchmarks of the rival models."""

import numpy as np
from scipy import special

from gpumix import rivals
from gpumix.calibration.calibrate import calibrate
from gpumix.calibration.pixels import Pixels
from gpumix.rivals import goodness
from gpumix.sampling.tabulate import tabulate
from gpumix.settings import Camera
from gpumix.simulation import autoregression

TRUTHS = {
    "gamma": {"shape": 12, "mean": 1},
    "lognormal": {"sigma": 0.3, "median": 1},
    "gamma_gamma": {"alpha": 4, "beta": 1.9, "mean": 1},
    "k": {"alpha": 2, "mean": 1},
    "exponentiated_weibull": {"alpha": 3, "beta": 1.5, "eta": 0.7},
}
MIXTURES = {  # each component's weight, shape and mean
    "three": [(0.05, 8, 0.35), (0.75, 30, 0.95), (0.2, 40, 1.4)],
    "narrow": [(0.7, 1e5, 0.998), (0.3, 4e4, 1.0047)],
    "bimodal": [(0.5, 400, 0.5), (0.5, 400, 1.5)],
    "dropout": [(0.99, 100, 1.01), (0.01, 2, 0.02)],
}


def mixture(*components):
    weight, shape, mean = zip(*components, strict=True)
    return rivals.build("gamma_mixture", weight=weight, shape=shape, mean=mean)


def comb(modes, samples=3636):
    """Samples of narrow modes with deep valleys between them."""
    return mixture(*[(1 / modes, 400, 1.35**i) for i in range(modes)]).draw(samples, seed=0)


DENSITIES = {
    **{name: rivals.build(name, **parameters) for name, parameters in TRUTHS.items()},
    "weak": rivals.build("gamma_gamma", alpha=30, beta=20, mean=1),
    **{name: mixture(*components) for name, components in MIXTURES.items()},
}


def simulate(density, rows, samples=3636, correlation=0.0, seed=0):
    """(row, time) samples, whose normal scores have the given lag-1 correlation."""
    rng = np.random.default_rng(seed)
    truth = DENSITIES[density]
    if not correlation:
        return truth.draw(rows * samples, rng).reshape(rows, samples)
    levels = special.ndtr(autoregression(rng.standard_normal((rows, samples)).T, correlation).T)
    logs = np.linspace(-16, 5, 8000)
    return np.exp(np.interp(levels, truth.cdf(np.exp(logs)), logs))


def prepare(raw, saturation=None):
    series = calibrate(Pixels.bare(raw), Camera(saturation=saturation)).series
    return series, tabulate(series)


def p_values(name, raw, saturation=None, method=None):
    series, table = prepare(raw, saturation)
    model = rivals.lookup(name).fit(series, table, method)
    return goodness.ks_test(model, goodness.tally(series, raw), np.arange(len(raw))).p_value
