"""Telling a container's measurements from the coordinates that describe them."""

import math
import posixpath
from dataclasses import replace

import numpy as np

from gpumix.readers.clock import is_time, is_time_or_index, rate_of_times, split_unit
from gpumix.readers.stored import Contents, Stored, inherit
from gpumix.recording import MAX_FRAMES
from gpumix.rows import Array

REFERRING_ATTRS = ("coordinates", "bounds")


def measurements(contents: Contents, source: str) -> Contents:
    """The arrays that could be fitted, each with its labels and its frame rate."""
    if set(contents) == {""}:
        return contents
    auxiliary = {
        name
        for stored in contents.values()
        for attr in REFERRING_ATTRS
        for name in str(stored.attrs.get(attr, "")).split()
    }
    if (rate := contents.get("frame_rate")) and math.prod(rate.shape) == 1:
        group_attrs = {"frame_rate": _values(rate, source).item()}
        contents = {p: replace(s, attrs=inherit(group_attrs, s.attrs)) for p, s in contents.items()}
    coordinates = {path: s for path, s in contents.items() if _is_coordinate(_leaf(path), s)}
    return {
        path: _described(stored, _visible_from(path, coordinates), source)
        for path, stored in contents.items()
        if path not in coordinates
        and _leaf(path) not in auxiliary
        and stored.array.dtype.kind in "iuf"
        and (math.prod(stored.shape) != 1 or path == "dark")  # a dark level may be one number
    }


def _leaf(path: str) -> str:
    """Without its groups. A slash may also belong to a unit, as in 'Time (1/s)' or 't/ms'."""
    name, unit = split_unit(path)
    return posixpath.basename(name) + path[len(name) :] if unit else posixpath.basename(path)


def _is_coordinate(name: str, stored: Stored) -> bool:
    return len(stored.shape) == 1 and (stored.axes == (name,) or is_time_or_index(name))


def _visible_from(path: str, coordinates: Contents) -> Contents:
    """Those of its own group and of the groups above it, the nearest winning."""
    return {
        _leaf(other): coordinates[other]
        for other in sorted(coordinates, key=len)
        if path.startswith(other.removesuffix(_leaf(other)))
        and 0 < coordinates[other].shape[0] <= MAX_FRAMES
    }


def _described(stored: Stored, coordinates: Contents, source: str) -> Stored:
    labels, label_units, attrs = dict(stored.labels), {}, dict(stored.attrs)
    for name, coordinate in coordinates.items():
        is_clock = is_time(name) or name in stored.axes[stored.time_axis :][:1]
        if is_clock and coordinate.shape[0] in stored.shape and not attrs.get("frame_rate"):
            unit = coordinate.attrs.get("units") or split_unit(name)[1]
            attrs["frame_rate"] = rate_of_times(_values(coordinate, source), unit)
        if name in stored.axes:
            labels[name] = _values(coordinate, source)
            units = str(coordinate.attrs.get("units") or "")
            if units and "since" not in units:  # xarray would reopen those as dates, or fail to
                label_units[name] = units
    return replace(stored, labels=labels, label_units=label_units, attrs=attrs)


def _values(coordinate: Stored, source: str) -> Array:
    return np.asarray(coordinate.load(source, "fill"))
