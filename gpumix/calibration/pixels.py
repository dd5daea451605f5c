"""A batch of raw series, as a job receives it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpumix.rows import Array, Rows


@dataclass(frozen=True)
class Pixels(Rows):
    raw: Array  # (series, time), NaN where a frame is missing
    peaks: Array  # the same for the brightest pixel of a sum; (series, 0) for single pixels
    keys: Array  # for the random numbers
    places: Array  # (series, 3): the window, row and column that went into the key
    # The rest are scene.Background's.
    level: Array
    noise: Array
    level_error: Array
    pedestal: Array

    @classmethod
    def bare(cls, raw: Array, seed: int = 0) -> Self:
        """Series with no dark reference."""
        zeros, places = np.zeros(len(raw)), np.outer(np.arange(len(raw)), [0, 0, 1])
        keys = series_keys(seed, *places.T)
        return cls(raw, raw[:, :0], keys, places, zeros, zeros + np.nan, zeros, zeros)


def series_keys(seed: int | Array, *places: Array | int) -> Array:
    """A random key for each series, from a seed or a key and a place (window, row, column...)."""
    key = np.array(seed, np.uint64, ndmin=1)
    for place in (0, *places):
        key = (key ^ np.asarray(place, np.uint64)) + 0x9E3779B97F4A7C15  # SplitMix64
        key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9
        key = (key ^ (key >> 27)) * 0x94D049BB133111EB
        key ^= key >> 31
    return key
