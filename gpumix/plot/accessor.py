"""`fit.plot`: the plots of a fit, as methods."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from matplotlib.axes import Axes

from gpumix.plot import densities, link, maps, mixing
from gpumix.results.result import Fit

P = ParamSpec("P")


def _method(
    plot: Callable[Concatenate[Fit, P], Axes],
) -> Callable[Concatenate["FitPlots", P], Axes]:
    @wraps(plot)
    def method(self: "FitPlots", /, *args: P.args, **options: P.kwargs) -> Axes:
        return plot(self.fit, *args, **options)

    return method


@dataclass(frozen=True, repr=False)
class FitPlots:
    """Each method takes `ax`, and returns the axes that it drew on."""

    fit: Fit

    map = _method(maps.map)
    si_by_radius = _method(maps.si_by_radius)
    density = _method(densities.density)
    fades = _method(link.fades)
    bit_errors = _method(link.bit_errors)
    trace = _method(mixing.trace)
    autocorrelation = _method(mixing.autocorrelation)

    def __call__(self, *args: Any, **options: Any) -> Axes:
        """The SI map, or the density of a single series."""
        return (self.map if self.fit.dims else self.density)(*args, **options)

    def __repr__(self) -> str:
        names = (name for name in vars(FitPlots) if not name.startswith("_"))
        return f"Plots of a fit: {', '.join(names)}"
