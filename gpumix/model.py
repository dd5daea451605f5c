"""Each series' prior, bounds and starting point."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from gpumix.calibrate import MIN_DEVIATION, Series
from gpumix.rows import Array, Rows
from gpumix.settings import Prior, Sampler
from gpumix.tabulate import NODES, Table, tabulate

WIDE_SHARE, WIDE_SHAPE = 0.2, 0.5

# Mirrors Model in kernels/model.h.
MODEL = np.dtype(
    [
        ("key", "u8"),
        ("components", "i8"),
        ("samples", "i8"),
        ("nodes", "i8"),
        ("pair_moves", "i8"),
        ("swap_passes", "i8"),
        ("concentration_shape", "f8"),  # d, or 0 for a fixed concentration
        ("concentration_rate", "f8"),  # e
        ("shape_rate", "f8"),  # a
        ("shape_proposal", "f8"),  # r, or 0 for the independence proposal
        ("wide_share", "f8"),  # the mean's prior has a usual part and a wide one
        ("mean_shape", "f8", 2),  # b of each part
        ("mean_scale", "f8", 2),  # c
        ("mean_log_factor", "f8", 2),  # log of its share times its normalising constant
        ("max_shape", "f8"),
        ("min_deviation", "f8"),  # for mean / sqrt(shape)
        ("max_mean", "f8"),  # for mean / shape too
        ("low", "f8"),
        ("high", "f8"),
    ]
)


@dataclass(frozen=True)
class Problems(Rows):
    """All that an engine needs to sample some series."""

    models: Array
    table: Table
    series: Series


def pose(
    series: Series, keys: Array, prior: Prior, sampler: Sampler, nodes: int = NODES
) -> Problems:
    table = tabulate(series, nodes)
    models = np.zeros(len(series), MODEL)
    models["key"] = keys
    models["components"] = prior.components
    models["samples"] = series.samples
    models["nodes"] = table.used
    models["low"], models["high"] = series.low, series.high
    models["shape_proposal"] = sampler.shape_proposal or 0
    if prior.concentration_prior:  # the extra moves assume one concentration for all sticks
        models["concentration_shape"], models["concentration_rate"] = prior.concentration_prior
    else:
        models["pair_moves"], models["swap_passes"] = sampler.pair_moves, sampler.swap_passes
    _set_prior(models, series, prior)

    # No component may be narrower than the table's cells or the instrument's steps, or it would
    # lock onto one node. The wide prior has no mean, so the tail needs a bound too.
    models["max_shape"] = np.maximum(table.cell_width, MIN_DEVIATION * series.log_step) ** -2
    models["min_deviation"] = MIN_DEVIATION * series.step
    models["max_mean"] = 2 * series.quantiles([1])[:, 0]
    return Problems(models, table, series)


def _set_prior(models: Array, series: Series, prior: Prior) -> None:
    smallest, q5, q95 = series.quantiles([0, 0.05, 0.95]).T
    variance = np.nansum((series.values - 1) ** 2, 1) / series.samples
    robust = (np.log(q95 / q5) / 3.29) ** 2
    spread = np.where(robust > 0, np.minimum(variance, robust), variance)
    geometric_mean = np.exp(np.nansum(np.log(series.values), 1) / series.samples)

    shapes, scales = models["mean_shape"], models["mean_scale"]
    wide_share = 0 if prior.mean_shape or prior.mean_scale else WIDE_SHARE
    models["shape_rate"] = prior.shape_rate or spread / 4
    shapes[:, 0] = prior.mean_shape or 1 + 1 / (4 * spread)
    scales[:, 0] = prior.mean_scale or shapes[:, 0] * geometric_mean
    shapes[:, 1], scales[:, 1] = WIDE_SHAPE, smallest / 2
    set_wide_share(models, wide_share)


def set_wide_share(models: Array, share: float) -> None:
    shapes, scales = models["mean_shape"], models["mean_scale"]
    models["wide_share"] = share
    with np.errstate(divide="ignore"):
        log_shares = np.log([1 - share, share])
    models["mean_log_factor"] = log_shares + shapes * np.log(scales) - gammaln(shapes)


def starting_states(problems: Problems, prior: Prior, chains: int) -> Array:
    """(series, chain, component, 4): weight, shape, mean and concentration.

    A chain starts with a component on each of a few quantile groups. Chains differ in how many,
    so that R-hat notices one that is slow to gain or lose components.
    """
    models, size = problems.models, prior.components
    states = np.empty((len(models), chains, size, 4))
    for chain in range(chains):
        groups = min((3, 6, 2, 9)[chain % 4], size)
        marks = problems.series.quantiles(
            np.linspace(0.002, 0.998, 2 * groups + 1), uncensored=True
        )
        mean, width = marks[:, 1::2], np.diff(marks[:, ::2])
        deviation = np.maximum(width / 2, 1.01 * models["min_deviation"][:, None] + 1e-9 * mean)
        shape = np.maximum((mean / deviation) ** 2, mean / models["max_mean"][:, None])
        shape = np.minimum(shape, 0.99 * models["max_shape"][:, None])

        group = np.arange(size) % groups
        weight = np.where(np.arange(size) < groups, 1.0, 1e-6)
        columns = weight / weight.sum(), shape[:, group], mean[:, group], prior.concentration
        states[:, chain] = np.stack(np.broadcast_arrays(*columns), -1)
    return states
