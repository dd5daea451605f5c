"""Each series as a small table of (value, count) nodes, so that a chain's cost ignores N."""

from dataclasses import dataclass

import numpy as np

from gpumix.calibration.calibrate import Series
from gpumix.calibration.levels import stands_out
from gpumix.loops import run_loop
from gpumix.rows import Array, Rows

NODES, FINE_NODES = 128, 512
CENSORED_NODES = 2  # the counts below and above the limits come first, as in kernels/table.h
SPIKE_SHARE = 0.01  # of the samples; a smaller tie is no spike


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
    rows = len(series)
    values, logs = np.zeros((2, rows, nodes))
    counts = np.zeros((rows, nodes), np.int32)
    counts[:, 0], counts[:, 1] = series.below, series.above
    used, width = np.full(rows, CENSORED_NODES), np.empty(rows)
    ties, neighbours = np.zeros((2, rows, round(1 / SPIKE_SHARE)), np.int32)
    run_loop(
        "fill_tables", series.values, series.below, series.stop, SPIKE_SHARE * series.samples,
        values, logs, counts, used, width, ties, neighbours,
    )  # fmt: skip
    spiked = np.logical_or.reduce(stands_out(ties, neighbours, 3), 1)
    return Table(values, logs, counts, used, width, spiked)
