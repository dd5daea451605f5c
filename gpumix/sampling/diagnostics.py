"""Rank-normalised split R-hat and bulk ESS (Vehtari et al., 2021), for many series at once."""

import numpy as np
from scipy import fft
from scipy.special import ndtri

from gpumix.rows import Array, at

MAX_RHAT, MIN_ESS = 1.05, 100


def converged(rhat: Array, ess: Array) -> Array:
    return (rhat <= MAX_RHAT) & (ess >= MIN_ESS)


@np.errstate(divide="ignore", invalid="ignore")
def rhat_and_ess(draws: Array) -> tuple[Array, Array]:
    """From (..., chain, draw). A constant quantity gives NaN; one with a NaN draw, inf and 0."""
    *batch, chains, length = draws.shape
    half = length // 2
    halves = np.concatenate([draws[..., :half], draws[..., length - half :]], -2)
    flat = halves.reshape(-1, 2 * chains * half)

    bulk, median = _normal_scores(flat)
    folded, _ = _normal_scores(np.abs(flat - median[:, None]))
    bulk, folded = bulk.reshape(-1, 2 * chains, half), folded.reshape(-1, 2 * chains, half)
    rhat = np.fmax(_rhat(bulk), _rhat(folded))
    ess = _ess(bulk)

    # NaN draws would get arbitrary ranks, which look like perfect mixing.
    broken, constant = np.isnan(flat).any(1), (flat == flat[:, :1]).all(1)
    rhat = np.select([broken, constant], [np.inf, np.nan], rhat)
    ess = np.select([broken, constant], [0, np.nan], ess)
    return rhat.reshape(batch), ess.reshape(batch)


def _normal_scores(values: Array) -> tuple[Array, Array]:
    """Each row's normal scores, with tied values sharing their mean rank, and its median."""
    size = values.shape[1]
    order = np.argsort(values, 1) + size * np.arange(len(values))[:, None]
    ordered = values.ravel()[order]
    by_twice_rank = ndtri((np.arange(2 * size - 1) / 2 + 0.625) / (size + 0.25))
    scores = np.empty(values.size)
    scores[order] = by_twice_rank[::2]

    repeats = ordered[:, 1:] == ordered[:, :-1]
    tied = np.flatnonzero(repeats.any(1))
    rank = np.arange(size)
    first = np.where(np.pad(repeats[tied], ((0, 0), (1, 0))), 0, rank)
    last = np.where(np.pad(repeats[tied], ((0, 0), (0, 1))), size, rank)
    twice_rank = np.maximum.accumulate(first, 1) + np.minimum.accumulate(last[:, ::-1], 1)[:, ::-1]
    scores[order[tied]] = by_twice_rank[twice_rank]
    return scores.reshape(values.shape), (ordered[:, (size - 1) // 2] + ordered[:, size // 2]) / 2


def _variances(chains: Array) -> tuple[Array, Array]:
    """The variance within chains, and the estimate that pools it with that between them."""
    length = chains.shape[2]
    within = chains.var(2, ddof=1).mean(1)
    return within, within * (length - 1) / length + chains.mean(2).var(1, ddof=1)


def _rhat(chains: Array) -> Array:
    within, pooled = _variances(chains)
    return np.sqrt(pooled / within)


def _ess(chains: Array) -> Array:
    within, pooled = _variances(chains)
    covariance = autocovariance(chains - chains.mean(2, keepdims=True), pool=1)
    correlation = 1 - (within[:, None] - covariance) / pooled[:, None]
    correlation[:, 0] = 1
    total = chains.shape[1] * chains.shape[2]
    return total / np.maximum(integrated_time(correlation), 1 / np.log10(total))


def autocovariance(centred: Array, pool: int | tuple[int, ...] = ()) -> Array:
    """At every lag along the last axis, averaged over the axes in `pool`."""
    length = centred.shape[-1]
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(centred, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(pool)
    return fft.irfft(power, padded)[..., :length] / length


def integrated_time(correlation: Array) -> Array:
    """1 + 2 x the sum of autocorrelations, cut off by Geyer's initial monotone sequence."""
    lags = 2 * max((correlation.shape[1] - 3) // 2, 1)
    pairs = np.minimum.accumulate(correlation[:, :lags:2] + correlation[:, 1:lags:2], 1)
    next_lag = at(correlation, 2 * (pairs > 0).sum(1))  # counting it steadies the estimate
    return 2 * np.maximum(pairs, 0).sum(1) - 1 + np.maximum(next_lag, 0)
