"""Arrays that are already open: NumPy, CuPy, Dask, Zarr, HDF5, xarray, pandas, or plain lists."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gpumix.readers.hdf5 import stored_dataset
from gpumix.readers.stored import Contents, Stored
from gpumix.readers.zarr_stores import node_contents


def array_contents(data: Any) -> Contents:
    library = type(data).__module__.partition(".")[0]
    if library == "zarr":
        return node_contents(data, "the data")
    if library == "h5py" and hasattr(data, "dtype"):
        return {"": stored_dataset(data, reopen=False)}
    if isinstance(data, pd.DataFrame):
        return {str(name): Stored(column.to_numpy()) for name, column in data.items()}
    if isinstance(data, xr.Dataset):
        return _indexes(data) | {str(name): _labelled(array) for name, array in data.items()}
    if isinstance(data, xr.DataArray):
        return _indexes(data) | {"": _labelled(data)}
    return {"": Stored(_numpy_or_dask(data))}


def _indexes(data: xr.Dataset | xr.DataArray) -> Contents:
    return {
        str(dim): Stored(data[dim].values, (str(dim),), data[dim].attrs)
        for dim in data.dims
        if dim in data.coords
    }


def _labelled(array: xr.DataArray) -> Stored:
    axes = tuple(str(dim) for dim in array.dims)
    return Stored(_numpy_or_dask(array.data), () if axes[:1] == ("dim_0",) else axes, array.attrs)


def _numpy_or_dask(data: Any) -> Any:
    if isinstance(data, np.ma.MaskedArray):  # np.asarray would unmask it
        return np.ma.filled(data.astype(np.result_type(data, np.float32)), np.nan)
    if hasattr(data, "__cuda_array_interface__"):
        return data.get()
    return data if hasattr(data, "dask") else np.asarray(data)
