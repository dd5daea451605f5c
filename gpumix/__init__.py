"""A Bayesian intensity density for every pixel of a recording."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpumix.api import fit, open
    from gpumix.beam import centroid
    from gpumix.comparison import compare
    from gpumix.reporting import report
    from gpumix.results.exporting import export
    from gpumix.results.result import Fit
    from gpumix.settings import Prior, Sampler
    from gpumix.simulation import simulate
    from gpumix.status import Status
    from gpumix.sweeping.api import sweep

__all__ = [
    "Fit",
    "Prior",
    "Sampler",
    "Status",
    "centroid",
    "compare",
    "export",
    "fit",
    "open",
    "report",
    "simulate",
    "sweep",
]

# Imported on first use, so that `gpumix --help` does not wait for xarray.
_HOMES = {
    "centroid": "beam",
    "compare": "comparison",
    "export": "results.exporting",
    "fit": "api",
    "open": "api",
    "report": "reporting",
    "Fit": "results.result",
    "Prior": "settings",
    "Sampler": "settings",
    "simulate": "simulation",
    "Status": "status",
    "sweep": "sweeping.api",
}
_PACKAGES = ("lark", "plot", "rivals")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("gpumix")
    if name in _PACKAGES:
        return import_module(f"gpumix.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'gpumix' has no attribute {name!r}")
    return getattr(import_module(f"gpumix.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
