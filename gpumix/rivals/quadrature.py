"""Densities and tails of log-gamma variables and their sums, which never leave log space.

Throughout, a gamma variable has mean 1 and t is its log.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from gpumix.rivals.arrays import blocks, log_complement, log_sum
from gpumix.rows import Array

DEPTH = 29.0  # an integrand is followed until it has fallen by this many nats
FARTHEST = 600.0  # exp(t) is a normal float64 within this, with room to spare
TAIL_NODES, TAIL_WEIGHTS = np.polynomial.legendre.leggauss(24)


def log_gamma_density(t: Array, shape: Array) -> Array:
    return _log_peak(shape) - shape * _excess(t)


def log_gamma_tail(t: Array, shape: Array, upper: bool) -> Array:
    t, shape = np.broadcast_arrays(t, shape)
    tail = (special.gammaincc if upper else special.gammainc)(shape, shape * np.exp(t))
    logs = np.log(tail)
    lost = tail < 1e-290
    if lost.any():
        logs[lost] = integrate_tail(log_gamma_density, t[lost], upper, shape[lost])
    return logs


def log_product_density(t: Array, alpha: Array, beta: Array) -> Array:
    """For the product of two gammas: the convolution of their logs, taken about its peak."""
    large, small = np.maximum(alpha, beta), np.minimum(alpha, beta)
    within = np.clip(t, -FARTHEST, FARTHEST)
    half_gap = (large - small) / 2
    # The peak's curvature from each factor. They differ by large - small.
    product = large * small * np.exp(within)
    steep = half_gap + np.sqrt(half_gap**2 + product)
    split = np.log(steep / large)
    peak = log_gamma_density(split, large) + log_gamma_density(within - split, small)
    area = _area_under_peak(steep.ravel(), (product / steep).ravel()).reshape(peak.shape)
    return peak + np.log(area) + small * np.minimum(t - within, 0)


def _area_under_peak(steep: Array, gentle: Array) -> Array:
    """The integral over w of exp(-steep excess(w) - gentle excess(-w)), by trapezoids.

    Their error falls exponentially with the number of nodes. Each integral picks that number for
    itself, so that it does not depend on the others.
    """
    right = 2 * np.arcsinh(np.sqrt(DEPTH / 2 / (steep + gentle)))
    left = np.minimum(
        2 * np.arcsinh(np.sqrt(DEPTH / 4 / gentle)), DEPTH / steep + np.sqrt(2 * DEPTH / steep)
    )
    span = left + right
    # The spacing, under a standard deviation and under 0.4, keeps the error near exp(-DEPTH).
    needed = 4 * np.ceil(span * np.sqrt(1.5 * (steep + gentle) + 9.5) / 4)
    area = np.full(len(steep), np.nan)
    for count in np.unique(needed[np.isfinite(needed)]).astype(int):
        alike = np.flatnonzero(needed == count)
        grid = (np.arange(count) + 0.5) / count
        for block in blocks(len(alike), count):
            i = alike[block, None]
            w = span[i] * grid - left[i]
            heights = np.exp(-steep[i] * _excess(w) - gentle[i] * _excess(-w))
            area[alike[block]] = heights.sum(1)
    return area * span / needed


def integrate_tail(
    log_density: Callable[..., Array], t: Array, upper: bool, *shapes: Array
) -> Array:
    """The log tail of a log-concave `log_density(t, *shapes)` whose peak is near t = 0.

    The side away from the peak is integrated, and the other is its complement.
    """
    t, *columns = (part[..., None] for part in np.broadcast_arrays(t, *shapes))
    width = np.sqrt(np.minimum(sum(1 / shape for shape in columns), 1))
    outward = np.where(t > 0, width, -width)

    floor = log_density(t, *columns) - DEPTH
    reach = np.full(t.shape, np.exp(8.0))  # in widths; bisection brings it down to the floor
    for nats in (16, 8, 4, 2, 1, 0.5, 0.25):
        shorter = reach * np.exp(-nats)
        reach = np.where(log_density(t + outward * shorter, *columns) > floor, reach, shorter)

    # Nodes spread out geometrically, since a small shape has a sharp shoulder and a long tail.
    half = np.log1p(reach) / 2
    stretch = half * (1 + TAIL_NODES)
    logs = log_density(t + outward * np.expm1(stretch), *columns)
    outer = log_sum(logs + stretch + np.log(width * half * TAIL_WEIGHTS))
    outer = np.minimum(outer, 0)
    return np.where((t[..., 0] > 0) == upper, outer, log_complement(outer))


def _excess(t: Array) -> Array:
    return np.expm1(t) - t


def _log_peak(shape: Array) -> Array:
    """Stirling's series takes over before the direct form cancels away its digits."""
    direct = shape * (np.log(shape) - 1) - special.gammaln(shape)
    series = np.log(shape / (2 * np.pi)) / 2 - (1 - 1 / (30 * shape**2)) / (12 * shape)
    return np.where(shape < 100, direct, series)
