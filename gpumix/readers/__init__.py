"""Turns a path, a URL or an array into a Recording, without loading large files."""

import os
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from gpumix.pipeline.slabs import gather
from gpumix.readers.arrays import array_contents
from gpumix.readers.blocks import Absent
from gpumix.readers.choose import choose, choose_dark, choose_with_dark
from gpumix.readers.coordinates import measurements
from gpumix.readers.errors import InputError
from gpumix.readers.formats import file_contents
from gpumix.readers.raw import RawLayout
from gpumix.readers.stored import Contents, Stored
from gpumix.recording import Recording
from gpumix.rows import Array

__all__ = ["Absent", "RawLayout", "read", "read_array", "read_dark"]

MAX_ARRAY_VALUES = 2**27
MAX_LOADED_DARK_BYTES = 2**26


def read(
    data: Any,
    variable: str | int | None = None,
    raw: RawLayout | None = None,
    absent: Absent = "refuse",
) -> Recording:
    """Open a recording.

    `variable` chooses among several arrays, columns or channels, and `raw` describes a file
    with no header. Chunks or planes that the file lacks are refused, unless `absent` reads
    them as "missing" (NaN) or as the file's "fill" value.
    """
    arrays, source = _open(data, raw, absent)
    stored, dark = choose_with_dark(arrays, _name(variable), source)
    recording = _recording(stored, source, absent)
    return recording if dark is None else replace(recording, dark=_dark(dark, source, absent))


def read_dark(
    data: Any,
    variable: str | int | None = None,
    raw: RawLayout | None = None,
    absent: Absent = "refuse",
) -> Array:
    """A dark reference as stored: a stack, a frame, a series or a number. Large stacks are lazy."""
    arrays, source = _open(data, raw, absent)
    return _dark(choose_dark(arrays, _name(variable), source), source, absent)


def read_array(path: str | os.PathLike[str]) -> Array:
    """The only array of a file, in memory and with its axes as stored."""
    arrays, source = _open(path, None, "refuse")
    stored = choose(arrays, None, source)[1]
    if np.prod(stored.shape, dtype=float) > MAX_ARRAY_VALUES:
        raise InputError(
            f"{source} has shape {stored.shape}, and the limit is {MAX_ARRAY_VALUES:,} values"
        )
    return np.asarray(stored.load(source, "refuse"))


def _name(variable: str | int | None) -> str | None:
    return None if variable is None else str(variable)


def _open(data: Any, raw: RawLayout | None, absent: Absent) -> tuple[Contents, str]:
    if absent not in get_args(Absent):
        raise ValueError(f"absent must be one of {get_args(Absent)}, not {absent!r}")
    if isinstance(data, str | os.PathLike):
        source = os.fspath(data)
        contents = file_contents(source, raw)
    elif raw is None:
        source, contents = "the data", array_contents(data)
    else:
        raise ValueError("a raw layout describes a file, but the data is already an array")
    return measurements(contents, source), source


def _is_one_image(stored: Stored) -> bool:
    return sorted(axis.lower() for axis in stored.axes) == ["x", "y"]


def _recording(stored: Stored, source: str, absent: Absent, *, masks: bool = False) -> Recording:
    frames, axes = stored.load(source, absent), stored.axes
    if masks and frames.dtype == bool:
        frames = frames.astype(np.uint8)
    if _is_one_image(stored):
        frames, axes = frames[np.newaxis], ("time", *axes)
    units = stored.attrs.get("units")
    recording = Recording.from_array(
        frames,
        axes,
        frame_rate=_frame_rate(stored),
        units=str(units) if units else None,
        source=source,
        coord_units=dict(stored.label_units),
    )
    labelled = [dim for dim in recording.dims if dim in stored.labels]
    return replace(recording, coords={dim: np.asarray(stored.labels[dim]) for dim in labelled})


def _frame_rate(stored: Stored) -> float | None:
    rate = stored.attrs.get("frame_rate")
    return float(rate) if isinstance(rate, int | float | np.number) and 0 < rate < np.inf else None


def _dark(stored: Stored, source: str, absent: Absent) -> Array:
    if not stored.shape:
        return np.asarray(stored.load(source, absent))
    frames = _recording(stored, source, absent, masks=True).frames
    if _is_one_image(stored):
        return gather(frames)[0]
    return frames if frames.ndim == 3 and frames.nbytes > MAX_LOADED_DARK_BYTES else gather(frames)
