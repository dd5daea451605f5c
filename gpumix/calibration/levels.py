"""What an instrument's discrete levels say about it. Every function takes sorted rows."""

import numpy as np

from gpumix.rows import Array, at, ranks, search

PROBES = (np.arange(63) + 0.5) / 63
NEIGHBOURS = 3
ABRUPT = 10  # samples
BLUR = 0.005  # of the highest value


def find_steps(ordered: Array, start: Array, stop: Array) -> tuple[Array, Array]:
    """The quantisation step of ordered[start:stop], in the value and in its log.

    At most one of the two is non-zero, and neither where too few values repeat for it to matter.
    """
    level = at(ordered, ranks(start, stop, PROBES))
    first, after = search(ordered, level), search(ordered, level, inclusive=True)
    repeats = (after - first > 1).mean(1) > 0.2
    # The top level has no neighbour above, so it takes the gap below.
    top = after >= stop[:, None]
    lower = np.where(top, at(ordered, first - 1), level)
    upper = np.where(top, level, at(ordered, after))

    def typical(gaps: Array) -> tuple[Array, Array]:
        """Sparse data skips levels, so the step is one of the smallest gaps."""
        gap = np.sort(gaps, 1)[:, len(PROBES) // 10]
        return gap, np.median(np.abs(gaps / gap[:, None] - 1), 1)

    step, scatter = typical(upper - lower)
    log_step, log_scatter = typical(np.log(upper / lower))
    in_decibels = repeats & (log_scatter < scatter / 2) & (scatter > 1e-3)
    return np.where(repeats & ~in_decibels, step, 0.0), np.where(in_decibels, log_step, 0.0)


def find_ceiling(ordered: Array, samples: Array) -> Array:
    """The level at the top where samples pile up, else infinity."""
    edges = [samples]
    for _ in range(1 + NEIGHBOURS):
        edges.append(search(ordered, at(ordered, edges[-1] - 1)))
    highest, counts = at(ordered, samples - 1), -np.diff(edges, axis=0)
    # A converter's full scale, such as 4095 or 65520, is all ones in binary and needs less proof.
    shortfall = 1 - np.frexp(highest)[0]
    full_scale = (np.frexp(shortfall)[0] == 0.5) & (shortfall <= 2**-8) & (counts[0] > 1)
    is_sharp = _piled(counts) | (full_scale & (counts[1] > 0))
    return np.where(is_sharp, highest, _blurred_ceiling(ordered, samples, highest))


def _blurred_ceiling(ordered: Array, samples: Array, highest: Array) -> Array:
    """The foot of a pile that noise has spread, as when an amplifier clips before the converter."""
    bands = search(ordered, highest[:, None] * (1 - BLUR * np.array([1, 2, 3, 4, 40])))
    counts, foot = -np.diff(bands, prepend=samples[:, None]), at(ordered, bands[:, 0])
    piled = stands_out(counts[:, 0], np.maximum(counts[:, 1:-1].max(1), 1), 3) & (foot < highest)
    # The upper of two steady levels is narrow too, but no tail runs into it.
    cuts_a_tail = (counts[:, 1:].sum(1) > counts[:, 0] / 4) & (counts[:, 0] < samples / 2)
    return np.where(piled & cuts_a_tail, foot, np.inf)


def find_floor(ordered: Array, in_decibels: Array | bool = False) -> Array:
    """The lowest value where samples pile up on it, else minus infinity."""
    edges = [np.zeros(len(ordered), int)]
    for _ in range(1 + NEIGHBOURS):
        edges.append(search(ordered, at(ordered, edges[-1]), inclusive=True))
    counts = np.diff(edges, axis=0)
    # Decibel steps are so wide that a pile hardly shows. But there is always a step further down,
    # and a bell curve through the lowest three says how many samples it should have held.
    missing = counts[0] * np.minimum((counts[0] / counts[1]) ** 2 * counts[2] / counts[1], 1)
    is_floor = _piled(counts) | (in_decibels & (missing >= ABRUPT) & (counts[-1] > 0))
    return np.where(is_floor, ordered[:, 0], -np.inf)


def runs_down_to(ordered: Array, start: Array, stop: Array, edge: Array) -> Array:
    """Whether ordered[start:stop] has a tail at the edge of the pile under it. If so the pile hides
    lower values; if not it is a level of its own, as when a beam is keyed off."""
    few = np.minimum(start, stop - start) // 20
    gap, to_median = at(ordered, np.c_[start + few, (start + stop) // 2]).T - edge
    return gap <= np.maximum(to_median, 0) / 4


def _piled(counts: Array) -> Array:
    """From the counts of the last level and its neighbours. Too few levels show no pile."""
    # Coarse levels in a tail fill up by half again from one to the next.
    expected = (counts[1:].T / 1.5 ** np.arange(NEIGHBOURS)).max(1)
    return stands_out(counts[0], expected, 2) & (counts[-1] > 0)


def stands_out(count: Array, neighbour: Array, factor: float) -> Array:
    """Whether a level holds far more samples than a neighbouring level can account for."""
    return count > factor * (neighbour + 2 * np.sqrt(neighbour))
