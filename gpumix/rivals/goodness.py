"""Goodness of fit: a calibrated Kolmogorov-Smirnov test, and the histogram's RMS error.

The test compares CDFs only at cuts where rounding and censoring leave the empirical one exact.
It removes whatever part of the gap a change of parameters could explain. Under a true model, what
is left in each stretch of time is as likely to have one sign as the other, so flipping the signs
of whole stretches gives the null distribution, serial correlation included.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from gpumix import checks
from gpumix.calibration.calibrate import Series
from gpumix.rivals import Model, Parametric
from gpumix.rows import Array, Rows, at, ranks, search
from gpumix.sampling.diagnostics import autocovariance, integrated_time

CUTS = 48
MIN_DRAWS = 2 * CUTS  # of a posterior, to show the directions in which it varies
MIN_BLOCKS, MAX_BLOCKS = 10, 64  # one 64-bit word holds the signs of a replicate
BLOCK_MEMORIES = 8  # a block's length, in correlation times
NUDGE = 1e-3  # of a coordinate, for the CDF's derivative
LEARNT = 0.02  # posterior over sampling variance, from which a direction counts as fitted


@dataclass(frozen=True)
class KSTest(Rows):
    distance: Array  # the largest gap between the model's CDF and the data's, over the cuts
    p_value: Array  # NaN where the data has too few levels to test what was fitted


@dataclass(frozen=True)
class Tally(Rows):
    """Series counted into cells and blocks of time. One tally serves every model."""

    cuts: Array  # (row, cut), in units of `series.scale`
    counts: Array  # (row, block, cut + 1); unused blocks are empty

    @property
    def samples(self) -> Array:
        return self.counts.sum((1, 2))

    @property
    def shares(self) -> Array:
        return self.counts.sum(1) / self.samples[:, None]


@np.errstate(all="ignore")
def tally(series: Series, raw: Array) -> Tally:
    """`raw` is what `series` was calibrated from: (row, time), in time order and data units."""
    if raw.shape != series.values.shape:
        raise ValueError(f"raw must have the series' shape {series.values.shape}, not {raw.shape}")
    cuts = _cuts(series)
    present = np.isfinite(raw)
    cell = search(cuts, raw / series.scale[:, None], inclusive=True)
    blocks = _block_count(cell, present)
    block = (present.cumsum(1) - 1) * blocks[:, None] // np.maximum(series.samples, 1)[:, None]
    shape = len(raw), MAX_BLOCKS, CUTS + 1
    index = (np.arange(len(raw))[:, None] * MAX_BLOCKS + block) * (CUTS + 1) + cell
    return Tally(cuts, np.bincount(index[present], minlength=np.prod(shape)).reshape(shape))


@np.errstate(all="ignore")
def ks_test(model: Model, data: Tally, keys: ArrayLike, replicates: int = 999) -> KSTest:
    """Test a classic model that was fitted to the same series. `keys` seed the rows."""
    if not isinstance(model, Parametric):
        raise ValueError(f"the KS test needs a classic model, not {type(model).__name__}")
    cdf = model.cdf(data.cuts)
    centre, nudges = np.stack(model.coordinates(), 1), NUDGE * model.coordinate_units()
    lower, upper = model.bounds[-1]
    nudges[centre[:, -1] + NUDGE > upper, -1] *= -1
    slopes = [
        (model.from_coordinates(*(centre + nudges * axis).T).cdf(data.cuts) - cdf) / nudge[:, None]
        for axis, nudge in zip(np.eye(centre.shape[1]), nudges.T, strict=True)
    ]
    room = lower - centre[:, -1], upper - centre[:, -1]
    return _test(data, cdf, np.stack(slopes, 1), room, keys, replicates)


@np.errstate(all="ignore")
def ks_test_posterior(cdfs: Array, data: Tally, keys: ArrayLike, replicates: int = 999) -> KSTest:
    """Test a posterior, given its draws' CDFs at `data.cuts` as (row, draw, cut).

    The directions in which the draws vary stand in for fitted parameters.
    """
    if cdfs.ndim != 3 or cdfs.shape[::2] != data.cuts.shape or cdfs.shape[1] < MIN_DRAWS:
        raise ValueError(
            f"cdfs must be ({len(data)}, at least {MIN_DRAWS} draws, {CUTS}), not {cdfs.shape}"
        )
    cdf = cdfs.mean(1, dtype=float)
    noise = np.sqrt(_cell_variance(data, cdf) / data.samples[:, None])[:, None]
    spread = np.nan_to_num(_cells(cdfs - cdf[:, None], total=0) / noise)
    variances, axes = np.linalg.eigh(spread.swapaxes(1, 2) @ spread / cdfs.shape[1])
    fitted = (axes * (variances > LEARNT)[:, None]).swapaxes(1, 2)[:, : CUTS // 2 : -1]
    unbounded = np.full(len(data), np.inf)
    slopes = (fitted * noise).cumsum(2)[..., :-1]
    return _test(data, cdf, slopes, (-unbounded, unbounded), keys, replicates)


@np.errstate(all="ignore")
def histogram_rms(cdf: Callable[[Array], Array], series: Series, bins: int = 50) -> Array:
    """The RMS gap between a model and the histogram, both as densities of x / `series.scale`.

    The bins span the uncensored samples evenly, except that their edges move to lie between
    levels: otherwise rounded data gives a comb. `cdf` maps (row, point) to (row, point).
    """
    checks.whole("bins", bins, 1, 10_000)
    least, most = np.hsplit(series.quantiles([0, 1], uncensored=True), 2)
    step, log_step = series.step[:, None], series.log_step[:, None]
    first, last = _boundary(series, least, -1), np.nextafter(_boundary(series, most, 1), np.inf)
    edges = first + (last - first) * np.arange(bins + 1) / bins
    edges = np.where(step > 0, first + step * np.rint((edges - first) / step), edges)
    in_decibels = first * np.exp(log_step * np.rint(np.log(edges / first) / log_step))
    edges = np.where(log_step > 0, in_decibels, edges)

    under = np.clip(search(series.values, edges), series.below[:, None], series.stop[:, None])
    under[:, -1] = series.stop
    widths = np.diff(edges)
    errors = np.diff(under / series.samples[:, None] - cdf(edges)) / widths
    return np.sqrt(np.where(widths == 0, 0, errors**2).sum(1) / (widths != 0).sum(1))


def _boundary(series: Series, level: Array, side: int) -> Array:
    """Where a level's rounding interval ends, above it (side 1) or below it (side -1)."""
    return level * np.exp(side * series.log_step[:, None] / 2) + side * series.step[:, None] / 2


