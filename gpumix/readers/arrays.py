"""Arrays that are already open: NumPy, CuPy, Dask, Zarr, xarray, or plain lists."""

from typing import Any

import numpy as np
import xarray as xr

from gpumix.readers.choose import choose
from gpumix.recording import Recording


def read_array(data: Any, variable: str | None = None, source: str = "the data") -> Recording:
    if isinstance(data, xr.Dataset):
        shapes = {str(name): str(array.shape) for name, array in data.items() if array.ndim}
        data = data[choose(shapes, variable, source)]
    elif variable is not None:
        raise ValueError(f"{source} is a single array, so there is no {variable!r} to choose")

    if isinstance(data, xr.DataArray):
        names = [str(dim) for dim in data.dims]
        return Recording.from_array(
            _numpy_or_dask(data.data),
            () if names[:1] == ["dim_0"] else names,
            coords={dim: data[dim].values for dim in names if dim in data.coords},
            units=data.attrs.get("units"),
            source=source,
        )
    names = getattr(getattr(data, "metadata", None), "dimension_names", None) or []
    return Recording.from_array(_numpy_or_dask(data), names, source=source)


def _numpy_or_dask(data: Any) -> Any:
    if isinstance(data, np.ma.MaskedArray):  # np.asarray would unmask it
        return data.astype(np.result_type(data, np.float32)).filled(np.nan)
    if hasattr(data, "__cuda_array_interface__"):
        return data.get()
    if hasattr(data, "dask"):
        return data
    if hasattr(data, "chunks") and hasattr(data, "dtype"):  # Zarr and HDF5 arrays
        import dask.array

        return dask.array.from_array(data, data.chunks or "auto", name=False)
    return np.asarray(data)
