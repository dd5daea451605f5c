"""MATLAB files. Version 7.3 is HDF5 and is read lazily; earlier ones are loaded whole."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.readers.blocks import Blocks, column_major
from gpumix.readers.hdf5 import hdf5_contents
from gpumix.readers.stored import Contents, Stored

NOT_NUMBERS = ("char", "logical")


def mat_contents(path: Path) -> Contents:
    from scipy.io import loadmat, matlab

    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] < 2:
            return _fields(loadmat(file, simplify_cells=True))
    return {
        name: _from_matlab(column_major(stored.array))
        for name, stored in hdf5_contents(path).items()
        if isinstance(stored.array, Blocks)
        and not name.startswith("#")
        and stored.attrs.get("MATLAB_class") not in NOT_NUMBERS
        and not stored.attrs.get("MATLAB_empty")
    }


def _fields(struct: dict[str, Any], prefix: str = "") -> Contents:
    contents: Contents = {}
    for name, value in struct.items():
        if isinstance(value, dict):
            contents |= _fields(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray | int | float) and np.size(value):
            contents[prefix + name] = _from_matlab(np.asarray(value))
    return contents


def _from_matlab(array: Any) -> Stored:
    """MATLAB stacks frames along the last axis, and files written from Python along the first."""
    stored = Stored(array, either_end_is_time=array.ndim == 3)
    if array.ndim == 2 and 1 in array.shape:  # MATLAB has no vectors, only thin matrices
        return replace(stored, index=tuple(0 if n == 1 else slice(None) for n in array.shape))
    return stored
