"""What every reader returns: the arrays of a file, described but not yet read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from gpumix.readers.blocks import Absent, Blocks
from gpumix.recording import TIME_NAMES

PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")
COLOURS = ("red", "green", "blue", "alpha")


@dataclass(frozen=True)
class Stored:
    array: Any  # Blocks, NumPy or Dask
    axes: tuple[str, ...] = ()  # empty where the file does not name them
    attrs: Mapping[str, Any] = field(default_factory=dict)  # units, frame_rate, CF packing
    labels: Mapping[str, Sequence[Any] | np.ndarray] = field(default_factory=dict)  # by axis
    label_units: Mapping[str, str] = field(default_factory=dict)
    index: tuple[int | slice, ...] = ()  # the part that is meant, such as one colour
    either_end_is_time: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        parts = self.index or (slice(None),) * self.array.ndim
        sizes = zip(self.array.shape, parts, strict=True)
        return tuple(size for size, part in sizes if isinstance(part, slice))

    @property
    def time_axis(self) -> int:
        return next((i for i, axis in enumerate(self.axes) if axis.lower() in TIME_NAMES), 0)

    def load(self, source: str, absent: Absent) -> Any:
        """The unpacked values in native byte order, lazy unless they were in memory."""
        array = self.array.to_dask(source, absent) if isinstance(self.array, Blocks) else self.array
        if self.index:
            array = array[self.index]
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        if packing := {name: self.attrs[name] for name in PACKING if name in self.attrs}:
            packed = xr.DataArray(array, attrs=packing).to_dataset(name="values")
            array = xr.decode_cf(packed)["values"].data
        return array


# By path within the file. The only array of a format that has no names is "".
Contents = dict[str, Stored]


def fill_means_missing(fill: Any, attrs: Mapping[str, Any]) -> bool:
    """Whether unwritten chunks come out as NaN anyway."""
    return fill is not None and bool(np.isnan(fill) or fill == attrs.get("_FillValue"))


def inherit(group_attrs: Mapping[str, Any], attrs: Mapping[str, Any]) -> dict[str, Any]:
    """A group's frame rate holds for the arrays in it, as does its list of coordinates."""
    rate = attrs.get("frame_rate") or group_attrs.get("frame_rate")
    coordinates = f"{attrs.get('coordinates', '')} {group_attrs.get('coordinates', '')}"
    return {**attrs, "frame_rate": rate, "coordinates": coordinates}


def plain_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """HDF5 and NetCDF hand back text as bytes, and numbers as arrays of one."""
    return {name: _plain(value) for name, value in attrs.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.flat[0]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def distinct(names: Sequence[str | None]) -> list[str]:
    """The names, with positions standing in for those that are blank or repeated."""
    return [
        name if name and names.count(name) == 1 else str(position)
        for position, name in enumerate(names)
    ]
