"""Where the chains start.

Components merge far sooner than they split, and one that spans two separate peaks may never
split at all. So a chain starts with at least one component on each peak.
"""

from functools import reduce

import numpy as np

from gpumix.calibration.calibrate import Series
from gpumix.rows import Array, at
from gpumix.sampling.model import Priors, Problems, setting_of_each

MARKS = 144  # evenly spaced quantiles, which stand for the samples
FLANK = 6  # marks on each side of a valley
# Chains differ, so that R-hat notices one that is slow to gain or lose components.
GROUPS, GROUPS_OF_A_LONE_CHAIN = (3, 6, 2, 9), 18


def starting_states(problems: Problems, prior: Priors, chains: int) -> Array:
    """(series, chain, component, 4): weight, shape, mean and concentration."""
    models, size = problems.models, setting_of_each(prior, "components")[0]
    marks = problems.series.quantiles(np.linspace(0.002, 0.998, MARKS), uncensored=True)
    follows_valley, finest_gap = _valleys(marks, problems.series)
    states = np.empty((len(models), chains, size, 4))
    states[..., 3] = setting_of_each(prior, "concentration")[:, None, None]
    for chain in range(chains):
        groups = GROUPS[chain % len(GROUPS)] if chains > 1 else GROUPS_OF_A_LONE_CHAIN
        begins = follows_valley | (np.arange(MARKS) % -(-MARKS // min(groups, size)) == 0)
        first = np.sort(np.where(begins, np.arange(MARKS), MARKS))[:, :size]
        states[:, chain, :, :3] = _components(marks, first, finest_gap, models)
    return states


def _valleys(marks: Array, series: Series) -> tuple[Array, Array]:
    """Whether the gap before each mark stands out from those on both sides, and the least of them
    all. Gaps are in log x. A false valley costs little, so the test is lenient."""
    resolution = series.step[:, None] / marks + series.log_step[:, None]
    gap = np.diff(np.log(marks), prepend=-np.inf) + 2 * resolution
    # A short series repeats its samples among the marks, which is no sign of a peak.
    padded = np.pad(np.where(gap > 0, gap, np.inf), [(0, 0), (FLANK, FLANK)], "edge")
    least = reduce(np.minimum, (padded[:, k : k + MARKS + FLANK + 1] for k in range(FLANK)))
    before, after = least[:, :MARKS], least[:, -MARKS:]
    is_widest = (gap >= np.roll(gap, 1, 1)) & (gap >= np.roll(gap, -1, 1))
    depth = 1.5 + 5 * MARKS / series.samples[:, None]  # gaps that hold few samples are noisy
    return is_widest & (gap > depth * np.maximum(before, after)), np.minimum(before, after)


def _components(marks: Array, first: Array, finest_gap: Array, models: Array) -> Array:
    """One on each run of marks from `first`. Those left over weigh next to nothing."""
    length = np.diff(first, append=MARKS)
    mean = at(marks, first + length // 2)
    width = at(marks, first + length - 1) - at(marks, first)
    deviation = np.maximum(width / 2, mean * np.minimum(at(finest_gap, first), 1))
    deviation = np.maximum(deviation, 1.01 * models["min_deviation"][:, None])
    shape = np.maximum((mean / deviation) ** 2, mean / models["max_mean"][:, None])
    shape = np.minimum(shape, 0.99 * models["max_shape"][:, None])
    weight = length + 1e-4
    return np.stack([weight / weight.sum(1, keepdims=True), shape, mean], -1)
