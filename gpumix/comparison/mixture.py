"""The DP mixture's posterior, thinned to what a comparison needs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpumix.comparison.folds import LEAST_LIKELY
from gpumix.engines import Engine
from gpumix.rivals.arrays import log_sum
from gpumix.rows import Array
from gpumix.sampling.figures import Figure, evaluate
from gpumix.summaries.variables import evenly_spaced


@dataclass(frozen=True)
class Predictive:
    engine: Engine
    draws: Any  # (row, chain, draw, component, 4), on the engine's device

    def thinned(self, count: int) -> Self:
        """To about `count` draws. Neighbouring ones are too alike to be worth their cost."""
        chains, length = self.draws.shape[1:3]
        picked = evenly_spaced(length, min(-(-count // chains), length))
        return type(self)(self.engine, self.draws[:, :, picked].copy())

    def each_draw(self, figure: Figure, points: Array) -> Array:
        """(row, point, draw)."""
        values = evaluate(self.engine, self.draws, {"": (figure, points)})[""]
        return values.reshape(*points.shape, -1)

    def cdf(self, points: Array) -> Array:
        positive = points > 0
        return self.each_draw(Figure.BELOW, np.where(positive, points, 1)).mean(2) * positive

    def pdf(self, points: Array) -> Array:
        positive = points > 0
        logs = self.each_draw(Figure.LOG_DENSITY, np.where(positive, points, 1))
        return np.exp(logs).mean(2) * positive

    def log_averages(self, figure: Figure, points: Array) -> Array:
        """(2, row, point): the log of the mean over draws, then Eq. 20's mean of the logs."""
        logs = self.each_draw(figure, points)
        if figure != Figure.LOG_DENSITY:
            logs = np.log(np.maximum(logs, LEAST_LIKELY))
        return np.stack([log_sum(logs) - np.log(logs.shape[2]), logs.mean(2)])
