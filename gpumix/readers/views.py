"""Splitting an array into the (time, y, x) stacks that it holds: colours, channels, planes."""

import itertools
import math
from dataclasses import replace

from gpumix.readers.stored import Contents, Stored, distinct
from gpumix.recording import TIME_NAMES

CHANNEL_NAMES = ("c", "channel", "channels", "colour", "color", "rgb", "band")
MAX_VIEWS = 4096


def views(stored: Stored) -> Contents:
    """By name. An array that needs no choice has the single view ""."""
    shape = stored.shape
    if stored.either_end_is_time:
        return {
            "time-first": replace(stored, axes=("time", "y", "x")),
            "time-last": replace(stored, axes=("y", "x", "time")),
        }
    if not stored.axes and len(shape) == 4 and shape[-1] <= 4:
        stored = replace(stored, axes=("time", "y", "x", "channel"))
    extra = _extra_axes(stored)
    if not extra or math.prod(shape[axis] for axis in extra) > MAX_VIEWS:
        return {"": stored}

    kept = tuple(name for axis, name in enumerate(stored.axes) if axis not in extra)
    labels = {axis: _labels(stored, axis) for axis in extra if shape[axis] > 1}
    found = {}
    for positions in itertools.product(*(range(shape[axis]) for axis in extra)):
        place = dict(zip(extra, positions, strict=True))
        index = tuple(place.get(axis, slice(None)) for axis in range(len(shape)))
        name = ":".join(labels[axis][place[axis]] for axis in labels)
        found[name] = replace(stored, axes=kept, index=index)
    return found


def _extra_axes(stored: Stored) -> list[int]:
    """Those of an image that are neither y, x nor the one along which frames are stacked."""
    names = [name.lower() for name in stored.axes]
    if not {"y", "x"} <= set(names):
        return []
    others = [axis for axis, name in enumerate(names) if name not in ("y", "x")]
    # ImageJ and others label a plain stack's frames as z slices, with a time axis of one.
    stacking = min(
        (axis for axis in others if names[axis] not in CHANNEL_NAMES),
        key=lambda axis: (stored.shape[axis] == 1, names[axis] not in TIME_NAMES),
        default=None,
    )
    return [axis for axis in others if axis != stacking]


def _labels(stored: Stored, axis: int) -> list[str]:
    name, size = stored.axes[axis], stored.shape[axis]
    labels = [str(label) for label in stored.labels.get(name, ())][:size]
    prefix = "" if name.lower() in CHANNEL_NAMES else name
    return [prefix + label for label in distinct(labels + [""] * (size - len(labels)))]
