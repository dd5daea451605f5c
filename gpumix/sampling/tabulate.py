"""Each series as a small table of (value, count) nodes, so that a chain's cost ignores N."""

from dataclasses import dataclass

import numpy as np

from gpumix.calibration.calibrate import Series
from gpumix.calibration.levels import stands_out
from gpumix.rows import Array, Rows

NODES, FINE_NODES = 128, 512
CENSORED_NODES = 2  # the counts below and above the limits come first, as in kernels/table.h


@dataclass(frozen=True)
class Table(Rows):
    values: Array
    logs: Array
    counts: Array
    used: Array  # nodes from here on are empty
    cell_width: Array  # in log x
    spiked: Array  # one tied value towers over its neighbours, which no density can follow


def tabulate(series: Series, nodes: int = NODES) -> Table:
    """Cut log x into the finest equal cells that fit, and stand two nodes in for each cell."""
    row, value, count = _distinct_values(series)
    row_starts = np.flatnonzero(np.diff(row, prepend=-1))
    offset = np.log(value / value[row_starts][row])
    width = _finest_width(offset, row_starts, nodes - CENSORED_NODES)

    cell = np.floor(offset / width[row])
    cell_starts = np.flatnonzero(np.diff(cell, prepend=-1).astype(bool) | (offset == 0))
    node_value, node_count = _two_nodes(value, count, cell_starts)
    filled = node_count > 0
    node_row = np.repeat(row[cell_starts], 2)[filled]
    used = np.bincount(node_row)
    column = CENSORED_NODES + np.arange(len(node_row)) - (np.cumsum(used) - used)[node_row]

    values, logs = np.zeros((2, len(series), nodes))
    counts = np.zeros((len(series), nodes), np.int32)
    values[node_row, column] = node_value[filled]
    logs[node_row, column] = np.log(node_value[filled])
    counts[node_row, column] = node_count[filled]
    counts[:, 0], counts[:, 1] = series.below, series.above
    spiked = _spiked(count, row, row_starts, series.samples)
    return Table(values, logs, counts, CENSORED_NODES + used, width, spiked)


def _distinct_values(series: Series) -> tuple[Array, Array, Array]:
    """The row, value and count of every distinct uncensored value, all rows end to end."""
    column = np.arange(series.values.shape[1])
    is_new = (column >= series.below[:, None]) & (column < series.stop[:, None])
    is_new[:, 1:] &= series.values[:, 1:] != series.values[:, :-1]
    is_new[np.arange(len(series)), series.below] = True
    row, first = np.nonzero(is_new)
    last_in_row = np.diff(row, append=-1) != 0
    count = np.where(last_in_row, series.stop[row], np.roll(first, -1)) - first
    return row, series.values[is_new], count


def _finest_width(offset: Array, row_starts: Array, nodes: int) -> Array:
    """By bisection, to 3%. A cell takes two nodes, or one if it holds a single value."""
    lengths = np.diff(row_starts, append=len(offset))
    width = np.maximum.reduceat(offset, row_starts) / (nodes // 2 - 0.5)  # always enough
    takes_node = np.ones(len(offset), bool)
    for halvings in 2.0 ** np.arange(3, -6, -1):
        finer = width / 2**halvings
        cell = np.floor(offset / np.repeat(finer, lengths))
        np.not_equal(cell[2:], cell[:-2], out=takes_node[2:])
        takes_node[row_starts] = takes_node[row_starts + 1] = True
        width = np.where(np.add.reduceat(takes_node, row_starts, dtype=int) <= nodes, finer, width)
    return width


def _two_nodes(value: Array, count: Array, starts: Array) -> tuple[Array, Array]:
    """Two nodes a cell with its mean and deviation exactly, and its skewness nearly.

    A cell with two distinct values gets those back; with one, its second node is empty.
    """
    lengths = np.diff(starts, append=len(value))
    total = np.add.reduceat(count, starts)
    mean = np.add.reduceat(count * value, starts) / total
    centred = value / np.repeat(mean, lengths) - 1
    spread = count * centred**2
    deviation = np.sqrt(np.add.reduceat(spread, starts) / total) * (lengths > 1)
    skew = np.add.reduceat(spread * centred, starts) / total / np.maximum(deviation**3, 1e-300)
    lower = np.rint(total * (1 + skew / np.hypot(2, skew)) / 2)
    lower = np.where(lengths > 1, np.clip(lower, 1, total - 1), total)
    upper = total - lower
    lean = np.sqrt(np.maximum(upper, 1) / lower)
    lower_value = np.maximum(mean * (1 - deviation * lean), value[starts] / 2)
    values = np.stack([lower_value, mean * (1 + deviation / lean)], 1)
    return values.ravel(), np.stack([lower, upper], 1).ravel()


def _spiked(count: Array, row: Array, row_starts: Array, samples: Array) -> Array:
    previous, following = np.roll(count, 1), np.roll(count, -1)
    previous[row_starts] = following[row_starts - 1] = 0
    towers = stands_out(count, np.maximum(previous, following), 3) & (count > 0.01 * samples[row])
    return np.logical_or.reduceat(towers, row_starts)
