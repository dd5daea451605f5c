"""Runs chains until they converge: longer where needed, on a finer table where needed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpumix.calibration.calibrate import Series
from gpumix.engines import Engine, Schedule
from gpumix.rows import Array, Rows
from gpumix.sampling.diagnostics import converged, rhat_and_ess
from gpumix.sampling.figures import Figure, evaluate
from gpumix.sampling.model import Priors, Problems, Samplers, pose, starting_states
from gpumix.sampling.tabulate import FINE_NODES, NODES
from gpumix.status import Status

WATCHED_FADE_DB = 3
WATCHED_QUANTILES = [0.01, 0.5, 0.99]
PRESSED_SHARE = 0.02  # of the samples, in components within a factor 2 of the table's bound


@dataclass(frozen=True)
class Posterior(Rows):
    """Some series' finished chains."""

    rows: Array  # which series these are
    draws: Any  # (series, chain, draw, component, 4), on the engine's device
    log_likelihood: Array  # (series, chain, draw), as are the next two
    mean: Array
    si: Array
    rhat: Array
    ess: Array
    iterations: Array
    status: Array


def sample(
    engine: Engine,
    series: Series,
    keys: Array,
    prior: Priors,
    samplers: Samplers,
    nodes: int = NODES,
) -> Iterator[Posterior]:
    """Yield every series exactly once, in groups, as their chains finish."""
    priors, samplers = (np.broadcast_to(np.array(own), len(series)) for own in (prior, samplers))
    sampler = samplers[0]
    problems = pose(series, keys, priors, samplers, nodes)
    states = starting_states(problems, priors, sampler.chains)
    rows = np.arange(len(series))
    schedule = Schedule(0, sampler.warmup, sampler.draws, thin=1)
    too_coarse = np.zeros(len(series), bool)

    for extension in range(sampler.extensions + 1):
        run = engine.advance(problems, states, schedule)
        watched, pressed = _watch(engine, run.draws, problems)
        rhat, ess = rhat_and_ess(watched)
        rhat, ess = np.fmax.reduce(rhat, 1), np.fmin.reduce(ess, 1)  # constants are skipped
        # A finer table would only chase a tied value.
        refine = pressed & ~problems.table.spiked & (nodes < FINE_NODES)
        too_coarse[rows[refine]] = True
        extend = ~converged(rhat, ess) & ~refine & (extension < sampler.extensions)

        status = Status.UNCONVERGED * ~converged(rhat, ess)
        status |= Status.SPIKE * (pressed | problems.table.spiked)
        posterior = Posterior(
            rows, run.draws, run.log_likelihood, watched[:, 0], watched[:, 1], rhat, ess,
            np.full(len(rows), schedule.end), status,
        )  # fmt: skip
        finished = np.flatnonzero(~refine & ~extend)
        if len(finished):
            yield posterior if len(finished) == len(rows) else posterior[finished]
        if not extend.any():
            break
        # The run so far becomes warm-up, in case a slow start was the trouble.
        rows, problems, states = rows[extend], problems[extend], run.states[extend]
        schedule = Schedule(schedule.end, 0, sampler.draws, 2 * schedule.thin)

    if too_coarse.any():
        rows = np.flatnonzero(too_coarse)
        again = series[rows], keys[rows], priors[rows], samplers[rows]
        for posterior in sample(engine, *again, FINE_NODES):
            yield replace(posterior, rows=rows[posterior.rows])


def _watch(engine: Engine, draws: Any, problems: Problems) -> tuple[Array, Array]:
    """The quantities that convergence is judged on, and who presses on the table's bound."""
    series = problems.series
    # Under the detection limit the data say nothing, so chains there only wander in the prior.
    fade = np.maximum(10 ** (-WATCHED_FADE_DB / 10), 1.1 * series.hidden[:, :1])
    figures = evaluate(
        engine,
        draws,
        {
            "mean": (Figure.MEAN, 0),
            "si": (Figure.SCINTILLATION, 0),
            "fade": (Figure.FADE, fade),
            # Chains can agree on SI long before they agree on the density.
            "density": (Figure.LOG_DENSITY, series.quantiles(WATCHED_QUANTILES, uncensored=True)),
            "narrow": (Figure.NARROW_SAMPLES, 0.5 / problems.table.cell_width[:, None] ** 2),
        },
        series.hidden,
    )
    pressed = figures.pop("narrow").mean((1, 2, 3)) > PRESSED_SHARE * series.samples
    return np.concatenate(list(figures.values()), 1), pressed
