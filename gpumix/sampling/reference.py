"""The paper's blocked Gibbs sampler, corrected, in float64 on the raw samples.

Equation numbers are those of Wang et al., J. Opt. Soc. Am. A 31, 580 (2014). This is the one
deliberate twin of the kernels: it shares their `model` record (see model.py) and none of their
code, so that each checks the other.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammainc, gammaincc, gammaln, xlogy

from gpumix.rows import Array

PAPER_PROPOSAL_SHAPE = 10.0


class Data(NamedTuple):
    values: Array
    below: int  # samples known only to lie under model["low"]
    above: int  # or over model["high"]


class State(NamedTuple):
    weight: Array
    shape: Array
    mean: Array
    concentration: Array


class Allocation(NamedTuple):
    """Each component's share of the data."""

    seen: Array  # uncensored samples
    sum_x: Array
    sum_log_x: Array
    below: Array
    above: Array
    log_likelihood: float

    @property
    def total(self) -> Array:
        return self.seen + self.below + self.above


@np.errstate(all="ignore")  # proposals may overflow; they then break a bound and are rejected
def sweep(rng: Generator, state: State, data: Data, model: np.void) -> tuple[State, Allocation]:
    """One sweep. Returns the next state, and the allocation drawn under the given one."""
    allocation = allocate(rng, state, data, model)
    weight, concentration = draw_weights(rng, allocation.total, state.concentration, model)
    mean = draw_means(rng, state.shape, state.mean, allocation, model)
    shape = draw_shapes(rng, state.shape, mean, allocation, model)
    return State(weight, shape, mean, concentration), allocation


def allocate(rng: Generator, state: State, data: Data, model: np.void) -> Allocation:
    """Eqs. 12 and 13."""
    weight, shape, mean, _ = state
    x, log_x, size = data.values, np.log(data.values), len(weight)
    log_odds = np.log(weight) + log_gamma_density(x[:, None], log_x[:, None], 1, shape, mean)
    highest = log_odds.max(1)
    cumulative = np.exp(log_odds - highest[:, None]).cumsum(1)
    labels = (cumulative < (rng.random(len(x)) * cumulative[:, -1])[:, None]).sum(1)
    log_likelihood = (highest + np.log(cumulative[:, -1])).sum()

    censored = []
    for count, tail in zip((data.below, data.above), tails(shape, mean, model), strict=True):
        odds = weight * tail + 1e-300
        censored.append(rng.multinomial(count, odds / odds.sum()) if count else np.zeros(size, int))
        log_likelihood += count * np.log(odds.sum())
    below, above = censored
    seen, sum_x, sum_log_x = (np.bincount(labels, term, size) for term in (None, x, log_x))
    return Allocation(seen, sum_x, sum_log_x, below, above, log_likelihood)


def draw_weights(
    rng: Generator, count: Array, concentration: Array, model: np.void
) -> tuple[Array, Array]:
    """Eqs. 14 and 18, in logs. The last stick takes all that is left."""
    broken = log_gamma_variate(rng, 1 + count)
    kept = log_gamma_variate(rng, concentration + count.sum() - count.cumsum())
    whole = np.logaddexp(broken, kept)
    log_broken, log_kept = broken - whole, kept - whole
    weight = np.exp(np.r_[log_broken[:-1], 0] + np.r_[0, log_kept[:-1].cumsum()])
    if model["concentration_shape"] > 0:
        rate = model["concentration_rate"] - log_kept
        concentration = np.maximum(rng.gamma(model["concentration_shape"] + 1, 1 / rate), 1e-300)
    return weight, concentration


def draw_means(rng: Generator, shape: Array, mean: Array, own: Allocation, model: np.void) -> Array:
    """Eq. 15, with the shape that the paper drops, given which part of the prior applies.

    It is exact for uncensored samples, so as a proposal only the censored ones can reject it.
    """
    b, c = model["mean_shape"][:, None], model["mean_scale"][:, None]
    usual, wide = b * np.log(c / mean) - c / mean - gammaln(b)
    log_odds = np.log(model["wide_share"] / (1 - model["wide_share"])) + wide - usual
    part = (rng.logistic(size=len(mean)) < log_odds).astype(int)
    b, c = b[part, 0], c[part, 0]

    proposal = (c + shape * own.sum_x) / rng.gamma(b + shape * own.seen)
    log_ratio = log_censored(shape, proposal, own, model) - log_censored(shape, mean, own, model)
    mean = np.where(accept(rng, log_ratio, shape, proposal, model), proposal, mean)
    if not (own.below.any() or own.above.any()):
        return mean

    # With many censored samples that proposal is seldom accepted, so also walk in log mean.
    def log_target(mean: Array) -> Array:
        return log_likelihood(shape, mean, own, model) - b * np.log(mean) - c / mean

    proposal = mean * np.exp(2 * rng.normal(size=len(mean)) / np.sqrt(1 + shape * own.seen))
    log_ratio = log_target(proposal) - log_target(mean)
    return np.where(accept(rng, log_ratio, shape, proposal, model), proposal, mean)


