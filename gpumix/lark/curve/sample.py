"""Runs a batch's chains until they converge or their moves are spent."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpumix.diagnostics import autocovariance, converged, integrated_time, rhat_and_ess
from gpumix.engines import Engine, Schedule
from gpumix.lark.curve.chains import Chains, Kept, advance, start
from gpumix.lark.curve.design import Design
from gpumix.lark.curve.draws import Draws
from gpumix.lark.curve.model import Problems, pose
from gpumix.lark.curve.settings import CurveModel, CurveSampler
from gpumix.rows import Array

ANNEALED_SHARE = 0.6  # of the warm-up
GROWTH = 3  # of the run's length, at each extension
WATCHED_PLACES = 16
PILOT = Schedule(0, warmup=56, draws=4)
FIRST_CORRELATION = 8.0  # too little weight finds the broad features, and finds them cheaply
MIN_INDEPENDENT = 50  # samples that a series is always worth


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

    def posteriors(self, y: Array, keys: Array) -> Iterator[Posterior]:
        """Every series of (series, channel, point) data, once, as its chains finish."""
        problems = self._pose(y, keys, self._correlations(y, keys))
        first = Schedule(0, self.sampler.warmup, self.sampler.draws)
        pending = [(np.arange(len(y)), start(problems, self.sampler.chains), first)]
        while pending:
            rows, chains, schedule = pending.pop()
            chains, kept = self._advance(problems[rows], chains, schedule)
            thins = np.zeros(len(rows), int)
            for i, row in enumerate(rows):
                draws = Draws.from_chains(kept[i], problems[row], self.model, self.design)
                rhat, ess = self._diagnose(draws, kept[i], y[row])
                if not converged(rhat, ess):
                    thins[i] = self._next_thin(chains.ledgers[i], schedule.thin)
                if not thins[i]:
                    yield Posterior(row, problems[row], draws, rhat, ess, chains.ledgers[i])
            # The run so far becomes warm-up, and one more iteration resets their length.
            for thin in set(thins.tolist()) - {0}:
                longer = Schedule(schedule.end, 1, schedule.draws, thin)
                pending.append((rows[thins == thin], chains[thins == thin], longer))

    def _pose(self, y: Array, keys: Array, correlation: Array) -> Problems:
        return pose(y, keys, correlation, self.design, self.model, self.sampler)

    def _advance(self, problems: Problems, chains: Chains, plan: Schedule) -> tuple[Chains, Kept]:
        design = self.design
        axis = design.axis(design.x[design.order], design.bin_width[design.order])
        annealed = 0 if plan.begin else int(ANNEALED_SHARE * plan.warmup)
        return advance(self.engine, problems, axis, chains, plan, annealed)

    def _next_thin(self, ledgers: Array, thin: int) -> int:
        """0 if no longer run can be afforded. The last one takes all the moves that are left."""
        spent = ledgers["tried"][:, 0].sum(1).mean()
        per_thin = ledgers["moves"][:, 0].mean() * self.sampler.draws
        affordable = int((self.sampler.max_moves - spent) / per_thin)
        if affordable >= GROWTH * thin * (1 + GROWTH):
            return GROWTH * thin
        return affordable if affordable >= thin else 0

    def _diagnose(self, draws: Draws, kept: Kept, y: Array) -> tuple[Array, Array]:
        """The worst of the likelihood, the noise, and the curve at its peak and at even steps."""
        order = self.design.order
        seen = order[np.isfinite(y).any(0)[order]]
        total = np.nansum(y[:, seen] - np.nanmedian(y), 0)
        steps = (np.arange(WATCHED_PLACES) + 0.5) / WATCHED_PLACES * len(seen)
        places = seen[[*steps.astype(int), np.abs(total).argmax()]]
        blocks = draws.curves(self.engine, self.design.x[places], self.design.bin_width[places])
        watched = np.column_stack(
            [
                kept.log_likelihood.ravel(),
                *draws.values.get("noise", np.empty((0, 0))).T,
                *(curves.sum(1) for _, curves in blocks),
            ]
        )
        rhat, ess = rhat_and_ess(watched.T.reshape(-1, *kept.log_likelihood.shape))
        return np.fmax.reduce(rhat), np.fmin.reduce(ess)

    def _correlations(self, y: Array, keys: Array) -> Array:
        """Points for each independent sample, from the residuals of two short runs.

        Left alone, correlated noise would be fitted with hundreds of false pulses.
        """
        found = np.full(len(y), self.model.correlation or 1.0)
        if self.model.correlation:
            return found
        rows = np.flatnonzero([_seems_correlated(series[:, self.design.order]) for series in y])
        most = np.maximum(np.isfinite(y[rows]).any(1).sum(1) / MIN_INDEPENDENT, 1)
        found[rows] = np.minimum(FIRST_CORRELATION, most)
        for _ in range(2 if len(rows) else 0):
            problems = self._pose(y[rows], keys[rows], found[rows])
            _, kept = self._advance(problems, start(problems, 1), PILOT)
            times = [
                self._residual_time(kept[i], problems[i], y[row]) for i, row in enumerate(rows)
            ]
            found[rows] = np.clip(times, 1, most)
        return np.where(found > 1.5, found, 1)

    def _residual_time(self, kept: Kept, problem: Problems, y: Array) -> float:
        design, draws = self.design, Draws.from_chains(kept, problem, self.model, self.design)
        mean = np.empty(y.shape)
        for block, curves in draws.curves(self.engine, design.x, design.bin_width):
            mean[:, block] = curves.mean(0)
        if self.model.counts:
            residuals = np.sqrt(y) - np.sqrt(mean * design.weight)
        else:
            residuals = (y - mean) / (mean if self.model.noise == "gamma" else 1)
            residuals *= np.sqrt(design.weight)
        residuals = np.nan_to_num(residuals)[:, design.order]
        limit = np.quantile(np.abs(residuals), 0.95)  # a few misfits are not noise
        covariance = autocovariance(residuals.clip(-limit, limit), pool=0)
        return float(integrated_time(covariance[None] / covariance[0])[0]) if limit else 1


def _seems_correlated(y: Array) -> bool:
    """Under independent noise, second differences are as large over one point as over two."""
    near, far = (
        np.abs(y[:, 2 * lag :] - 2 * y[:, lag:-lag] + y[:, : -2 * lag]).ravel() for lag in (1, 2)
    )
    near, far = near[np.isfinite(near)], far[np.isfinite(far)]
    if min(len(near), len(far)) < 2 * MIN_INDEPENDENT:
        return False
    # Trimmed means, since the medians of whole numbers move in jumps.
    typical_near, typical_far = (np.sort(d)[: 2 * len(d) // 3].mean() for d in (near, far))
    return bool(typical_far > (1.1 + 4 / np.sqrt(len(near))) * typical_near > 0)
