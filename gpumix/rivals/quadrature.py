"""Densities and tails of log-gamma variables and their sums, which never leave log space.

Throughout, a gamma variable has mean 1 and t is its log.
"""

from collections.abc import Callable

import numpy as np

from gpumix.rivals.arrays import blocks, log_complement, log_sum, namespace, special
from gpumix.rows import Array

DEPTH = 29.0  # an integrand is followed until it has fallen by this many nats
FARTHEST = 600.0  # exp(t) is a normal float64 within this, with room to spare
TAIL_NODES, TAIL_WEIGHTS = np.polynomial.legendre.leggauss(24)


def log_gamma_density(t: Array, shape: Array) -> Array:
    return _log_peak(shape) - shape * _excess(t)


def log_gamma_tail(t: Array, shape: Array, upper: bool) -> Array:
    xp, functions = namespace(t), special(t)
    t, shape = xp.broadcast_arrays(t, shape)
    tail = (functions.gammaincc if upper else functions.gammainc)(shape, shape * xp.exp(t))
    logs = xp.log(tail)
    lost = tail < 1e-290
    if lost.any():
        logs[lost] = integrate_tail(log_gamma_density, t[lost], upper, shape[lost])
    return logs


def log_product_density(t: Array, alpha: Array, beta: Array) -> Array:
    """For the product of two gammas: the convolution of their logs, taken about its peak."""
    xp = namespace(t)
    large, small = xp.maximum(alpha, beta), xp.minimum(alpha, beta)
    within = xp.clip(t, -FARTHEST, FARTHEST)
    half_gap = (large - small) / 2
    # The peak's curvature from each factor. They differ by large - small.
    product = large * small * xp.exp(within)
    steep = half_gap + xp.sqrt(half_gap**2 + product)
    split = xp.log(steep / large)
    peak = log_gamma_density(split, large) + log_gamma_density(within - split, small)
    area = _area_under_peak(steep.ravel(), (product / steep).ravel()).reshape(peak.shape)
    return peak + xp.log(area) + small * xp.minimum(t - within, 0)


def _area_under_peak(steep: Array, gentle: Array) -> Array:
    """The integral over w of exp(-steep excess(w) - gentle excess(-w)), by trapezoids.

    Their error falls exponentially with the number of nodes. Each integral picks that number for
    itself, so that it does not depend on the others.
    """
    xp = namespace(steep)
    right = 2 * xp.arcsinh(xp.sqrt(DEPTH / 2 / (steep + gentle)))
    left = xp.minimum(
        2 * xp.arcsinh(xp.sqrt(DEPTH / 4 / gentle)), DEPTH / steep + xp.sqrt(2 * DEPTH / steep)
    )
    span = left + right
    # The spacing, under a standard deviation and under 0.4, keeps the error near exp(-DEPTH).
    needed = 4 * xp.ceil(span * xp.sqrt(1.5 * (steep + gentle) + 9.5) / 4)
    area = xp.full(len(steep), xp.nan)
    for count in map(int, xp.unique(needed[xp.isfinite(needed)]).tolist()):
        alike = xp.flatnonzero(needed == count)
        grid = (xp.arange(count) + 0.5) / count
        for block in blocks(alike, count):
            i = alike[block, None]
            w = span[i] * grid - left[i]
            heights = xp.exp(-steep[i] * _excess(w) - gentle[i] * _excess(-w))
            area[alike[block]] = heights.sum(1)
    return area * span / needed


def integrate_tail(
    log_density: Callable[..., Array], t: Array, upper: bool, *shapes: Array
) -> Array:
    """The log tail of a log-concave `log_density(t, *shapes)` whose peak is near t = 0.

    The side away from the peak is integrated, and the other is its complement.
    """
    xp = namespace(t)
    t, *columns = (part[..., None] for part in xp.broadcast_arrays(t, *shapes))
    width = xp.sqrt(xp.minimum(sum(1 / shape for shape in columns), 1))
    outward = xp.where(t > 0, width, -width)

    floor = log_density(t, *columns) - DEPTH
    reach = xp.full(t.shape, np.exp(8.0))  # in widths; bisection brings it down to the floor
    for nats in (16, 8, 4, 2, 1, 0.5, 0.25):
        shorter = reach * np.exp(-nats)
        reach = xp.where(log_density(t + outward * shorter, *columns) > floor, reach, shorter)

    # Nodes spread out geometrically, since a small shape has a sharp shoulder and a long tail.
    half = xp.log1p(reach) / 2
    stretch = half * (1 + xp.asarray(TAIL_NODES))
    logs = log_density(t + outward * xp.expm1(stretch), *columns)
    outer = log_sum(logs + stretch + xp.log(width * half * xp.asarray(TAIL_WEIGHTS)))
    outer = xp.minimum(outer, 0)
    return xp.where((t[..., 0] > 0) == upper, outer, log_complement(outer))


def _excess(t: Array) -> Array:
    return namespace(t).expm1(t) - t


def _log_peak(shape: Array) -> Array:
    """Stirling's series takes over before the direct form cancels away its digits."""
    xp = namespace(shape)
    direct = shape * (xp.log(shape) - 1) - special(shape).gammaln(shape)
    series = xp.log(shape / (2 * np.pi)) / 2 - (1 - 1 / (30 * shape**2)) / (12 * shape)
    return xp.where(shape < 100, direct, series)
