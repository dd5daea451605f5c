"""The colours of maps and of models, in a plot and in the report alike."""

from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple, Self

import numpy as np
import xarray as xr
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize

from gpumix.plot.places import flag_names
from gpumix.plot.style import HISTOGRAM, INK, PALETTE, UNFITTED
from gpumix.rivals import MODELS
from gpumix.rows import Array

COLOURS = "viridis"
# Flagged pixels keep their pattern, in greys that no clean pixel has.
GREYS = LinearSegmentedColormap.from_list("flagged", ["#6f737a", "#c9ccd1"])
CATEGORIES = (*PALETTE, INK, "#f0e442", "#882255", "#99ddbb", "#ffaabb", "#666633")
NAMES = {
    "gamma_gamma": "gamma-gamma",
    "k": "K",
    "exponentiated_weibull": "exp. Weibull",
    "kde": "KDE",
    "gamma_laguerre": "gamma-Laguerre",
}
ROBUST = 0.02, 0.98  # quantiles
LOG_RATIO = 100  # a map that spans more than this has a logarithmic scale
MAX_DECADES = 8


@dataclass(frozen=True)
class ColourScale:
    low: float
    high: float
    log: bool

    @classmethod
    def robust(cls, values: Array, clean: Array, log: bool | None = None) -> Self:
        """From the clean values if there are any, so that a bad pixel cannot flatten the rest."""
        usable = np.isfinite(values) & ((values > 0) | (not log))
        chosen = values[usable & clean if (usable & clean).any() else usable].astype(float)
        if not chosen.size:
            return cls(0, 1, False)
        low, high = map(float, np.quantile(chosen, ROBUST))
        if low == high:
            low, high = float(chosen.min()), float(chosen.max())
        if low == high:
            low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
        log = 0 < LOG_RATIO * low < high if log is None else log
        return cls(max(low, high / 10**MAX_DECADES) if log else low, high, log)

    def norm(self) -> Normalize:
        return (LogNorm if self.log else Normalize)(self.low, self.high)


class Look(NamedTuple):
    words: str
    colour: str
    dashes: tuple[float, ...]  # rivals often coincide


def model_look(name: str) -> Look:
    """A model looks the same in every plot."""
    if name not in MODELS:
        return Look("DP-GaMM" if name == "mixture" else name, INK, ())
    place = list(MODELS).index(name)
    words = NAMES.get(name, name.replace("_", " "))
    return Look(words, PALETTE[place % len(PALETTE)], ((), (5, 2), (1.5, 1.5))[place % 3])


def categories(values: xr.DataArray) -> tuple[Array, list[str], list[str]]:
    """For a map of statuses or winners: each pixel's code, and each code's name and colour."""
    kinds, codes = np.unique(values.values, return_inverse=True)
    if "flag_masks" in values.attrs:
        names, loud = [flag_names(int(status)) or "clean" for status in kinds], cycle(CATEGORIES)
        quiet = {"clean": HISTOGRAM, "masked": UNFITTED}
        return codes, names, [quiet.get(name) or next(loud) for name in names]
    meanings = dict(
        zip(values.attrs["flag_values"], values.attrs["flag_meanings"].split(), strict=True)
    )
    undecided = {-1: HISTOGRAM, -2: UNFITTED}
    looks = [model_look(meanings[kind]) for kind in kinds]
    colours = [undecided.get(kind, look.colour) for kind, look in zip(kinds, looks, strict=True)]
    return codes, [look.words.replace("_", " ") for look in looks], colours
