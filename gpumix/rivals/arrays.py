"""Array helpers that serve NumPy and CuPy alike."""

from importlib import import_module
from typing import Any

import numpy as np
import scipy.special

from gpumix.rows import Array

# Models reach their limits through infinities, and bad rows pass through as NaN.
quiet = np.errstate(all="ignore")


def namespace(array: Array) -> Any:
    return import_module("cupy") if type(array).__module__.startswith("cupy") else np


def special(array: Array) -> Any:
    return scipy.special if namespace(array) is np else import_module("cupyx.scipy.special")


def blocks(array: Array, cost: int) -> list[slice]:
    """Runs of rows, `cost` values each, that stay in a CPU's cache or fill a GPU."""
    size = max(1, (2**14 if namespace(array) is np else 2**24) // max(cost, 1))
    return [slice(start, start + size) for start in range(0, len(array), size)]


def log_complement(log_p: Array) -> Array:
    """log(1 - p), accurate at both ends."""
    xp = namespace(log_p)
    return xp.where(log_p > -0.7, xp.log(-xp.expm1(log_p)), xp.log1p(-xp.exp(log_p)))


def log_sum(logs: Array) -> Array:
    """The log of a sum along the last axis; several times faster than SciPy's `logsumexp`."""
    xp = namespace(logs)
    peak = xp.maximum(logs.max(-1), -1e308)
    return peak + xp.log(xp.exp(logs - peak[..., None]).sum(-1))
