"""Levy adaptive regression kernels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpumix.lark.curve.api import fit_curve
    from gpumix.lark.curve.result import CurveFit

__all__ = ["CurveFit", "fit_curve"]

# Imported on first use, so that `gpumix --help` does not wait for xarray.
_HOMES = {"fit_curve": "curve.api", "CurveFit": "curve.result"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpumix.lark' has no attribute {name!r}")
    return getattr(import_module(f"gpumix.lark.{_HOMES[name]}"), name)
