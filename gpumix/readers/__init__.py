"""Turns a path or an array into a Recording, without loading large files."""

import os
from pathlib import Path
from typing import Any

from gpumix.readers.arrays import read_array
from gpumix.readers.numpy_files import read_npy, read_npz
from gpumix.readers.zarr_stores import is_zarr, read_zarr
from gpumix.recording import Recording


def read(data: Any, variable: str | None = None) -> Recording:
    """`variable` chooses among the arrays of a file or Dataset that holds several."""
    if not isinstance(data, str | os.PathLike):
        return read_array(data, variable)
    path = Path(data).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    reader = {".npy": read_npy, ".npz": read_npz}.get(path.suffix.lower())
    if is_zarr(path):
        reader = read_zarr
    if reader is None:
        raise ValueError(f"{path} is not a Zarr store, a .npy file or a .npz file")
    return reader(path, variable)
