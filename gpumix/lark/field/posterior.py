"""The log posterior of both models, and its gradient, for a batch of chains.

A position holds, in order: the log of the expected total; contrasts that split it among the
terms; the parameters that have normal priors, standardised; and the sources' coordinates.
The data fix the total far better than the split, and so each gets an axis of its own.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from gpumix.lark.field.design import Design
from gpumix.lark.field.smoothers import Pullback, Smoother
from gpumix.lark.field.sources import GATE_SD, Sources, coordinates
from gpumix.rows import Array

# A scale is never cut to fewer conditional standard deviations than this. Where sources trade
# places, a step that suits the one that was slowed down would be too long for its successor.
STIFFNESS, TRADING_STIFFNESS = 6, 40


@dataclass(frozen=True)
class GammaSizes:
    """Independent gamma priors on how many cases each term is expected to give."""

    shape: float
    mean: float

    def log_density(self, log_sizes: Array, log_shape: Array) -> tuple[Array, Array, Array]:
        """Of the logs, with its gradients by both arguments."""
        relative = np.exp(log_sizes) / self.mean
        density = self.shape * (log_sizes - relative).sum(1)
        return density, self.shape * (1 - relative), np.zeros_like(log_shape)


@dataclass(frozen=True)
class LogNormalSize:
    """A log-normal prior on the only term's size, divided by a power of the sources' shape."""

    log_median: float
    spread: float
    power: int

    def log_density(self, log_sizes: Array, log_shape: Array) -> tuple[Array, Array, Array]:
        score = (log_sizes[:, 0] - self.power * log_shape - self.log_median) / self.spread
        return -(score**2) / 2, -score[:, None] / self.spread, self.power * score / self.spread


@dataclass(frozen=True)
class Priors:
    """The sources' log shape, the kernel's parameters and the log risk ratios are jointly normal.

    In that order, they are `centre + mixing @ standard normals`.
    """

    centre: Array
    mixing: Array
    sizes: GammaSizes | LogNormalSize
    exposures: Array  # the population's mean factor, for the latent term and any others


class State(NamedTuple):
    shares: Array  # of the terms, among people whose relative factors are average
    log_sizes: Array  # each term's cases, were its sources average too
    coefficients: Array  # sizes over exposures
    log_shape: Array
    kernel: Array
    log_ratios: Array
    sources: Sources
    field: Array
    unplace: Pullback
    unsmooth: Pullback


class Posterior:
    def __init__(self, design: Design, smoother: Smoother, priors: Priors) -> None:
        self.design, self.smoother, self.priors = design, smoother, priors
        self.terms = len(priors.exposures)
        self.globals = self.terms + len(priors.centre)
        lengths = [self.globals, smoother.sources, smoother.sources, smoother.shifts]
        # The gates of a few strong sources are stiff, and at full speed they trap a chain.
        self.scales = np.repeat([1, 1, GATE_SD / 2 if smoother.shifts else GATE_SD, 1], lengths)
        self.stiffness = TRADING_STIFFNESS if smoother.trades_places else STIFFNESS
        self._body, self._gate, self._shifts = starmap(slice, pairwise(accumulate(lengths)))
        self.excess = design.excess[:, : self.terms - 1]
        everyone = design.everyone
        self.relative_mean = design.excess[everyone, 0] @ design.relative[everyone]
        self._relative = design.relative - self.relative_mean
        self._reach = design.latent[everyone].sum(0) / priors.exposures[0]
        self._contrasts = helmert(self.terms)
        self._starts = np.flatnonzero(np.diff(design.observation, prepend=-1))
        self._transposed = design.latent.T

    def start(self, around: Array, rng: np.random.Generator) -> Array:
        """Positions with the given global coordinates, and sources drawn roughly to fit the data.

        From the prior, they would leave clusters with no source in reach, and no pull on any.
        """
        position = np.zeros((len(around), len(self.scales)))
        position[:, : self.globals] = around
        state = self.state(position)
        even = np.ones((len(around), self.smoother.columns))
        flat, unsmooth = self.smoother.smooth(even, state.kernel)
        sizes = state.shares * np.exp(around[:, :1])
        state = state._replace(field=flat, coefficients=sizes / self.priors.exposures)
        # The likelihood's gradient is the cases that a node attracts, less those it expects.
        exposure, surplus = sizes[:, :1] * self._reach, self._likelihood_gradients(state)[0]
        expected, _ = self.smoother.gather(unsmooth(exposure)[0].clip(0))
        found, shifts = self.smoother.gather(unsmooth(exposure + surplus)[0].clip(0))

        shape = np.exp(state.log_shape)[:, None]
        boosted = rng.gamma(shape + found + 1) / (1 + expected / shape)
        log_gammas = np.log(boosted) - rng.exponential(size=found.shape) / (shape + found)
        return np.hstack([around, *coordinates(log_gammas, shape, rng), shifts])

    def scattered(self, chains: int, rng: np.random.Generator) -> Array:
        """Global coordinates for chains that know nothing yet."""
        around = rng.normal(0, 0.3, (chains, self.globals))
        around[:, 0] = np.log(self.design.counts.sum())
        return around

    def first_root(self) -> Array:
        """A guess at the global coordinates' posterior standard deviations, as a matrix."""
        noise = self.design.counts.sum() ** -0.5
        return np.diag([noise / 2, *[min(0.5, np.sqrt(noise))] * (self.globals - 1)])

    def state(self, position: Array) -> State:
        normals = self.priors.centre + position[:, self.terms : self.globals] @ self.priors.mixing.T
        first_ratio = normals.shape[1] - self._relative.shape[1]
        kernel = normals[:, 1:first_ratio]
        sources = Sources(position[:, self._body], position[:, self._gate], np.exp(normals[:, :1]))
        masses, unplace = self.smoother.place(sources.values, position[:, self._shifts])
        field, unsmooth = self.smoother.smooth(masses, kernel)

        logits = position[:, 1 : self.terms] @ self._contrasts
        log_shares = logits - np.logaddexp.reduce(logits, 1, keepdims=True)
        log_sizes = position[:, :1] + log_shares
        log_sizes[:, 0] -= np.log(field @ self._reach)  # a shear, so it needs no Jacobian
        return State(
            np.exp(log_shares), log_sizes, np.exp(log_sizes) / self.priors.exposures,
            normals[:, 0], kernel, normals[:, first_ratio:], sources, field, unplace, unsmooth,
        )  # fmt: skip

    def log_density(self, position: Array) -> Array:
        """Always in double precision."""
        state = self.state(position.astype(float))
        means = self._sum(self._rows(state)[0])
        normals = np.hstack(
            [position[:, self.terms : self.globals], position[:, self._shifts]], dtype=float
        )
        return (
            np.vecdot(self.design.counts, np.log(means[:, :-1]))
            - means[:, -1]
            + self.priors.sizes.log_density(state.log_sizes, state.log_shape)[0]
            - np.vecdot(normals, normals) / 2
            + state.sources.log_prior()
        )

    def gradient(self, position: Array) -> Array:
        """In the position's precision. Its rounding errors cost acceptance, but cause no bias."""
        state = self.state(position)
        by_field, by_log_sizes, by_ratios = self._likelihood_gradients(state)
        _, *by_prior = self.priors.sizes.log_density(state.log_sizes, state.log_shape)
        by_log_sizes += by_prior[0]
        by_field -= (by_log_sizes[:, 0] / (state.field @ self._reach))[:, None] * self._reach
        by_masses, by_kernel = state.unsmooth(by_field.astype(position.dtype))
        by_values, by_shifts = state.unplace(by_masses)
        by_body, by_gate, by_shape = state.sources.gradients(by_values)

        by_total = by_log_sizes.sum(1, keepdims=True)
        by_contrasts = (by_log_sizes - by_total * state.shares) @ self._contrasts.T
        by_normals = np.concatenate([(by_shape + by_prior[1])[:, None], by_kernel, by_ratios], 1)
        by_normals = by_normals @ self.priors.mixing - position[:, self.terms : self.globals]
        parts = [
            by_total,
            by_contrasts,
            by_normals,
            by_body,
            by_gate,
            by_shifts - position[:, self._shifts],
        ]
        return np.concatenate(parts, 1, dtype=position.dtype)

    def _rows(self, state: State) -> tuple[Array, Array, Array | float]:
        """Each row's expected cases, its latent exposure, and its relative factors' effect."""
        latent = np.ascontiguousarray((self.design.latent @ state.field.T).T)
        rows = state.coefficients[:, :1] * latent
        if self.terms > 1:
            rows += state.coefficients[:, 1:] @ self.excess.T
        if not self._relative.size:
            return rows, latent, 1.0
        multipliers = np.exp(state.log_ratios @ self._relative.T)
        return rows * multipliers, latent, multipliers

    def _sum(self, rows: Array) -> Array:
        """Over each observation, which has one row unless there are relative factors."""
        return np.add.reduceat(rows, self._starts, 1) if self._relative.size else rows

    def _likelihood_gradients(self, state: State) -> tuple[Array, Array, Array]:
        """By the field, the log sizes and the log risk ratios."""
        rows, latent, multipliers = self._rows(state)
        means = self._sum(rows)
        by_rows, by_ratios = np.full_like(means, -1.0), state.log_ratios
        by_rows[:, :-1] = self.design.counts / means[:, :-1]
        if self._relative.size:
            by_rows = by_rows[:, self.design.observation]
            by_ratios = (by_rows * rows) @ self._relative
            by_rows *= multipliers
        by_field = np.ascontiguousarray((self._transposed @ by_rows.T).T)
        by_terms = np.concatenate([np.vecdot(by_rows, latent)[:, None], by_rows @ self.excess], 1)
        return by_field * state.coefficients[:, :1], by_terms * state.coefficients, by_ratios
