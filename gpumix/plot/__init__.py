"""Matplotlib plots of fits, comparisons and sweeps. See docs/plots.md."""

from gpumix.plot.comparisons import rivals, scores
from gpumix.plot.densities import density
from gpumix.plot.link import bit_errors, fades
from gpumix.plot.maps import map, si_by_radius
from gpumix.plot.mixing import autocorrelation, trace
from gpumix.plot.sweeps import sweep_curves, sweep_grid

__all__ = [
    "autocorrelation",
    "bit_errors",
    "density",
    "fades",
    "map",
    "rivals",
    "scores",
    "si_by_radius",
    "sweep_curves",
    "sweep_grid",
    "trace",
]
