"""The rival models by name: fit one to data, or build one from parameters."""

import inspect
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpumix import checks
from gpumix.calibration.calibrate import MIN_SAMPLES, Series, calibrate
from gpumix.calibration.pixels import Pixels
from gpumix.rivals.classic import ExponentiatedWeibull, Gamma, GammaGamma, K, LogNormal
from gpumix.rivals.laguerre import GammaLaguerre
from gpumix.rivals.mixtures import GammaMixture, KernelDensity
from gpumix.rivals.model import Model
from gpumix.rivals.parametric import Parametric
from gpumix.rivals.rival import Rival
from gpumix.rows import Array
from gpumix.sampling.tabulate import NODES, Table, tabulate
from gpumix.settings import Camera

CLASSIC: dict[str, type[Parametric]] = {
    "gamma": Gamma,
    "lognormal": LogNormal,
    "gamma_gamma": GammaGamma,
    "k": K,
    "exponentiated_weibull": ExponentiatedWeibull,
}
MODELS: dict[str, type[Model]] = {
    **CLASSIC,
    "gamma_mixture": GammaMixture,
    "kde": KernelDensity,
    "gamma_laguerre": GammaLaguerre,
}
BATCH_ROWS = 512


def lookup(name: str) -> type[Model]:
    if name not in MODELS:
        raise ValueError(f"unknown model {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name]


def fit(
    name: str,
    data: ArrayLike,
    method: str | None = None,
    *,
    saturation: float | None = None,
    **options: Any,
) -> Rival:
    """Fit a model to each series of a (time,) or (time, series...) array.

    Samples at or below zero, and at or above `saturation`, are censored. The options are
    `components` for "gamma_mixture" and `degree` for "gamma_laguerre".
    """
    family = lookup(name)
    method = family.choose_method(method)
    if unknown := options.keys() - list(inspect.signature(family._fit).parameters)[3:]:
        raise ValueError(f"{name} has no option {min(unknown)!r}")
    if saturation is not None:
        checks.number("saturation", saturation, 0)
    samples = _real("data", data)
    if not samples.ndim or not samples.size or len(samples) < MIN_SAMPLES:
        raise ValueError(
            f"data must be (time, ...) with at least {MIN_SAMPLES} times, not {samples.shape}"
        )

    raw = samples.reshape(len(samples), -1).T
    batches = [
        _fit_rows(family, raw[start : start + BATCH_ROWS], saturation, method, options)
        for start in range(0, len(raw), BATCH_ROWS)
    ]
    model = family(*map(np.concatenate, zip(*batches, strict=True)))
    return Rival(name, model, samples.shape[1:])


def build(name: str, **parameters: ArrayLike) -> Rival:
    """A model with the given parameters, which broadcast against each other."""
    family = lookup(name)
    names = [field.name for field in fields(family)]
    if set(parameters) != set(names):
        raise ValueError(f"{name} takes {', '.join(names)}, not {', '.join(parameters) or 'none'}")
    values = {key: _real(key, parameters[key]).astype(float) for key in names}
    # Every parameter gets a last axis for components, so that they broadcast alike.
    listed = family.listed_parameters
    padded = [np.atleast_1d(v) if key in listed else v[..., None] for key, v in values.items()]
    try:
        full = np.broadcast_arrays(*padded)
    except ValueError:
        shapes = ", ".join(f"{key} {value.shape}" for key, value in values.items())
        raise ValueError(f"the parameters' shapes do not match: {shapes}") from None
    for key, part in zip(names, full, strict=True):
        _check_parameter(key, part)
    rows = {key: part.reshape(-1, part.shape[-1]) for key, part in zip(names, full, strict=True)}
    model = family(*(np.array(v if key in listed else v[:, 0]) for key, v in rows.items()))
    return Rival(name, model, full[0].shape[:-1])


def _real(name: str, values: ArrayLike) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "iubf":
        raise ValueError(f"{name} must be real numbers, not {array.dtype}")
    return array


def _check_parameter(name: str, value: Array) -> None:
    """NaN passes: it stands for an unfitted series."""
    if not value.size or np.isinf(value).any():
        raise ValueError(f"{name} must hold finite numbers")
    if name == "weight":
        if (value < 0).any() or (np.abs(value.sum(-1) - 1) > 1e-5).any():
            raise ValueError("weight must be non-negative and sum to 1 along its last axis")
    elif name != "coefficients" and (value <= 0).any():
        raise ValueError(f"{name} must be positive, not {np.nanmin(value):g}")


def _fit_rows(
    family: type[Model], raw: Array, saturation: float | None, method: str, options: dict[str, Any]
) -> list[Array]:
    """Each parameter in the data's units, NaN for series that cannot be fitted."""
    calibrated = calibrate(Pixels.bare(raw), Camera(saturation=saturation))
    series = calibrated.series[calibrated.fittable]
    model = family.fit(series, _table(series), method, **options).rescaled(series.scale)
    parameters = []
    for fitted in model.parameters.values():
        parameters.append(np.full((len(raw), *fitted.shape[1:]), np.nan))
        parameters[-1][calibrated.fittable] = fitted
    return parameters


def _table(series: Series) -> Table:
    """`tabulate` needs a row, but a batch may have none that can be fitted."""
    if len(series):
        return tabulate(series)
    by_node, by_row = np.empty((0, NODES)), np.empty(0)
    return Table(by_node, by_node, by_node, by_row, by_row, by_row)
