"""Fits a model to a split's training samples, and scores each held-out one."""

from dataclasses import replace

import numpy as np

from gpumix.calibration.calibrate import Series
from gpumix.calibration.pixels import series_keys
from gpumix.comparison.folds import Split
from gpumix.comparison.mixture import Predictive
from gpumix.engines import Engine
from gpumix.rivals import MODELS, Model
from gpumix.rows import Array, at, search
from gpumix.sampling.figures import Figure
from gpumix.sampling.model import Priors, Samplers
from gpumix.sampling.sample import sample
from gpumix.sampling.tabulate import Table
from gpumix.settings import Sampler

SCORED_DRAWS = 100
KNOTS = 128  # half as many misjudge the valleys between a few narrow modes by several nats


def fit_rival(name: str, series: Series, table: Table, method: str) -> Model:
    family = MODELS[name]
    return family.fit(series, table, method if method in family.methods else None)


def score_rival(model: Model, split: Split) -> Array:
    """(row, held-out sample)."""
    below, above = np.zeros((2, len(split), 1))
    # Some tails are slow integrals, and most series need neither.
    if len(rows := np.flatnonzero(split.below.any(1))):
        below[rows] = model[rows].logcdf(split.low[rows, None])
    if len(rows := np.flatnonzero(split.above.any(1))):
        above[rows] = model[rows].logsf(split.high[rows, None])
    return split.scores(model.logpdf(np.where(split.uncensored, split.held_out, 1)), below, above)


def fold_sampler(sampler: Sampler) -> Sampler:
    """A score needs neither intervals nor R-hat, which are what more chains and longer runs buy."""
    return replace(sampler, chains=1, extensions=0)


def score_mixture(
    engine: Engine, split: Split, keys: Array, fold: Array, prior: Priors, sampler: Samplers
) -> Array:
    """(2, row, held-out sample): the predictive score, then the paper's."""
    posterior = sample(engine, split.training, series_keys(keys, fold), prior, sampler)
    predictive = Predictive(engine, posterior.draws).thinned(SCORED_DRAWS)
    below = predictive.log_averages(Figure.BELOW, split.low[:, None])
    high = np.where(split.high < np.inf, split.high, 1)
    above = predictive.log_averages(Figure.ABOVE, high[:, None])
    return split.scores(_log_densities(predictive, split), below, above)


def totals(scores: Array) -> Array:
    """Added in order, since NumPy's pairwise sum would depend on a batch's padding."""
    return scores.cumsum(-1)[..., -1]


def _log_densities(predictive: Predictive, split: Split) -> Array:
    """Every draw at every sample would cost more than the chain, so splines join a few."""
    from scipy.interpolate import CubicSpline  # slow to import, and most sweeps need none

    logs = np.log(np.where(split.uncensored, split.held_out, np.nan))
    knots = _knots(logs)
    at_knots = predictive.log_averages(Figure.LOG_DENSITY, np.exp(knots))
    found = np.empty((2, *logs.shape))
    for row in range(len(split)):
        distinct, first = np.unique(knots[row], return_index=True)
        heights = at_knots[:, row, first]
        found[:, row] = CubicSpline(distinct, heights, 1)(logs[row]) if len(first) > 1 else heights
    return found


def _knots(logs: Array) -> Array:
    """Samples from all over each row, among them the two on either side of any wide gap."""
    ordered = np.sort(logs, 1)
    last = np.maximum((~np.isnan(ordered)).sum(1, keepdims=True) - 1, 0)
    # The root shares knots between crowded and empty stretches, and gives none to a tie.
    gaps = np.sqrt(np.nan_to_num(np.diff(ordered, prepend=np.nan, append=np.nan)))
    place = (gaps[:, :-1] + gaps[:, 1:]).cumsum(1)
    marks = at(place, last) * np.linspace(0, 1, KNOTS)
    return np.nan_to_num(at(ordered, np.minimum(search(place, marks), last)))
