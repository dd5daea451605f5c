"""Quick looks at a whole recording: its pixels' moments, the beam, and any pedestal."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumix.pipeline.slabs import gather, pieces
from gpumix.rows import Array
from gpumix.scene.scene import Scene

PEDESTAL_FRAMES, PEDESTAL_PIXELS = 32, 64


@dataclass(frozen=True)
class Moments:
    count: Array
    mean: Array
    deviation: Array
    highest: Array


def float_slabs(frames: Any) -> Any:
    for region, slab in pieces(frames):
        yield region, np.where(np.isfinite(slab), slab.astype(float), np.nan)


@np.errstate(invalid="ignore", divide="ignore")
def moments(frames: Any) -> Moments:
    """Of each pixel through time, leaving out what is missing."""
    count, total, squares = np.zeros((3, 1, *frames.shape[1:]))
    origin, highest = np.full((2, *count.shape), np.nan)
    for (_, *space), piece in pieces(frames):
        at, seen = (slice(None), *space), np.isfinite(piece)
        piece = piece if seen.all() else np.where(seen, piece, np.nan)
        np.fmax(highest[at], np.fmax.reduce(piece), out=highest[at])
        if not count[at].all():
            # A pixel's first value keeps the squares small, and is the same for any chunks.
            first = np.take_along_axis(piece, seen.argmax(0, keepdims=True), 0)
            origin[at] = np.where(count[at], origin[at], first)
        offset = piece - origin[at]
        offset[~seen] = 0
        count[at] += seen.sum(0)
        total[at] += offset.sum(0)
        squares[at] += np.einsum("t...,t...->...", offset, offset)
    variance = np.maximum(squares - total**2 / count, 0) / (count - 1)
    return Moments(*(a[0, ...] for a in (count, origin + total / count, variance**0.5, highest)))


def find_pedestal(frames: Any) -> tuple[float, float] | None:
    """The level and noise of an offset that the darkest pixels rest on, if one is evident.

    Turbulence makes a beam's edge scintillate more than its core. A flat floor that is far
    steadier than the core is not light.
    """
    if frames.ndim < 3 or frames.shape[1] * frames.shape[2] < PEDESTAL_PIXELS:
        return None
    thin = 1 + int((frames.shape[1] * frames.shape[2]) ** 0.5) // 256
    first = gather(frames[:PEDESTAL_FRAMES, ::thin, ::thin])
    seen = moments(np.where(first == 0, np.nan, first))  # dropped frames would hide the floor
    alive = seen.deviation > 0
    if alive.sum() < PEDESTAL_PIXELS / 2 or (np.nan_to_num(first, posinf=0, neginf=0) % 1).any():
        return None
    order = np.argsort(seen.mean[alive])
    mean, deviation, few = seen.mean[alive][order], seen.deviation[alive][order], len(order) // 20
    level, noise = np.median(mean[:few]), np.median(deviation[:few])
    core = np.median(deviation[-few:] / mean[-few:])
    is_flat = mean[few] < level + 2 * noise
    is_steady = level > 0 and noise < min(min(0.2, core / 2) * level, 0.8 * level**0.5)
    return (float(level), float(noise)) if is_flat and is_steady else None


@np.errstate(invalid="ignore", divide="ignore")
def beam_profile(scene: Scene) -> Array:
    """Each pixel's mean above the background; NaN where it is unwanted, dead, stuck or clipped."""
    seen, background = moments(scene.intensity), scene.background
    profile = seen.mean - background.level - background.pedestal
    # Four fifths of the samples at the ceiling put the mean half a deviation below it.
    valid = scene.wanted & (seen.highest - seen.mean > seen.deviation / 2) & (seen.deviation > 0)
    valid &= (seen.count >= scene.length / 2) & np.isfinite(profile)
    if not (valid & (profile > 0)).any():
        raise ValueError(f"no valid pixel of {scene.source} is brighter than the dark")
    # A stuck pixel may still jitter, but far less than the other bright ones.
    flicker = seen.deviation / np.abs(profile)
    brightest = np.argsort(profile[valid])[-25:]
    valid &= flicker >= 0.1 * np.median(flicker[valid][brightest])
    return np.where(valid, profile, np.nan)


def centre_of(profile: Array, rows: Array, columns: Array) -> tuple[float, float]:
    weight = np.where(lit_part(profile), profile, 0)
    return float(weight.sum(1) @ rows / weight.sum()), float(weight.sum(0) @ columns / weight.sum())


def lit_part(profile: Array) -> Array:
    """A large dark surround would drag a centroid towards the middle of the frame."""
    return profile > np.nanmax(profile) / 1000
