"""Gamma sources of mean 1, written so that their coordinates hardly depend on their shape.

Gamma(a) is Gamma(a + 1) times U^(1/a). The `body` coordinate is the standardised log of the
first factor, and the `gate` is the logit of 1 - U. A tiny shape only means that few gates are
open, so the sampler can change the shape and leave the coordinates where they are.
"""

import numpy as np
from scipy.special import digamma, gammaln

from gpumix.rows import Array

GATE_SD = np.pi / np.sqrt(3)  # of the logistic distribution; the body's is about 1
MIN_LOG = -40  # smaller numbers would only turn subnormal, which is slow


def coordinates(log_gammas: Array, shape: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A body and a gate, drawn given the logs of the Gamma(shape) variates that they stand for."""
    log_boosted = np.logaddexp(log_gammas, np.log(rng.exponential(size=log_gammas.shape)))
    log_gate = shape * (log_boosted - log_gammas)
    body = (log_boosted - np.log1p(shape)) * np.sqrt(shape + 1)
    return body, np.log(np.expm1(log_gate.clip(1e-12, 30)))


class Sources:
    """From (batch, source) coordinates and a (batch, 1) shape."""

    def __init__(self, body: Array, gate: Array, shape: Array) -> None:
        shape = shape.astype(body.dtype)
        self._shape, self._boosted = shape, shape + 1
        self._log_body = body / np.sqrt(self._boosted)
        self._excess = np.exp(self._log_body) - 1
        self._gate, self._odds = gate, np.exp(gate)
        self._log_gate = np.log1p(self._odds)
        logs = self._log_body - self._log_gate / shape + np.log1p(1 / shape)
        self.values: Array = np.exp(np.maximum(logs, MIN_LOG, out=logs), out=logs)

    def log_prior(self) -> Array:
        boosted = self._boosted[:, 0]
        constant = (boosted - 0.5) * np.log(boosted) - boosted - gammaln(boosted)
        bodies = boosted * (self._log_body - self._excess).sum(1)
        return self.values.shape[1] * constant + bodies + (self._gate - 2 * self._log_gate).sum(1)

    def gradients(self, by_values: Array) -> tuple[Array, Array, Array]:
        """Of the log prior plus a function of the values: by body, by gate and by log shape."""
        by_logs, root = by_values * self.values, np.sqrt(self._boosted)
        by_body = by_logs / root - root * self._excess
        by_gate = 1 - (2 + by_logs / self._shape) * self._odds / (1 + self._odds)

        shape = self._shape[:, 0].astype(float)
        boosted = shape + 1
        constant = np.log(boosted) - 0.5 / boosted - digamma(boosted)
        by_boosted = (
            self.values.shape[1] * constant
            + (self._log_body - self._excess).sum(1)
            - np.vecdot(by_body, self._log_body) / (2 * root[:, 0])
        )
        through_gates = np.vecdot(by_logs, self._log_gate) / shape - by_logs.sum(1) / boosted
        return by_body, by_gate, shape * by_boosted + through_gates
