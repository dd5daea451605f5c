"""What to distrust in a result, in sentences."""

import numpy as np
import xarray as xr

from gpumix.results.markup import Html, join, tag
from gpumix.results.overview import HEADLINES, count_statuses, typical_series
from gpumix.summaries.link import FIGURES

MEANINGS = {
    "constant": "It never changes, like a dead or stuck pixel, and was not fitted.",
    "dark": "Read noise or the detection limit hides much of the signal.",
    "saturated": "Bright samples were clipped, so the upper tail and the SI rest on the model.",
    "unconverged": "The chains disagree or mixed slowly. Fit again with more draws.",
    "drifting": "The level changes over the recording, which inflates the SI. Fit shorter windows.",
    "too_few_samples": "Too few frames are present, or independent, to pin a density down.",
    "coarse": "It varies by less than the instrument resolves, and was not fitted.",
    "spike": "Part of it is narrower than any density that can be fitted.",
    "pedestal": "No dark was given and the camera's offset seems to matter, so the SI reads low.",
    "masked": "It was left out.",
}
CORRELATED = 0.5  # independent frames for each frame


def flags(status: xr.DataArray) -> list[Html]:
    """The commonest first."""
    counts = count_statuses(status.values)
    found = []
    for name in sorted(counts, key=lambda name: -counts[name]):
        if name != "clean" and counts[name]:
            share = f": {counts[name]:,} of {status.size:,}" * bool(status.ndim)
            words = tag("strong", name.replace("_", " ").capitalize(), share, ".")
            found.append(join([words, " ", MEANINGS.get(name, "")]))
    return found


def correlation(maps: xr.Dataset) -> list[str]:
    n_eff = maps["n_eff"].values
    known = np.isfinite(n_eff)
    share = np.median(n_eff[known] / maps["samples"].values[known]) if known.any() else 1
    sentence = (
        f"Frames are correlated: about {1 / share:.2g} count as one. Intervals are widened for it."
    )
    return [sentence] if share < CORRELATED else []


def extrapolation(maps: xr.Dataset) -> list[str]:
    typical, found = typical_series(maps["status"].values, np.isfinite(maps["si"].values)), []
    for name, figure in FIGURES.items():
        if name in maps and typical.any():
            shares = maps[f"{name}_extrapolated"].values[typical].mean(0)
            found += [
                HEADLINES[name].format(argument) + f" in {share:.0%}" * bool(typical.ndim)
                for argument, share in zip(maps[figure.dim].values, shares, strict=True)
                if share >= 0.01
            ]
    which = "fitted" if maps["status"].values[typical].any() else "clean"
    of_what = f" of the {which} series" * bool(typical.ndim)
    sentence = f"Beyond the data, so resting on the model's tail: {'; '.join(found)}{of_what}."
    return [sentence] if found else []
