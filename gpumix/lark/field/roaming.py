"""Sources that move, for fields made of a few strong clusters.

Tied to a lattice, nearly every source of such a field is shut, and a cluster can shift only
when a neighbour happens to open: the chains stick. But displacing the atoms of a gamma field
independently leaves its law alone. So a few sources, each holding about one atom and free to
wander from its home, give the same field with a smooth posterior.
"""

import math

import numpy as np

from gpumix.lark.field.bases import Lattice
from gpumix.lark.field.raster import Raster
from gpumix.lark.field.smoothers import Gaussian
from gpumix.rows import Array

MIN_HOMES = 6  # along an axis
TRADING_WIDTH = 0.3  # of the kernel, over the distance between homes


class RoamingGaussian(Gaussian):
    """A source's shift is standard normal, in units of the distance between homes."""

    def __init__(self, lattice: Lattice, cells_per_source: float, width: float = 0) -> None:
        super().__init__(lattice)
        lengths = np.array(lattice.shape)
        homes = np.ceil(lengths / cells_per_source ** (1 / len(lengths))).astype(int)
        homes = np.minimum(np.maximum(homes, MIN_HOMES), lengths)
        self._plots = Raster.even(np.outer(lengths, [0, 1]), homes)
        self._homes = self._plots.centres().T
        self._range = (lengths / homes)[:, None]
        self.trades_places = width > TRADING_WIDTH * lattice.spacing * self._range.mean()
        self.sources, self.shifts = int(homes.prod()), self._homes.size
        self.source_size *= lattice.size / self.sources
        self.roughness *= lattice.size / self.sources
        self.blur *= math.sqrt(2)  # one spline lays a source down, and another reads the field

    def gather(self, by_column: Array) -> tuple[Array, Array]:
        nodes = np.indices(self.basis.shape).reshape(len(self._homes), -1)
        owner = self._plots.locate(nodes.T)
        moments = np.insert((nodes - self._homes[:, owner]) / self._range, 0, 1, axis=0)
        sums = np.array([[np.bincount(owner, row * each) for each in moments] for row in by_column])
        shifts = sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)
        return sums[:, 0], shifts.reshape(len(sums), -1)
