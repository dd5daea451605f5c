"""Filling the posterior's wells over the kernel's parameters, so that chains can leave them.

A smooth hill can be cut into 2 x 2 wide kernels, or 3 x 2 narrower ones, and so on, and between
these the density of the parameters all but vanishes. So the chains sample the posterior divided
by a power of an estimate of that density, and their draws are weighted back (Invernizzi and
Parrinello's OPES). Any estimate gives the right answer; a good one gives it sooner.
"""

import numpy as np
from scipy.spatial.distance import cdist

from gpumix.rows import Array

POWER = 0.8
LOG_RANGE = 6  # densities further than this below the peak are left as they are
BANDWIDTH = 0.7  # in standard deviations within a well
MAX_CENTRES = 400


class Flood:
    """Gaussian bumps at the places that the chains have visited. It starts with none."""

    def __init__(self, dimensions: int) -> None:
        self.centres, self.heights = np.empty((0, dimensions)), np.empty(0)
        self.bandwidths = np.ones(dimensions)
        self._visits: list[tuple[Array, Array]] = []

    def rise(self, places: Array) -> None:
        """Add (chain, iteration, coordinate) visits that were made under the present flood."""
        self._visits.append((places, self.depth(places)))
        places, depths = (np.hstack(each) for each in zip(*self._visits, strict=True))
        within_wells = np.sqrt(np.mean(np.diff(places, axis=1) ** 2, (0, 1)) / 2)
        self.bandwidths = BANDWIDTH * within_wells.clip(1e-6)
        every = -(-depths.size // MAX_CENTRES)
        self.centres = np.concatenate(places[:, ::every])
        self.heights = np.exp(depths[:, ::every]).ravel()
        self.heights *= np.exp(LOG_RANGE) / self._bumps(self.centres).max()

    def depth(self, places: Array) -> Array:
        """What is taken from the log density, which is also the log of a draw's weight."""
        if not self.heights.size:
            return np.zeros(places.shape[:-1])
        bumps = self._bumps(places.reshape(-1, len(self.bandwidths)))
        return POWER * np.log1p(bumps).reshape(places.shape[:-1])

    def resampled(self, places: Array, count: int, rng: np.random.Generator) -> Array:
        """(chain, count): the iterations at even steps of each chain's weight, in order."""
        steps = (np.arange(count) + rng.random()) / count
        totals = np.exp(self.depth(places)).cumsum(1)
        return np.array([np.searchsorted(each, steps * each[-1]) for each in totals])

    def _bumps(self, places: Array) -> Array:
        distances = cdist(places / self.bandwidths, self.centres / self.bandwidths, "sqeuclidean")
        return np.exp(-distances / 2) @ self.heights
