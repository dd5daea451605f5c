"""Where the chains start.

Components merge far sooner than they split, and one that spans two separate peaks may never
split at all. So a chain starts with at least one component on each peak.
"""

import numpy as np

from gpumix.rows import Array, at
from gpumix.sampling.model import Priors, Problems, setting_of_each
from gpumix.sampling.spacing import MARKS

# Chains differ, so that R-hat notices one that is slow to gain or lose components.
GROUPS, GROUPS_OF_A_LONE_CHAIN = (3, 6, 2, 9), 18


def starting_states(problems: Problems, prior: Priors, chains: int) -> Array:
    """(series, chain, component, 4): weight, shape, mean and concentration."""
    models, size = problems.models, setting_of_each(prior, "components")[0]
    spacing = problems.spacing
    follows_valley, finest_gap = spacing.valleys(), np.minimum(*spacing.flanks)
    states = np.empty((len(models), chains, size, 4))
    states[..., 3] = setting_of_each(prior, "concentration")[:, None, None]
    for chain in range(chains):
        groups = GROUPS[chain % len(GROUPS)] if chains > 1 else GROUPS_OF_A_LONE_CHAIN
        begins = follows_valley | (np.arange(MARKS) % -(-MARKS // min(groups, size)) == 0)
        first = np.sort(np.where(begins, np.arange(MARKS), MARKS))[:, :size]
        states[:, chain, :, :3] = _components(spacing.marks, first, finest_gap, models)
    return states


def _components(marks: Array, first: Array, finest_gap: Array, models: Array) -> Array:
    """One on each run of marks from `first`. Those left over weigh next to nothing."""
    length = np.diff(first, append=MARKS)
    sums = np.c_[np.zeros(len(marks)), marks.cumsum(1)]
    total = at(sums, first + length) - at(sums, first)
    mean = np.where(length > 0, total / np.maximum(length, 1), marks[:, -1:])
    width = at(marks, first + length - 1) - at(marks, first)
    deviation = np.maximum(width / 2, mean * np.minimum(at(finest_gap, first), 1))
    deviation = np.maximum(deviation, 1.01 * models["min_deviation"][:, None])
    shape = np.maximum((mean / deviation) ** 2, mean / models["max_mean"][:, None])
    shape = np.minimum(shape, 0.99 * models["max_shape"][:, None])
    weight = length + 1e-4
    return np.stack([weight / weight.sum(1, keepdims=True), shape, mean], -1)
