"""The posterior of both models, for a batch of chains. kernels/host/field.cpp evaluates it.

A position holds, in order: the log of the expected total; contrasts that split it among the
terms; the parameters that have normal priors, standardised; and the sources' coordinates.
The data fix the total far better than the split, and so each gets an axis of its own.
"""

import weakref
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from gpumix.lark.field.design import Design
from gpumix.lark.field.flooding import POWER, Flood
from gpumix.lark.field.native import in_blocks, one_row
from gpumix.lark.field.smoothers import Smoother
from gpumix.lark.field.sources import GATE_SD, coordinates
from gpumix.loops import run_loop
from gpumix.rows import Array

# A scale is never cut to fewer conditional standard deviations than this. Where sources trade
# places, a step that suits the one that was slowed down would be too long for its successor.
STIFFNESS, TRADING_STIFFNESS = 6, 40


class Sizes(NamedTuple):
    """The prior on how many cases each term is expected to give. Unset parts have no effect.

    Either each is gamma, or the only one is log-normal once divided by a power of the shape.
    """

    gamma_shape: float = 0
    gamma_mean: float = 1
    log_median: float = 0
    precision: float = 0
    power: int = 0


@dataclass(frozen=True)
class Priors:
    """The sources' log shape, the kernel's parameters and the log risk ratios are jointly normal.

    In that order, they are `centre + mixing @ standard normals`.
    """

    centre: Array
    mixing: Array
    sizes: Sizes
    exposures: Array  # the population's mean factor, for the latent term and any others


class State(NamedTuple):
    log_sizes: Array  # each term's cases, were its sources average too
    coefficients: Array  # sizes over exposures
    log_shape: Array
    kernel: Array
    log_ratios: Array
    sources: Array
    field: Array


class Posterior:
    def __init__(self, design: Design, smoother: Smoother, priors: Priors) -> None:
        self.design, self.smoother, self.priors = design, smoother, priors
        self.terms = len(priors.exposures)
        self.globals = self.terms + len(priors.centre)
        lengths = [self.globals, smoother.sources, smoother.sources, smoother.shifts]
        # The gates of a few strong sources are stiff, and at full speed they trap a chain.
        self.scales = np.repeat([1, 1, GATE_SD / 2 if smoother.shifts else GATE_SD, 1], lengths)
        self.stiffness = TRADING_STIFFNESS if smoother.trades_places else STIFFNESS
        self.kernel_scores = slice(self.terms + 1, self.globals - design.relative.shape[1])
        self.excess = design.excess[:, : self.terms - 1]
        everyone = design.everyone
        self.relative_mean = design.excess[everyone, 0] @ design.relative[everyone]
        self.flood = Flood(self.kernel_scores.stop - self.kernel_scores.start)
        self._model = self._compile()

    def _compile(self) -> int:
        design, priors, address = self.design, self.priors, np.zeros(1, np.int64)
        reach = design.latent[design.everyone].sum(0) / priors.exposures[0]
        relative = design.relative - self.relative_mean
        run_loop(
            "new_field", *in_blocks(design.latent),
            *one_row(design.observation, reach, self.excess.T, relative.T),
            *one_row(priors.centre, priors.mixing, priors.exposures, helmert(self.terms)),
            *priors.sizes, address,
        )  # fmt: skip
        weakref.finalize(self, run_loop, "delete_field", address)
        self.smoother.attach(address.item())
        return address.item()

    def start(self, around: Array, rng: np.random.Generator) -> Array:
        """Positions with the given global coordinates, and sources drawn roughly to fit the data.

        From the prior, they would leave clusters with no source in reach, and no pull on any.
        """
        # The likelihood's gradient is the cases that a column attracts, less those it expects.
        counts = self._counts(around)
        deficit, surplus = np.empty((2, len(around), self.smoother.columns))
        run_loop("field_surplus", around, 0 * counts, self._model, deficit)
        run_loop("field_surplus", around, counts, self._model, surplus)
        expected, _ = self.smoother.gather((-deficit).clip(0))
        found, shifts = self.smoother.gather((surplus - deficit).clip(0))

        shape = np.exp(self.priors.centre[0] + around[:, self.terms :] @ self.priors.mixing[:1].T)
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
        lengths = (
            self.terms,
            len(self.priors.centre),
            self.smoother.sources,
            self.smoother.basis.size,
        )
        log_sizes, normals, sources, field = (np.empty((len(position), n)) for n in lengths)
        run_loop("field_state", position, self._model, log_sizes, normals, sources, field)
        first_ratio = normals.shape[1] - len(self.relative_mean)
        return State(
            log_sizes, np.exp(log_sizes) / self.priors.exposures, normals[:, 0],
            normals[:, 1:first_ratio], normals[:, first_ratio:], sources, field,
        )  # fmt: skip

    def raise_flood(self, kernel_scores: Array) -> None:
        """From then on, the density and the trajectories are those of the flooded posterior."""
        self.flood.rise(kernel_scores)
        bumps = one_row(self.flood.centres.T, self.flood.bandwidths, self.flood.heights)
        run_loop("flood_field", *bumps, self.kernel_scores.start, POWER, self._model)

    def log_density(self, position: Array) -> Array:
        density = np.empty(len(position))
        run_loop("field_density", position, self._counts(position), self._model, density)
        return density - self.flood.depth(position[:, self.kernel_scores])

    def gradient(self, position: Array) -> Array:
        """Without the flood."""
        gradient = np.empty(position.shape)
        run_loop("field_gradient", position, self._counts(position), self._model, gradient)
        return gradient

    def leapfrog(
        self, position: Array, momentum: Array, strides: Array, root: Array, steps: int
    ) -> None:
        roots = np.broadcast_to(root, (len(position), *root.shape))
        counts = self._counts(position)
        run_loop("field_leapfrog", position, momentum, strides, roots, steps, counts, self._model)

    def _counts(self, position: Array) -> Array:
        return np.broadcast_to(self.design.counts, (len(position), self.design.counts.shape[-1]))