def draw_shapes(
    rng: Generator, shape: Array, mean: Array, own: Allocation, model: np.void
) -> Array:
    """Eqs. 16 and 17, with the proposal ratio the right way up."""
    r = model["shape_proposal"] or PAPER_PROPOSAL_SHAPE
    step = rng.gamma(r, 1 / r, len(shape))
    proposal = shape * step
    log_ratio = (
        log_likelihood(proposal, mean, own, model)
        - log_likelihood(shape, mean, own, model)
        + log_shape_prior(proposal, model)
        - log_shape_prior(shape, model)
        + (1 - 2 * r) * np.log(step)
        + r * (step - 1 / step)
    )
    empty = own.total == 0  # these draw from the prior
    tail, size = model["shape_tail"], len(shape)
    scaled = tail * rng.pareto(tail, size) if tail else rng.exponential(size=size)
    proposal = np.where(empty, scaled / model["shape_rate"], proposal)
    log_ratio = np.where(empty, 0, log_ratio)
    return np.where(accept(rng, log_ratio, proposal, mean, model), proposal, shape)


def log_shape_prior(shape: Array, model: np.void) -> Array:
    tail, scaled = model["shape_tail"], model["shape_rate"] * shape
    return -(tail + 1) * np.log1p(scaled / tail) if tail else -scaled


def accept(rng: Generator, log_ratio: Array, shape: Array, mean: Array, model: np.void) -> Array:
    """Metropolis-Hastings under the truncated prior. A NaN ratio is a rejection."""
    return (
        (np.log(rng.random(len(shape))) < log_ratio)
        & (shape <= model["max_shape"])
        & (mean / np.sqrt(shape) >= model["min_deviation"])
        & (np.maximum(mean, mean / shape) <= model["max_mean"])
    )


def log_gamma_density(
    sum_x: Array, sum_log_x: Array, count: Array | int, shape: Array, mean: Array
) -> Array:
    """Eq. 2, summed over `count` samples."""
    rate = shape / mean
    return count * (shape * np.log(rate) - gammaln(shape)) + (shape - 1) * sum_log_x - rate * sum_x


def tails(shape: Array, mean: Array, model: np.void) -> tuple[Array, Array]:
    """The chances under the low limit and over the high one, adjusted so that with the densities at
    the instrument's levels in between they add up to no more than one."""
    x = shape / mean * np.array([[model["low"]], [model["high"]]])
    direction, side = np.array([[-1], [1]]), np.where(x >= shape, 1, -1)
    outer = np.where(side > 0, gammaincc(shape, x), gammainc(shape, x))  # away from the mean
    slope = (x - shape + model["is_linear"]) * np.exp(xlogy(shape, x) - x - gammaln(shape))
    slope *= np.where(direction * slope > 0, 1.5, 1)
    outer *= np.exp(np.nan_to_num(-side * model["coarseness"][:, None] * slope / outer))
    below, above = np.where(side == direction, outer, 1 - outer)
    return below, above


def log_censored(shape: Array, mean: Array, own: Allocation, model: np.void) -> Array:
    below, above = tails(shape, mean, model)
    return xlogy(own.below, below) + xlogy(own.above, above)


def log_likelihood(shape: Array, mean: Array, own: Allocation, model: np.void) -> Array:
    seen = log_gamma_density(own.sum_x, own.sum_log_x, own.seen, shape, mean)
    return seen + log_censored(shape, mean, own, model)


def log_gamma_variate(rng: Generator, shape: Array) -> Array:
    return np.log(rng.gamma(shape + 1)) + np.log(rng.random(len(shape))) / shape
