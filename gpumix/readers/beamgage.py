"""Ophir-Spiricon BeamGage .bgData: HDF5 with one group a frame."""

import io
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.readers.blocks import Shape, frame_by_frame
from gpumix.readers.errors import InputError
from gpumix.readers.stored import Contents, Stored, plain_attrs
from gpumix.rows import Array

MULTIPLIER = "ENERGY/POWER_CALIBRATION_MULTIPLIER"


def beamgage_contents(path: Path, file: Any) -> Contents:
    names = sorted((name for name in file["BG_DATA"] if name.isdigit()), key=int)
    if not names:
        raise InputError(f"{path} holds no frames")
    first = _frame(file["BG_DATA"][names[0]])
    read = partial(_read_frame, path, names, first.shape)
    blocks = frame_by_frame(read, (len(names),), first.shape, first.dtype)
    return {"": Stored(blocks, ("time", "y", "x"))}


def _read_frame(path: Path, names: list[str], shape: Shape, number: int) -> Array:
    import h5py

    with h5py.File(path, "r") as file:
        frame = _frame(file["BG_DATA"][names[number]])
    if frame.shape != shape:
        raise ValueError(f"frame {names[number]} has shape {frame.shape}, unlike the first")
    return frame


def _frame(group: Any) -> Array:
    data = group["DATA"]
    if not data.id.get_storage_size():
        raise ValueError(f"{data.name} was never written")
    if data.dtype.itemsize == 1:
        import tifffile

        return tifffile.imread(io.BytesIO(data[()].tobytes()))
    raw = group["RAWFRAME"]
    names = [name for name in ("HEIGHT", "WIDTH", "BITENCODING", MULTIPLIER) if name in raw]
    header = plain_attrs({name: raw[name][()] for name in names})
    values = data[()].reshape(header["HEIGHT"], header["WIDTH"])
    multiplier = header.get(MULTIPLIER) or _counts_per_unit(header["BITENCODING"])
    return values if multiplier == 1 else (values * float(multiplier)).astype(np.float32)


def _counts_per_unit(encoding: str) -> float:
    """Counts are shifted to the top of an int32, below its sign bit if they have none."""
    found = re.fullmatch(r"([LS])(?:\d+_)?(\d+)", encoding.strip(), re.I)
    if not found:
        raise ValueError(f"its bit encoding {encoding!r} is unknown")
    return 2.0 ** (int(found[2]) - (32 if found[1].upper() == "S" else 31))
