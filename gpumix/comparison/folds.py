"""Cuts series into folds, and calibrates what is left of each without the fold held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpumix.calibration.calibrate import MIN_SAMPLES, Calibrated, Series, calibrate
from gpumix.calibration.pixels import Pixels
from gpumix.rows import Array, Rows, at
from gpumix.scene import Scene
from gpumix.settings import Camera
from gpumix.settings.comparison import Folding
from gpumix.status import Status

MISSING = -1
BATCH_SAMPLES = 2**21
# No sample counts as less likely than this. A fit that ends in a cliff would score minus infinity
# beyond it, which leaves no total, difference or error.
LEAST_LIKELY = 1e-300


@dataclass(frozen=True)
class Split(Rows):
    """Series with one fold held out of each. Intensities are in units of `training.scale`."""

    training: Series
    refusal: Array  # why the training samples cannot be fitted, as a status; else 0
    held_out: Array  # NaN where a shorter fold is padded
    frames: Array  # where each held-out sample stood in time
    below: Array  # which are known only to lie under `low`
    above: Array  # and which over `high`
    low: Array
    high: Array

    @property
    def uncensored(self) -> Array:
        return ~(self.below | self.above | np.isnan(self.held_out))

    def scores(self, log_density: Array, log_below: Array, log_above: Array) -> Array:
        """Each held-out sample's score in the data's units, from a model's in these units."""
        logs = np.select(
            [self.below, self.above, self.uncensored], [log_below, log_above, log_density], 0
        )
        to_data_units = self.uncensored * np.log(self.training.scale)[:, None]
        return np.maximum(logs, np.log(LEAST_LIKELY)) - to_data_units


def check_folds(folding: Folding, scene: Scene) -> None:
    length = scene.window or scene.length
    if folding.folds > length or length - -(-length // folding.folds) < MIN_SAMPLES:
        raise ValueError(
            f"{length} frames are too few for {folding.folds} folds: each needs a frame, and "
            f"must leave {MIN_SAMPLES} to fit"
        )


def assign_folds(signal: Array, keys: Array, folding: Folding) -> Array:
    """The fold of every frame. Missing frames have none, so that folds are of equal size."""
    present = ~np.isnan(signal)
    rank = present.cumsum(1) - 1
    folds = np.where(present, rank * folding.folds // (rank[:, -1:] + 1), MISSING).astype(np.int8)
    if folding.split == "random":
        for own, seen, key in zip(folds, present, keys, strict=True):
            own[seen] = np.random.default_rng(key).permutation(own[seen])
    return folds


@np.errstate(all="ignore")  # as in calibrate, whose bad rows come here
def hold_out(pixels: Pixels, whole: Calibrated, held: Array, camera: Camera) -> Split:
    """`held` marks the frames to leave out. `whole` sets limits for scoring, never for fitting."""
    rest = calibrate(replace(pixels, raw=np.where(held, np.nan, pixels.raw)), camera)
    # Holding half the frames out looks to calibrate like losing them.
    reasons = rest.status & ~(Status.TOO_FEW_SAMPLES * (rest.series.samples >= MIN_SAMPLES))
    refusal = np.where(rest.fittable, 0, np.where(reasons, reasons, Status.COARSE))

    frames = np.argsort(~held, 1, kind="stable")[:, : max(held.sum(1).max(), 1)]
    signal = np.where(at(held, frames), at(whole.signal, frames), np.nan)
    # A pile-up that only the fold reveals must still not be scored as a density.
    known, scale = whole.series, rest.series.scale
    least, most = np.hsplit(known.quantiles([0, 1], uncensored=True), 2)
    below, above = signal / known.scale[:, None] < least, signal / known.scale[:, None] > most

    # If the minimum that was subtracted lies in the fold, the fit has another zero.
    shift = np.fmin.reduce(np.where(held, np.nan, whole.signal), 1) * camera.subtract_minimum
    held_out = (signal - shift[:, None]) / scale[:, None]
    low, high = (np.array([known.low, known.high]) * known.scale - shift) / scale
    low = np.where(shift > 0, np.maximum(low, rest.series.low), low)
    below |= (shift[:, None] > 0) & (held_out < low[:, None])
    return Split(rest.series, refusal, held_out, frames, below, above, low, high)


def splits(
    pixels: Pixels, whole: Calibrated, folding: Folding, camera: Camera, refusal: Array
) -> Iterator[tuple[Array, Array, Split]]:
    """Every fold of every series, as batches of the series' rows, the folds and their splits.

    One that leaves nothing fit to train on is skipped, and `refusal` gains its status.
    """
    folds = assign_folds(whole.signal, pixels.keys, folding)
    for pairs in batches(len(pixels) * folding.folds, BATCH_SAMPLES // folds.shape[1]):
        rows, fold = np.divmod(pairs, folding.folds)
        split = hold_out(pixels[rows], whole[rows], folds[rows] == fold[:, None], camera)
        np.bitwise_or.at(refusal, rows, split.refusal.astype(refusal.dtype))
        if (usable := split.refusal == 0).any():
            yield rows[usable], fold[usable], split[usable]


def batches(count: int, size: int) -> list[Array]:
    """The numbers up to `count`, in nearly equal runs of at most `size`, or else of one."""
    return np.array_split(np.arange(count), -(-count // max(size, 1))) if count else []
