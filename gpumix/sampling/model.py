"""Each series' prior and bounds."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.special import gammaln

from gpumix.calibration.calibrate import MIN_DEVIATION, Series
from gpumix.rows import Array, Rows, geometric_mean
from gpumix.sampling.spacing import Spacing
from gpumix.sampling.tabulate import NODES, Table, tabulate
from gpumix.settings import Prior, Sampler

WIDE_SHARE, WIDE_SHAPE = 0.2, 0.5
# A light tail of the shapes' prior widens narrow peaks, and a heavy one chases ripples.
SMOOTH_TAIL, PEAKED_TAIL = 32, 4

# One for all series, or an array with one for each. Those must agree in `launch_sizes`.
Priors: TypeAlias = Prior | Array
Samplers: TypeAlias = Sampler | Array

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
        ("shape_tail", "f8"),  # the power of the shape's Lomax prior, or 0 for an exponential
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
        ("coarseness", "f8", 2),  # at those two limits; see Rounding in kernels/censoring.h
        ("is_linear", "f8"),
    ]
)


@dataclass(frozen=True)
class Problems(Rows):
    """All that an engine needs to sample some series."""

    models: Array
    table: Table
    series: Series
    spacing: Spacing


def launch_sizes(prior: Prior, sampler: Sampler) -> tuple[int | None, ...]:
    """Series can share a launch if these are the same for all."""
    return prior.components, sampler.chains, sampler.warmup, sampler.draws, sampler.extensions


def setting_of_each(settings: Any, name: str, unset: Any = 0) -> Array:
    """A setting's value for each series, or a single one that broadcasts."""
    return np.array([getattr(own, name) or unset for own in np.atleast_1d(settings)])


def pose(
    series: Series, keys: Array, prior: Priors, sampler: Samplers, nodes: int = NODES
) -> Problems:
    table, spacing = tabulate(series, nodes), Spacing.of(series)
    models = np.zeros(len(series), MODEL)
    models["key"] = keys
    models["components"] = setting_of_each(prior, "components")
    models["samples"] = series.samples
    models["nodes"] = table.used
    models["low"], models["high"] = series.low, series.high
    steps = series.step[:, None] / np.c_[series.low, series.high] + series.log_step[:, None]
    models["coarseness"], models["is_linear"] = steps**2 / 24, series.log_step == 0
    models["shape_proposal"] = setting_of_each(sampler, "shape_proposal")
    hyperprior = setting_of_each(prior, "concentration_prior", unset=(0, 0))
    models["concentration_shape"], models["concentration_rate"] = hyperprior.T
    for moves in "pair_moves", "swap_passes":  # they assume one concentration for all sticks
        models[moves] = setting_of_each(sampler, moves) * ~hyperprior.any(1)
    _set_prior(models, series, spacing, prior)

    # No component may be narrower than the table's cells or the instrument's steps, or it would
    # lock onto one node. The wide prior has no mean, so the tail needs a bound too.
    models["max_shape"] = np.maximum(table.cell_width, MIN_DEVIATION * series.log_step) ** -2
    models["min_deviation"] = MIN_DEVIATION * series.step
    models["max_mean"] = 2 * series.quantiles([1])[:, 0]
    return Problems(models, table, series, spacing)


def _set_prior(models: Array, series: Series, spacing: Spacing, prior: Priors) -> None:
    smallest, q5, q95 = series.quantiles([0, 0.05, 0.95]).T
    variance = series.variance()
    robust = (np.log(q95 / q5) / 3.29) ** 2
    spread = np.where(robust > 0, np.minimum(variance, robust), variance)
    typical = geometric_mean(series.values, series.samples)

    shapes, scales = models["mean_shape"], models["mean_scale"]
    a, b, c = (setting_of_each(prior, name) for name in ("shape_rate", "mean_shape", "mean_scale"))
    wide_share = np.where(b + c, 0, WIDE_SHARE)
    models["shape_rate"] = np.where(a, a, spread / 3)
    tail = np.where(spacing.is_peaked(), PEAKED_TAIL, SMOOTH_TAIL)
    models["shape_tail"] = np.where(a, 0, tail)
    shapes[:, 0] = np.where(b, b, 1 + 1 / (4 * spread))
    scales[:, 0] = np.where(c, c, shapes[:, 0] * typical)
    shapes[:, 1], scales[:, 1] = WIDE_SHAPE, smallest / 2
    set_wide_share(models, wide_share)


def set_wide_share(models: Array, share: float | Array) -> None:
    shapes, scales = models["mean_shape"], models["mean_scale"]
    models["wide_share"] = share
    with np.errstate(divide="ignore"):
        log_shares = np.log(np.stack([1 - share, share], -1))
    models["mean_log_factor"] = log_shares + shapes * np.log(scales) - gammaln(shapes)
