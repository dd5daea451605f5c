"""Each pixel's level and read noise, from a NumPy or Dask stack of frames taken in the dark."""

import numpy as np
from scipy.special import ndtri

from gpumix.pipeline.slabs import pieces
from gpumix.rows import Array
from gpumix.scene.survey import moments

FRAMES_FOR_OWN_NOISE = 16  # with fewer, a pixel's own noise is too uncertain to subtract
STRAY_DEVIATIONS = 8
CLIPPED_SHARES = 0.05, 0.95


def without_strays(dark: Array) -> Array:
    """One dropped or lit frame among dozens would multiply the read noise."""
    brightness = np.zeros(len(dark))
    for (time, *_), piece in pieces(dark):
        brightness[time] += piece.reshape(len(piece), -1).sum(1, dtype=float) / dark[0].size
    if len(dark) < 5 or not np.isfinite(brightness).all():
        return dark
    distance = np.abs(brightness - np.median(brightness))
    deviation = np.quantile(distance, 0.75, method="lower") / ndtri(0.875)
    keep = distance <= STRAY_DEVIATIONS * deviation
    # Frames that mostly agree to the count leave no deviation, and one count is no stray.
    keep |= (distance <= 1) & (dark.dtype.kind in "iu")
    return dark if keep.all() else dark[keep]


def level_and_noise(dark: Array) -> tuple[Array, Array]:
    seen = moments(dark)
    level, noise = seen.mean, seen.deviation
    if min(piece.min() for _, piece in pieces(dark)) == 0:
        level, noise = _unclipped(dark, level, noise)
    if 1 < len(dark) < FRAMES_FOR_OWN_NOISE and np.isfinite(noise).any():
        noise = np.sqrt(np.nanmean(noise**2))
    return level, noise


@np.errstate(all="ignore")
def _unclipped(dark: Array, mean: Array, deviation: Array) -> tuple[Array, Array]:
    """A camera with no offset records half its noise as zero, which raises the mean and lowers
    the deviation. The share of zeros and the mean give back the normal behind them."""
    lit = moments(dark != 0).mean
    z, edge = ndtri(lit), 0.5 * (dark.dtype.kind in "iu")
    noise = (mean - edge * lit) / (z * lit + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
    # Noise under a count is mostly rounding, or dark photons, and neither is normal.
    clipped = (CLIPPED_SHARES[0] < lit) & (lit < CLIPPED_SHARES[1]) & (deviation > 2 * edge)
    return np.where(clipped, edge + z * noise, mean), np.where(clipped, noise, deviation)
