"""From held-out scores to differences, their errors, and a winner if there is one."""

import numpy as np

from gpumix.comparison.scoring import totals
from gpumix.rows import Array, at
from gpumix.summaries.temporal import time_by_blocks

NO_CLEAR_WINNER, NOT_COMPARED = -1, -2
CLEAR_ERRORS = 2
CLEAR_NATS = 4  # nearly equal models have tiny errors, which cross-validation underestimates
MAX_GAIN = 10  # nats on one sample


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def judge(scores: Array, present: Array, by_fold: Array) -> dict[str, Array]:
    """`scores` is (series, model, time), and zero where missing; `by_fold` has its sums."""
    total = by_fold.sum(2)
    best = total.argmax(1)
    rows = np.arange(len(best))
    gains = scores[rows, best, None] - scores
    lead = at(total, best)[:, None] - total

    fold_gains = by_fold[rows, best, None] - by_fold
    # Drift that is slower than the record shows only between the folds.
    between_folds = np.sqrt(by_fold.shape[2]) * fold_gains.std(2, ddof=1)
    error = np.maximum(_error_of_sum(gains, present), between_folds)
    beaten = _is_clear(lead, error)

    # One sample that a model finds impossible swells the error as much as the lead, and would
    # save that model. Capping the gains only understates the lead, so that test is safe too.
    wild = np.flatnonzero((~beaten & (gains > MAX_GAIN).any(2)).any(1))
    if len(wild):
        capped = np.minimum(gains[wild], MAX_GAIN)
        clear = _is_clear(totals(capped), _error_of_sum(capped, present[wild]))
        beaten[wild] |= clear & (gains[wild] > MAX_GAIN).any(2)
    return {
        "difference": 0 - lead,
        "difference_error": error,
        "tied": ~beaten,
        "best": best,
        "winner": np.where((~beaten).sum(1) == 1, best, NO_CLEAR_WINNER),
    }


def _is_clear(lead: Array, error: Array) -> Array:
    return (lead > CLEAR_ERRORS * error) & (lead > CLEAR_NATS)


def _error_of_sum(gains: Array, present: Array) -> Array:
    """Over time, allowing for serial correlation."""
    samples = present.sum(1)[:, None]
    centred = (gains - (gains.sum(2) / samples)[..., None]) * present[:, None]
    memory = time_by_blocks(centred.reshape(-1, gains.shape[2])).reshape(gains.shape[:2])
    return np.sqrt((centred**2).sum(2) * np.fmax(memory, 1))
