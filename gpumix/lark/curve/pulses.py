"""The pulse table. Pulses have no identity between draws, so like ones are gathered."""

import numpy as np

from gpumix.lark.curve.draws import Draws
from gpumix.rows import Array

MAX_DRAWS, SEED_DRAWS = 250, 20
MIN_PROBABILITY = 0.05
MATCH = np.array([1.0, 1.2, 1.5])  # how far a match may lie in widths, log width and log height
INTERVALS = ("time", "height", "width")
PER_PULSE = (*INTERVALS, "asymmetry", "tail", "lag", "share")


def pulse_table(draws: Draws, height: float, rows: int) -> list[dict[str, Array]]:
    """Each pulse's medians and 90% limits, and the share of draws that have it."""
    draws = draws[:: -(-len(draws) // MAX_DRAWS)]
    counted = draws.counted(height)
    draw = np.nonzero(counted)[0]
    pulses = {name: draws.values[name][counted] for name in PER_PULSE if name in draws.values}
    signs = np.sign(pulses["height"])
    places = np.c_[pulses["time"], np.log(pulses["width"]), np.log(np.abs(pulses["height"]))]

    def matches(centre: Array, among: Array) -> Array:
        """The nearest in each draw, if it is near enough."""
        reach = MATCH * [np.exp(centre[1]), 1, 1]
        among = among[np.abs(places[among, 0] - centre[0]) < reach[0]]
        distance = (((places[among] - centre) / reach) ** 2).sum(1)
        near = among[np.argsort(distance)[: (distance < 1).sum()]]
        return near[np.unique(draw[near], return_index=True)[1]]

    table, free = [], np.ones(len(draw), bool)
    seeds = np.flatnonzero(draw % max(len(draws) // SEED_DRAWS, 1) == 0)
    for seed in seeds[np.argsort(-places[seeds, 2])]:
        if not free[seed]:
            continue
        among, members = np.flatnonzero(free & (signs == signs[seed])), np.array([seed])
        for _ in range(3):  # the seed may be an outlier
            found = matches(np.median(places[members], 0), among)
            members = found if len(found) else members
        free[members] = False
        if len(members) >= MIN_PROBABILITY * len(draws):
            row = {name: np.median(values[members], 0) for name, values in pulses.items()}
            for name in INTERVALS:
                limits = np.quantile(pulses[name][members], [0.05, 0.95])
                row[f"{name}_low"], row[f"{name}_high"] = limits
            table.append(row | {"probability": np.array(len(members) / len(draws))})
    likeliest = sorted(table, key=lambda row: -row["probability"])[:rows]
    return sorted(likeliest, key=lambda row: float(row["time"]))


def count_probabilities(counts: Array, capacity: int) -> Array:
    return np.bincount(counts, minlength=capacity + 1) / len(counts)
