"""Figures that the kernels compute for every posterior draw."""

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from gpumix.engines import Engine
from gpumix.rows import Array


class Figure(IntEnum):
    """Mirrors Figure in kernels/mixture.h. Each takes one argument, in units of the scale."""

    LOG_DENSITY = 0  # at the argument
    BELOW = 1  # P(I < argument)
    ABOVE = 2  # P(I > argument)
    FADE = 3  # P(I < argument x the draw's mean)
    MEAN = 4
    SCINTILLATION = 5
    HEAVY_COMPONENTS = 6  # how many weigh at least the argument
    NARROW_SAMPLES = 7  # how many belong to components whose shape exceeds the argument
    # These, like FADE, are for the intensity divided by the draw's mean.
    SURGE = 8  # P(I > argument)
    QUANTILE = 9
    MOMENT = 10
    BIT_ERROR_RATE = 11  # E[Q(argument x I / 2)]


# By name, a figure and its arguments: a number, a list, or a row of them for each series.
Queries: TypeAlias = dict[str, tuple[Figure, Any]]


def evaluate_on_device(engine: Engine, draws: Any, queries: Queries, hidden: Array) -> Any:
    """Answer all queries in one launch, end to end as (series, argument, chain, draw)."""
    blocks = [np.ones((len(draws), 1)) * argument for _, argument in queries.values()]
    figures = np.repeat([figure for figure, _ in queries.values()], _widths(queries))
    return engine.evaluate(draws, hidden, figures, np.hstack(blocks))


def evaluate(
    engine: Engine, draws: Any, queries: Queries, hidden: Array | None = None
) -> dict[str, Array]:
    """Each query's answers on the host, as (series, argument, chain, draw).

    `hidden` is `Series.hidden`, which enters the mean and the SI.
    """
    hidden = np.zeros((len(draws), 3)) if hidden is None else hidden
    results = engine.to_host(evaluate_on_device(engine, draws, queries, hidden))
    return dict(zip(queries, np.split(results, np.cumsum(_widths(queries))[:-1], 1), strict=True))


def _widths(queries: Queries) -> list[int]:
    return [np.atleast_1d(argument).shape[-1] for _, argument in queries.values()]
