"""The constants and records of kernels/lark_*.h."""

from typing import Any

import numpy as np

MAX_CHANNELS = 8  # and energy bands
HEIGHT, TIME, WIDTH, SKEW, TAIL, LAG, SHARES = range(7)  # an atom's coordinates
LEVELS = SKEW
COORDINATES = LEVELS + 2 * MAX_CHANNELS
COUNTED_MOVES = ("birth", "death", "split", "merge", "update", "slide")  # as by `max_moves`
MOVES = (*COUNTED_MOVES, "noise", "narrowing", "swap", "flight", "probe", "withdraw", "rewire")
MAX_GROUP, MAX_UNKNOWNS, SLOPES = 6, 32, 5
TIME_LIMIT, SPARE_PULSES = 0.55, 4


def _fields(dtype: str, names: str, *shape: int) -> list[Any]:
    return [(name, dtype, shape) for name in names.split()]


def moves_made(ledgers: Any) -> Any:
    return ledgers["tried"][..., : len(COUNTED_MOVES)].sum(-1)


MODEL = np.dtype(
    [
        ("key", "u8"),
        *_fields("i4", "kernel noise channels bands capacity symmetric trend"),
        *_fields("u4", "free smooth"),  # bit sets: a pulse's coordinates, and those with a slope
        ("observed", "i4"),  # points in a channel
        *_fields("i4", "group_limit moves_per_pulse probes_per_move rewires_per_move flight_steps"),
        # Of the moves. Births include deaths and splits include merges; the rest are updates.
        *_fields("f4", "slide_share birth_share split_share"),
        ("widest_probe", "f4"),
        ("power", "f4"),  # of the likelihood: below 1 if the noise is correlated
        # A height u has the density |u|^(-1 - alpha) exp(-beta |u|) / exp(log_height_mass).
        *_fields("f4", "alpha beta min_height max_height log_height_mass min_width max_width"),
        *_fields("f4", "count_shape count_rate"),  # of the gamma prior on the expected count
        ("mark_spread", "f4", COORDINATES),
        # Each pair of centre and spread is a normal prior; that of the precision is on its log.
        ("level_centre", "f4", MAX_CHANNELS),
        *_fields("f4", "level_spread min_level"),
        ("precision_centre", "f4", MAX_CHANNELS),
        *_fields("f4", "precision_spread max_log_precision narrowing_centre narrowing_spread"),
        ("widest_bin", "f4"),
        ("log_energy", "f4", MAX_CHANNELS),
        ("response", "f4", (MAX_CHANNELS, MAX_CHANNELS)),
    ],
    align=True,
)
ATOM = np.dtype([("at", "f4", COORDINATES), ("is_background", "i4")])
FLYER = np.dtype(
    [("atom", ATOM), ("anchor", ATOM), *_fields("f4", "slack pace momentum force", COORDINATES)]
)
STATE = np.dtype([("count", "i4"), ("narrowing", "f4"), ("log_precision", "f4", MAX_CHANNELS)])
LEDGER = np.dtype([("moves", "i8"), *_fields("i8", "tried accepted", len(MOVES))])