def _cuts(series: Series) -> Array:
    """Points near evenly spaced quantiles, and at the limits of whatever is censored."""
    rank = ranks(series.below, series.stop - 1, (np.arange(CUTS) + 0.5) / CUTS)
    level = at(series.values, rank)
    rounded = (series.step + series.log_step > 0)[:, None]
    following = at(series.values, search(series.values, level, inclusive=True))
    cuts = np.where(rounded, _boundary(series, level, 1), (level + following) / 2)

    lowest = at(series.values, series.below[:, None])
    floor = np.where(series.step > 0, _boundary(series, lowest, -1)[:, 0], series.low)
    cuts[:, 0] = np.where((series.below > 0) & (floor > 0), floor, cuts[:, 0])
    cuts[:, -1] = np.where(series.above > 0, series.high, cuts[:, -1])
    return np.sort(np.minimum(cuts, series.high[:, None]), 1)


def _block_count(cell: Array, present: Array) -> Array:
    """As many blocks as can be nearly independent."""
    samples = present.sum(1)
    scores = ndtri((cell + 0.5) / (CUTS + 1)) * present
    covariance = autocovariance((scores - (scores.sum(1) / samples)[:, None]) * present)
    memory = np.fmax(integrated_time(covariance / covariance[:, :1]) - 1, 0)
    return np.clip(samples / (1 + BLOCK_MEMORIES * memory), MIN_BLOCKS, MAX_BLOCKS).astype(int)


def _cells(cdf: Array, total: float) -> Array:
    return np.diff(cdf, prepend=0, append=total)


def _cell_variance(data: Tally, cdf: Array) -> Array:
    """Mixing in the data's shares keeps it sane where a bad model expects no samples."""
    return (_cells(cdf, total=1) + data.shares) / 2 + 0.1 / data.samples[:, None]


def _test(
    data: Tally,
    cdf: Array,
    slopes: Array,
    room: tuple[Array, Array],
    keys: ArrayLike,
    replicates: int,
) -> KSTest:
    """`slopes` are (row, parameter, cut); the last parameter can move only within `room`."""
    checks.whole("replicates", replicates, 19, 10**6)
    keys = np.asarray(keys)
    if keys.shape != (len(data),) or keys.dtype.kind not in "iu":
        raise ValueError(f"keys must be {len(data)} whole numbers, one for each row")
    variance = _cell_variance(data, cdf)
    directions, last_length = _orthonormal(_cells(slopes, total=0), variance)
    excess = data.counts - data.counts.sum(2, keepdims=True) * _cells(cdf, total=1)[:, None]
    excess /= data.samples[:, None, None]
    moves = excess @ (directions / variance[:, None]).swapaxes(1, 2)  # (row, block, parameter)
    gaps = (excess - moves @ directions).cumsum(2)[..., :-1]
    last_direction = directions[:, -1].cumsum(1)[:, :-1]
    least, most = (limit * last_length for limit in room)

    p_value = np.empty(len(data))
    for row in range(len(data)):  # a row's replicates fill the cache, so batching gains nothing
        signs = _signs(keys[row : row + 1], replicates)
        move = signs @ np.ascontiguousarray(moves[row, :, -1])
        barred = move - np.fmin(np.fmax(move, least[row]), most[row])
        distances = np.abs(signs @ gaps[row] + barred[:, None] * last_direction[row]).max(1)
        p_value[row] = np.mean(distances >= distances[0] * (1 - 1e-9))

    distance = np.abs(excess.sum(1).cumsum(1)[:, :-1]).max(1)
    freedom = (data.shares > 0).sum(1) - 1 - directions.any(2).sum(1)
    return KSTest(distance, np.where(np.isfinite(distance) & (freedom > 0), p_value, np.nan))


def _orthonormal(vectors: Array, variance: Array) -> tuple[Array, Array]:
    """By Gram-Schmidt under the chi-square metric, with the length left of the last vector."""
    basis: list[Array] = []
    for vector in vectors.swapaxes(0, 1):
        for earlier in basis:
            vector = vector - earlier * (earlier * vector / variance).sum(1, keepdims=True)
        length = np.sqrt((vector**2 / variance).sum(1, keepdims=True))
        basis.append(np.where(length > 1e-9, vector / length, 0))
    return np.stack(basis, 1), length[:, 0]


def _signs(key: Array, replicates: int) -> Array:
    """(1 + replicates, block) signs. The first row is all ones, and stands for the data."""
    words = np.random.PCG64(key.astype(np.uint64)).random_raw(1 + replicates)
    words[0] = 0
    return 1.0 - 2 * np.unpackbits(words.astype("<u8").view(np.uint8)).reshape(-1, MAX_BLOCKS)
