"""Cameras and their drivers write a dropped frame as zeros, which must not pass for a fade."""

import math

import numpy as np

from gpumix.pipeline.slabs import load, slab_regions
from gpumix.rows import Array
from gpumix.scene.scene import Scene

MIN_PIXELS = 64  # fewer might all be in one deep fade


def all_zero(slab: Array) -> Array:
    """For each frame."""
    return np.logical_not(slab.any(tuple(range(1, slab.ndim))))


def dropped_frames(scene: Scene, suspects: Array) -> Array:
    """Those of the suspects that are zero in the whole recording, so that a pixel's fit does not
    depend on which others were chosen with it."""
    frames = scene.whole_frames
    dropped = suspects & (frames.ndim == 3 and math.prod(frames.shape[1:]) >= MIN_PIXELS)
    for region in slab_regions(frames) if dropped.any() else ():
        if dropped[region[0]].any():
            dropped[region[0]] &= all_zero(load(frames[region]))
    return dropped & ~dropped.all()
