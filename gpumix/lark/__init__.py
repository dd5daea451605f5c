"""Levy adaptive regression kernels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpumix.lark.curve.api import fit_curve
    from gpumix.lark.curve.result import CurveFit
    from gpumix.lark.field.intensity import fit_field
    from gpumix.lark.field.layers import Areas, Grid, Points
    from gpumix.lark.field.result import FieldFit, RiskFit
    from gpumix.lark.field.risk import fit_risk
    from gpumix.lark.field.settings import FieldPrior, FieldSampler, RiskPrior

__all__ = [
    "Areas",
    "CurveFit",
    "FieldFit",
    "FieldPrior",
    "FieldSampler",
    "Grid",
    "Points",
    "RiskFit",
    "RiskPrior",
    "fit_curve",
    "fit_field",
    "fit_risk",
]

# Imported on first use, so that `gpumix --help` does not wait for xarray.
_HOMES = {
    "fit_curve": "curve.api",
    "CurveFit": "curve.result",
    "fit_field": "field.intensity",
    "fit_risk": "field.risk",
    **dict.fromkeys(["Areas", "Grid", "Points"], "field.layers"),
    **dict.fromkeys(["FieldFit", "RiskFit"], "field.result"),
    **dict.fromkeys(["FieldPrior", "FieldSampler", "RiskPrior"], "field.settings"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpumix.lark' has no attribute {name!r}")
    return getattr(import_module(f"gpumix.lark.{_HOMES[name]}"), name)
