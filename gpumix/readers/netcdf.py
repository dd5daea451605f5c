"""NetCDF files: the classic format through SciPy, and NetCDF-4 as the HDF5 that it is."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.readers.blocks import Blocks, Region, one_frame
from gpumix.readers.hdf5 import hdf5_contents
from gpumix.readers.stored import Contents, Stored, inherit, plain_attrs
from gpumix.rows import Array

UNWRITTEN_FLOAT = 9.969209968386869e36


def netcdf_contents(path: Path) -> Contents:
    with path.open("rb") as file:
        if file.read(3) != b"CDF":
            return hdf5_contents(path)
        file.seek(0)
        with _open(file) as dataset:
            return {
                name: _stored(path, name, variable, dataset._attributes)
                for name, variable in dataset.variables.items()
            }


def _open(file: Any) -> Any:
    """Mapped, or SciPy would load it all. It is closed after each read to free the pages."""
    from scipy.io import netcdf_file

    return netcdf_file(file, mmap=True)


def _stored(path: Path, name: str, variable: Any, file_attrs: dict[str, Any]) -> Stored:
    shape, dtype = variable.shape, variable.data.dtype
    attrs = plain_attrs(inherit(file_attrs, variable._attributes))
    if not shape:
        return Stored(np.array(variable.data), attrs=attrs)
    if dtype.kind == "f" and "missing_value" not in attrs:
        attrs.setdefault("_FillValue", dtype.type(UNWRITTEN_FLOAT))
    blocks = Blocks(partial(_read, path, name), shape, dtype, one_frame(shape))
    return Stored(blocks, variable.dimensions, attrs)


def _read(path: Path, name: str, region: Region) -> Array:
    with path.open("rb") as file, _open(file) as dataset:
        return dataset.variables[name][region].copy()
