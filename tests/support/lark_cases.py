"""Simulated curves with known truth."""

import numpy as np

TIMES = np.arange(1, 1025) / 1024
PLACES = np.array([0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81])
KERNELS = {"blocks": "box", "bumps": "laplace", "heavisine": "cut-gaussian", "doppler": "gaussian"}


def donoho_johnstone(name):
    """One of their four test functions at TIMES, scaled to a standard deviation of 7."""
    t, since = TIMES, TIMES[:, None] - PLACES
    jumps = [4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2]
    heights = [4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2]
    widths = np.array([5, 5, 6, 10, 10, 30, 10, 10, 5, 8, 5]) / 1000
    curve = {
        "blocks": (since > 0) @ jumps,
        "bumps": (1 + np.abs(since) / widths) ** -4 @ heights,
        "heavisine": 4 * np.sin(4 * np.pi * t) - np.sign(t - 0.3) - np.sign(0.72 - t),
        "doppler": np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05)),
    }[name]
    return 7 * curve / curve.std()


def norris(x, peak, rise, decay):
    """The textbook form, scaled to a height of 1."""
    since = np.maximum(x - peak + np.sqrt(rise * decay), 1e-9)
    return np.exp(2 * np.sqrt(rise / decay) - rise / since - since / decay)


def bursts(rng, series, pulses=3, points=256):
    """Times from 0 to 64, and (time, series) rates: a background of 50, and separated pulses that
    are 5 to 20 times as tall as its Poisson noise."""
    x, size = np.linspace(0, 64, points), (series, pulses)
    peaks = 12 + 18 * np.arange(pulses) + rng.uniform(-2, 2, size)
    shapes = norris(x[:, None, None], peaks, rng.uniform(0.5, 3, size), rng.uniform(0.7, 2, size))
    return x, 50 + (shapes * np.sqrt(50) * rng.uniform(5, 20, size)).sum(2)


def observe(rng, mean, noise):
    if noise == "gaussian":
        return rng.normal(mean, np.sqrt(50))
    if noise == "gamma":
        return rng.gamma(50, mean / 50)
    return rng.poisson(rng.gamma(200, mean / 200) if noise == "negative-binomial" else mean)
