"""Runs chains until they converge: longer where needed, on a finer table where needed."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumix.calibration.calibrate import Series
from gpumix.engines import Engine, Schedule
from gpumix.rows import Array, Rows
from gpumix.sampling.diagnostics import converged, diagnose
from gpumix.sampling.figures import Figure, evaluate_on_device
from gpumix.sampling.model import Priors, Problems, Samplers, pose
from gpumix.sampling.starts import starting_states
from gpumix.sampling.tabulate import FINE_NODES, NODES
from gpumix.status import Status

WATCHED_FADE_DB = 3
WATCHED_QUANTILES = [0.01, 0.5, 0.99]
# More samples pin the density on a thinner ridge, so each of these lengths earns another extension.
EXTENSIONS, LONG_SERIES = 3, (20_000, 100_000, 500_000)
PRESSED_SHARE = 0.02  # of the samples, in components within a factor 2 of the table's bound


@dataclass(frozen=True)
class Posterior(Rows):
    """Some series' finished chains."""

    draws: Any  # (series, chain, draw, component, 4), on the engine's device
    log_likelihood: Array  # (series, chain, draw), as are the next two
    mean: Array
    si: Array
    rhat: Array
    ess: Array
    iterations: Array
    pressed: Array  # its narrowest components press on the table's bound
    spiked: Array

    @property
    def status(self) -> Array:
        unconverged = Status.UNCONVERGED * ~converged(self.rhat, self.ess)
        return unconverged | Status.SPIKE * (self.pressed | self.spiked)


def sample(
    engine: Engine,
    series: Series,
    keys: Array,
    prior: Priors,
    samplers: Samplers,
    nodes: int = NODES,
) -> Posterior:
    """A series that runs again overwrites its own row, so that the others' draws never move."""

    def too_coarse(found: Posterior) -> Array:
        # A finer table would only chase a tied value.
        return found.pressed & ~found.spiked & (nodes < FINE_NODES)

    sampler = np.ravel(np.array(samplers))[0]
    problems = pose(series, keys, prior, samplers, nodes)
    schedule = Schedule(0, sampler.warmup, sampler.draws, thin=1)
    states = starting_states(problems, prior, sampler.chains)
    posterior, states = _run(engine, problems, states, schedule)

    rows = np.arange(len(series))
    allowed = sampler.extensions
    if allowed is None:
        allowed = EXTENSIONS + np.searchsorted(LONG_SERIES, series.samples)
    for made in itertools.count():
        done = converged(posterior.rhat, posterior.ess) | too_coarse(posterior) | (made >= allowed)
        extend = ~done[rows]
        if not extend.any():
            break
        # The run so far becomes warm-up, in case a slow start was the trouble.
        rows, problems = rows[extend], problems[extend]
        schedule = Schedule(schedule.end, 0, sampler.draws, 2 * schedule.thin)
        posterior[rows], states = _run(engine, problems, states[extend], schedule)

    if len(rows := np.flatnonzero(too_coarse(posterior))):
        again = series[rows], keys[rows], _pick(prior, rows), _pick(samplers, rows)
        posterior[rows] = sample(engine, *again, FINE_NODES)
    return posterior


def _pick(settings: Any, rows: Array) -> Any:
    return settings[rows] if isinstance(settings, np.ndarray) else settings


def _run(
    engine: Engine, problems: Problems, states: Array, schedule: Schedule
) -> tuple[Posterior, Array]:
    """One run of the chains with its diagnostics, and the states where it stopped."""
    run = engine.advance(problems, states, schedule)
    series, table = problems.series, problems.table
    # Under the detection limit the data say nothing, so chains there only wander in the prior.
    # A fade is relative to the mean, which is under one where those samples lie below low / 2.
    least_mean = 1 + series.below / series.samples * (series.hidden[:, 1] - series.low / 2)
    seen = 1.1 * series.low * (series.below > 0) / least_mean
    fade = np.maximum(10 ** (-WATCHED_FADE_DB / 10), seen)[:, None]
    figures = evaluate_on_device(
        engine,
        run.draws,
        {
            "narrow": (Figure.NARROW_SAMPLES, 0.5 / table.cell_width[:, None] ** 2),
            "mean": (Figure.MEAN, 0),
            "si": (Figure.SCINTILLATION, 0),
            "fade": (Figure.FADE, fade),
            # Chains can agree on SI long before they agree on the density.
            "density": (Figure.LOG_DENSITY, series.quantiles(WATCHED_QUANTILES, uncensored=True)),
        },
        series.hidden,
    )
    rhat, ess = diagnose(engine, figures[:, 1:].copy())
    rhat, ess = np.fmax.reduce(rhat, 1), np.fmin.reduce(ess, 1)  # constants are skipped
    narrow, mean, si = engine.to_host(figures[:, :3].copy()).swapaxes(0, 1)
    pressed = narrow.mean((1, 2)) > PRESSED_SHARE * series.samples
    iterations = np.full(len(series), schedule.end)
    posterior = Posterior(
        run.draws, run.log_likelihood, mean, si, rhat, ess, iterations, pressed, table.spiked
    )
    return posterior, run.states
