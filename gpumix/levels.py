"""What an instrument's discrete levels say about it. Every function takes sorted rows."""

import numpy as np

from gpumix.rows import Array, at, ranks, search

PROBES = (np.arange(63) + 0.5) / 63


def find_steps(ordered: Array, start: Array, stop: Array, whole: bool) -> tuple[Array, Array]:
    """The quantisation step of ordered[start:stop], in the value and in its log.

    At most one of the two is non-zero, and neither for continuous data. `whole` says that the
    data are integers, whose step is at least 1 even where too few values repeat to show it.
    """
    level = at(ordered, ranks(start, stop, PROBES))
    after = search(ordered, level, inclusive=True)
    repeats = (after - search(ordered, level) > 1).mean(1) > 0.2
    # The top level has no neighbour above, so it takes the gap below.
    top = after >= stop[:, None]
    lower = np.where(top, at(ordered, search(ordered, level) - 1), level)
    upper = np.where(top, level, at(ordered, after))

    def typical(gaps: Array) -> tuple[Array, Array]:
        gap = np.median(gaps, 1)
        return gap, np.median(np.abs(gaps / gap[:, None] - 1), 1)

    step, scatter = typical(upper - lower)
    log_step, log_scatter = typical(np.log(upper / lower))
    in_decibels = repeats & (log_scatter < scatter / 2) & (scatter > 1e-3)
    step = np.where(repeats & ~in_decibels, step, float(whole))
    return step, np.where(in_decibels, log_step, 0.0)


def stands_out(count: Array, neighbour: Array) -> Array:
    """Whether a level holds far more samples than a neighbouring level can account for."""
    return count > 3 * neighbour + 6 * np.sqrt(neighbour)
