"""Coordinates for gamma sources, chosen so that their prior hardly depends on the shape.

Gamma(a) is Gamma(b) times U^(1/a), where b = a + 1. The `gate` is the logit of 1 - U, so a tiny
shape only means that few gates are open. The first factor is b exp(t - t^2/6 + t^3/36), where
t = body / sqrt(b) - 1 / (3 b), which makes the `body` very nearly standard normal. Any skew left
in it would tell the shape, and thousands of sources would then hold the shape where it is.
"""

import numpy as np

from gpumix.rows import Array

GATE_SD = np.pi / np.sqrt(3)  # of the logistic distribution


def coordinates(log_gammas: Array, shape: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A body and a gate, drawn given the logs of the Gamma(shape) variates that they stand for."""
    log_boosted = np.logaddexp(log_gammas, np.log(rng.exponential(size=log_gammas.shape)))
    log_gate = shape * (log_boosted - log_gammas)
    cubic = 18 * (log_boosted - np.log1p(shape)) - 28
    t = 2 + 2 * np.sqrt(8) * np.sinh(np.arcsinh(cubic / 8**1.5) / 3)
    body = (t + 1 / (3 * (shape + 1))) * np.sqrt(shape + 1)
    return body, np.log(np.expm1(log_gate.clip(1e-12, 30)))
