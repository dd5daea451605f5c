"""Runs a batch's chains until they converge or their moves are spent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpumix.engines import Engine, Schedule
from gpumix.lark.curve.chains import Chains, Kept, advance, start
from gpumix.lark.curve.design import Design
from gpumix.lark.curve.draws import Draws
from gpumix.lark.curve.model import EDGES, Problems, can_rewire, capacity, pose
from gpumix.lark.curve.records import SPARE_PULSES, moves_made
from gpumix.lark.curve.screen import screen
from gpumix.lark.curve.settings import CurveModel, CurveSampler
from gpumix.rows import Array
from gpumix.sampling.diagnostics import converged, rhat_and_ess

ANNEALED_SHARE = 0.6  # of the warm-up
CARRIED_SHARE = 1 / 3  # of a doubled run's draws, from before; the first quarter is then warm-up
SLOW_WARMUP_STEP = 2000  # iterations; rounding to it lets series share a launch
WATCHED_PLACES = 16
POINTS_PER_CORRELATION = 4  # at least, that are kept


class Posterior(NamedTuple):
    row: int
    problem: Problems
    draws: Draws
    rhat: Array
    ess: Array
    ledgers: Array  # (chain, rung)


@dataclass(frozen=True)
class Sampling:
    engine: Engine
    design: Design
    model: CurveModel
    sampler: CurveSampler

    def posteriors(self, y: Array, keys: Array, correlation: Array) -> Iterator[Posterior]:
        """Every series of (series, channel, point) data, once, as its chains finish."""
        strides = np.array([self._stride(*each) for each in zip(y, correlation, strict=True)])
        model = replace(self.model, max_pulses=capacity(self.model, self.design))
        sampler = self.sampler
        if sampler.max_moves is None:
            sampler = replace(sampler, max_moves=self._usual_moves())
        for stride in np.unique(strides):
            rows = np.flatnonzero(strides == stride)
            points = self._every(stride)
            sparse = Sampling(self.engine, self.design[points], model, sampler)
            for found in sparse._run(y[rows][..., points], keys[rows], correlation[rows] / stride):
                draws = replace(found.draws, design=self.design)
                yield found._replace(row=rows[found.row], draws=draws)

    def _usual_moves(self) -> float:
        points = len(self.design.x)
        moves = np.clip(560 * points, 2.25e6, 8.25e6)
        if self.model.kernel in ("box", "exponential"):
            moves *= 2.2  # in the time that other kernels give to flights, probes or more slides
        # Pulses in several bands have more ways to share the light, but long series cannot wait.
        return max(moves, min(2e7, 1e10 / points)) if self.design.detector.bands > 1 else moves

    def _every(self, stride: int) -> Array:
        return np.r_[self.design.order[:-1:stride], self.design.order[-1]]

    def _stride(self, y: Array, correlation: float) -> int:
        """Where the noise is correlated over many points, a few of them say as much as all do."""
        stride = 2 ** int(np.log2(max(correlation / POINTS_PER_CORRELATION, 1)))
        return 1 if screen(y[:, self._every(stride)], self.model) else stride

    def _run(self, y: Array, keys: Array, correlation: Array) -> Iterator[Posterior]:
        """The design is in order of time."""
        problems = pose(y, keys, correlation, self.design, self.model, self.sampler)
        axis = self.design.axis(self.design.x, self.design.bin_width)
        first = Schedule(0, self.sampler.warmup, self.sampler.draws)
        pending: list[tuple[Array, Chains, Schedule, Kept | None]] = [
            (np.arange(len(y)), start(problems, self.sampler.chains), first, None)
        ]
        while pending:
            rows, chains, schedule, earlier = pending.pop()
            annealed = schedule.begin + int(ANNEALED_SHARE * schedule.warmup)
            chains, kept = advance(self.engine, problems[rows], axis, chains, schedule, annealed)
            kept = kept if earlier is None else kept.after(earlier)
            going_on: dict[Schedule, list[int]] = {}
            for i, row in enumerate(rows.tolist()):
                draws = Draws.from_chains(kept[i], problems[row], self.model, self.design)
                rhat, ess = self._diagnose(draws, kept[i], y[row])
                # Set here, and not by the last state of a warm-up, so that the cost is known.
                count = kept.states["count"][i].mean() + SPARE_PULSES
                chains.ledgers["moves"][i] = self.sampler.moves_per_pulse * count
                longer = self._next(schedule, chains.ledgers[i, :, 0])
                if longer and not converged(rhat, ess):
                    going_on.setdefault(longer, []).append(i)
                else:
                    yield Posterior(row, problems[row], draws, rhat, ess, chains.ledgers[i])
            for longer, places in going_on.items():
                own = np.array(places)
                carried = None if longer.warmup else kept[own]
                pending.append((rows[own], chains[own], longer, carried))

    def _next(self, done: Schedule, ledgers: Array) -> Schedule | None:
        """The run to follow an unconverged one, if any can be afforded."""
        left = (self.sampler.max_moves or 0) - moves_made(ledgers).max()
        iterations, draws = left / ledgers["moves"].max(), self.sampler.draws
        # Edges lock pulses into their first arrangement, and slower cooling finds a better one.
        locked = self.model.kernel in EDGES and not can_rewire(self.model, self.design)
        if locked and not done.begin:
            warmup = SLOW_WARMUP_STEP * int(0.6 * iterations / SLOW_WARMUP_STEP)
            if warmup > done.warmup + draws:
                return Schedule(done.end, warmup, draws)
        fresh = draws - int(CARRIED_SHARE * draws)
        thin = int(iterations / fresh)  # the last run takes all the moves that are left
        if thin >= 4 * done.thin:
            thin = 2 * done.thin
        return Schedule(done.end, 0, fresh, thin) if thin >= done.thin else None

    def _diagnose(self, draws: Draws, kept: Kept, y: Array) -> tuple[Array, Array]:
        """The worst of the likelihood, noise, narrowing and curves, at the peak and even steps."""
        seen = np.flatnonzero(np.isfinite(y).any(0))
        total = np.nansum(y[:, seen] - np.nanmedian(y), 0)
        steps = (np.arange(WATCHED_PLACES) + 0.5) / WATCHED_PLACES * len(seen)
        places = seen[[*steps.astype(int), np.abs(total).argmax()]]
        blocks = draws.curves(self.engine, self.design.x[places], self.design.bin_width[places])
        watched = np.column_stack(
            [
                kept.log_likelihood.ravel(),
                *(draws.values[name] for name in ("noise", "narrowing") if name in draws.values),
                *(curves.reshape(len(draws), -1) for _, curves in blocks),
            ]
        )
        rhat, ess = rhat_and_ess(watched.T.reshape(-1, *kept.log_likelihood.shape))
        return np.fmax.reduce(rhat), np.fmin.reduce(ess)
