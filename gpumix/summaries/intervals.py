"""90% intervals from posterior draws, widened for what the model does not know.

The model takes frames to be independent. Estimates use all of them; widths follow `n_eff`.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from gpumix.rows import Array

TAIL = 0.05
ERRORS = 1.645  # standard errors that leave such a tail
FEW_INDEPENDENT = 8
FEW_DRAWS = 100  # under this, a t interval does better than the draws' own quantiles
MAX_OVERREACH = 0.5  # of such an interval beyond the draws, in logs or logits


class Interval(NamedTuple):
    value: Array  # the median, since a few draws can have enormous moments
    low: Array
    high: Array

    def through(self, function: np.ufunc) -> "Interval":
        return Interval(*(function(part) for part in self))

    def widened(self, factor: Array, error: Array | float = 0.0) -> "Interval":
        """With the variance multiplied by `factor`, and an independent standard error added."""
        below, above = (
            np.hypot(side * np.sqrt(factor), ERRORS * error)
            for side in (self.value - self.low, self.high - self.value)
        )
        return Interval(self.value, self.value - below, self.value + above)

    def reaching(self, low: Array, high: Array) -> "Interval":
        """Stretched to those limits, where it does not hold them."""
        return Interval(self.value, np.minimum(self.low, low), np.maximum(self.high, high))

    def spanning(self, error: Array) -> "Interval":
        """At least as wide as a standard error implies."""
        return self.reaching(self.value - ERRORS * error, self.value + ERRORS * error)

    def named(self, name: str) -> dict[str, Array]:
        return dict(zip((name, f"{name}_low", f"{name}_high"), self, strict=True))


def redundancy(samples: Array, n_eff: Array) -> Array:
    """The factor by which correlation multiplies a variance: about samples / n_eff.

    A small n_eff is itself overestimated and uncertain, which widens an interval as Student's t
    does with a few degrees of freedom.
    """
    return 1 + (samples / n_eff - 1) * (1 + FEW_INDEPENDENT / np.maximum(n_eff, 3)) ** 2


def quantiles(draws: Array) -> Interval:
    """Of (..., chain, draw)."""
    ordered = np.sort(draws.reshape(*draws.shape[:-2], -1))
    last = ordered.shape[-1] - 1
    return Interval(*(ordered[..., round(level * last)] for level in (0.5, TAIL, 1 - TAIL)))


def interval(draws: Array) -> Interval:
    """Of (..., chain, draw), on a scale where the draws are roughly normal."""
    count = draws.shape[-2] * draws.shape[-1]
    if count >= FEW_DRAWS:
        return quantiles(draws)
    middle = np.median(draws, (-2, -1))
    deviation = draws.std((-2, -1), ddof=1) if count > 1 else np.nan
    reach = stdtrit(count - 1, 1 - TAIL) * np.sqrt(1 + 1 / count) * deviation
    # Far out in a tail the draws are very skewed, and a symmetric reach would be absurd.
    low, high = draws.min((-2, -1)) - MAX_OVERREACH, draws.max((-2, -1)) + MAX_OVERREACH
    return Interval(middle, np.maximum(middle - reach, low), np.minimum(middle + reach, high))


def binomial_limits(hits: Array, trials: Array) -> tuple[Array, Array]:
    """Clopper and Pearson's limits, which assume nothing about the density."""
    hits = np.clip(hits, 1e-6, trials - 1e-6)
    misses = trials - hits
    return betaincinv(hits, misses + 1, TAIL), betaincinv(hits + 1, misses, 1 - TAIL)
