"""Hamiltonian Monte Carlo for chains that move in step, so that each call serves them all."""

import math
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

import numpy as np

from gpumix.rows import Array

ACCEPTANCE = 0.8
DURATION = 4.0  # of a mean trajectory, in posterior standard deviations
LEAST_STRIDE = 0.25  # of a global coordinate in one step, in conditional standard deviations
WINDOW_ENDS = (0.15, 0.3, 0.5, 0.85)  # as fractions of the warm-up


class Target(Protocol):
    globals: int  # the leading coordinates, whose covariance is learnt
    scales: Array  # of the others
    stiffness: int  # the fewest conditional standard deviations that a scale is cut to

    def log_density(self, position: Array) -> Array: ...

    def gradient(self, position: Array) -> Array: ...

    def leapfrog(
        self, position: Array, momentum: Array, strides: Array, root: Array, steps: int
    ) -> None:
        """In place. A step is `strides` times the momentum; for the globals, `root` times that."""


T = TypeVar("T", bound=Target)


class Chains(Generic[T]):
    def __init__(
        self,
        target: T,
        position: Array,
        root: Array,
        rng: np.random.Generator,
        max_steps: int,
        tick: Callable[[], object] = lambda: None,
    ) -> None:
        """`root` is a Cholesky factor of a first guess at the global coordinates' covariance."""
        self.target, self.root, self.rng = target, root, rng
        self.position = position.astype(np.float32)
        self.scales, self.max_steps = target.scales, max_steps
        self.step, self._tick = 0.05, tick

    @np.errstate(all="ignore")  # a trajectory that overflows ends in NaN, and is rejected
    def advance(self, max_steps: float = math.inf) -> float:
        """Make one transition, and return the mean chance of acceptance."""
        rng, chains = self.rng, len(self.position)
        steps = math.ceil(
            min(DURATION / self.step, self.max_steps, max_steps) * rng.uniform(0.5, 1.5)
        )
        # The occasional short step frees a chain from a corner too tight for the usual one.
        step = self.step * np.minimum(rng.uniform(0.2, 3, (chains, 1)), 1)
        momentum = np.empty_like(self.position)
        rng.standard_normal(dtype=np.float32, out=momentum)
        start_energy = self._energy(self.position, momentum)
        position = self.position.copy()
        self.target.leapfrog(position, momentum, step * self.scales, self.root, steps)

        log_ratio = start_energy - self._energy(position, momentum)
        chance = np.where(np.isfinite(log_ratio), np.exp(np.minimum(log_ratio, 0)), 0)
        accepted = rng.random(chains) < chance
        self.position = np.where(accepted[:, None], position, self.position)
        self._tick()
        return float(chance.mean())

    def _energy(self, position: Array, momentum: Array) -> Array:
        return np.square(momentum, dtype=float).sum(1) / 2 - self.target.log_density(position)

    def warm_up(self, iterations: int, max_steps: float = math.inf) -> list[Array]:
        """Tune the step and the covariance, and return the positions visited."""
        ends = [round(fraction * iterations) for fraction in WINDOW_ENDS]
        visited, window = [], []
        for iteration in range(1, iterations + 1):
            # Long trajectories are wasted until the chains have found the posterior.
            chance = self.advance(min(max_steps, 8 + 2 * iteration))
            window.append(self.position)
            self.step *= math.exp((chance - ACCEPTANCE) / (len(window) + 2) ** 0.7 * 1.5)
            if iteration in ends:
                if iteration > ends[0] and len(window) > 4:
                    self._learn_metric(np.array(window))
                window = []
            visited.append(self.position)
        return visited

    def _learn_metric(self, window: Array) -> None:
        split = self.target.globals
        # Each chain has its own, as each gives the strong clusters to different sources.
        # A coordinate that has moved little may only be slow, so it must also be held firmly.
        pull = np.sqrt(np.mean([self.target.gradient(each) ** 2 for each in window], 0)).clip(1e-6)
        free = np.fmax(2 * window.std(0), self.target.stiffness / pull)
        self.scales = np.minimum(free, self.target.scales)
        self.scales[:, :split] = 1
        window = window[..., :split].astype(float)
        centred = (window - window.mean(0)).reshape(-1, window.shape[2])
        covariance = centred.T @ centred / len(centred)
        trust = len(centred) / (len(centred) + 10 * len(covariance))
        variances = np.diag(covariance) + 1e-2 * (self.root**2).sum(1)
        covariance = trust * covariance + (1 - trust) * np.diag(variances)
        # Where the sources keep the step short, the others can go faster for free. The kernel's
        # width needs that to follow a ridge that is far longer than the window has shown.
        least = LEAST_STRIDE / self.step / np.sqrt(np.mean(pull[:, :split] ** 2, 0))
        shortfall = np.fmax(least**2 - np.diag(covariance), 0)
        self.root = np.linalg.cholesky(covariance + np.diag(shortfall))
