"""Array helpers for work in log space."""

import numpy as np

from gpumix.rows import Array

CACHED_VALUES = 2**14

# Models reach their limits through infinities, and bad rows pass through as NaN.
quiet = np.errstate(all="ignore")


def blocks(rows: int, cost: int) -> list[slice]:
    """Runs of rows, `cost` values each, that stay in the cache."""
    size = max(1, CACHED_VALUES // max(cost, 1))
    return [slice(start, start + size) for start in range(0, rows, size)]


def log_complement(log_p: Array) -> Array:
    """log(1 - p), accurate at both ends."""
    return np.where(log_p > -0.7, np.log(-np.expm1(log_p)), np.log1p(-np.exp(log_p)))


def log_sum(logs: Array) -> Array:
    """The log of a sum along the last axis; several times faster than SciPy's `logsumexp`."""
    peak = np.maximum(logs.max(-1), -1e308)
    return peak + np.log(np.exp(logs - peak[..., None]).sum(-1))
