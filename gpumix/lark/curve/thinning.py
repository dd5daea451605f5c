"""Parallel thinning: fainter copies of a series, whose posteriors are easier to cross."""

from itertools import pairwise

import numpy as np

from gpumix.lark.curve.settings import NOISES
from gpumix.rows import Array


def ladder(values: Array, weights: Array, model: Array, shares: Array) -> tuple[Array, Array]:
    """(rung, channel, point) values and weights, as if only `shares` of the light had been kept.

    Each rung is drawn from the one before, and once only: redrawing them would bias the first.
    """
    rng = np.random.Generator(np.random.Philox(key=int(model["key"])))
    precision = np.exp(model["precision_centre"][: len(values), None].astype(float))
    rungs = [values]
    for before, after in pairwise(shares):
        held, kept = np.where(weights > 0, weights, 1) * before, after / before
        match NOISES[model["noise"]]:
            case "gaussian":
                thinned = rng.normal(rungs[-1], np.sqrt((1 / kept - 1) / (held * precision)))
            case "gamma":
                shape = precision * held
                thinned = rungs[-1] * rng.beta(shape * kept, shape * (1 - kept)) / kept
            case _:
                thinned = rng.binomial(np.rint(rungs[-1] * held).astype(int), kept) / (held * kept)
        rungs.append(thinned * (weights > 0))
    return np.stack(rungs), shares[:, None, None] * weights
