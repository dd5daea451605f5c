"""Which series can be fitted."""

import numpy as np

from gpumix.calibration.calibrate import MIN_SAMPLES
from gpumix.lark.curve.settings import CurveModel
from gpumix.rows import Array
from gpumix.status import Status


def invalid_values(y: Array, model: CurveModel) -> str:
    """What the noise model needs and these values lack, if anything."""
    seen = y[np.isfinite(y)]
    if model.counts and ((seen < 0) | (np.abs(seen - np.rint(seen)) > 0.01)).any():
        return "counts, which are whole and not negative"
    return "values above zero" if model.noise == "gamma" and (seen <= 0).any() else ""


def screen(y: Array, model: CurveModel) -> int:
    """Why a (channel, point) series cannot be fitted, or 0."""
    if np.isfinite(y).any(0).sum() < MIN_SAMPLES:
        return Status.TOO_FEW_SAMPLES
    if invalid_values(y, model):
        return Status.INVALID
    varies = np.fmax.reduce(y, 1) > np.fmin.reduce(y, 1)
    return 0 if varies.any() else Status.CONSTANT
