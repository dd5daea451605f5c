"""Writing maps as CSV, NetCDF or TIFF, for other programs."""

import json
import os
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gpumix.readers.errors import require

PLACE_DIMS = ("window", "series", "y", "x")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def export(maps: xr.Dataset, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write `maps` in the format that the suffix names. The file appears whole or not at all."""
    path = Path(path).expanduser()
    write = WRITERS.get(path.suffix.lower())
    if write is None:
        raise ValueError(f"cannot export to {path}: its suffix must be one of {', '.join(WRITERS)}")
    if not maps.data_vars:
        raise ValueError("there are no maps to export")
    with whole_file(path, overwrite) as draft:
        write(maps, draft)


@contextmanager
def whole_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """A draft to write, which then takes the place of `path`."""
    check_target(path, overwrite)
    with tempfile.TemporaryDirectory(prefix=".gpumix-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        check_target(path, overwrite)  # writing may have taken minutes
        draft.replace(path)


def check_target(path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the folder {path.parent} does not exist")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder")
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists; replace it with --overwrite (overwrite=True)")


def _shared_dims(maps: xr.Dataset) -> list[Hashable]:
    shaped = [array.dims for array in maps.values() if array.ndim]
    return [dim for dim in maps.dims if all(dim in dims for dims in shaped)]


def _layers(maps: xr.Dataset, dims: Sequence[Hashable]) -> Iterator[tuple[str, xr.Variable]]:
    """Each map over exactly `dims`, once for each value of its others: 'fade[fade_db=3]'."""
    sizes = {dim: maps.sizes[dim] for dim in dims}
    for name, array in maps.items():
        others = [dim for dim in array.dims if dim not in dims]
        variable = array.variable.compute()
        for position in np.ndindex(*(array.sizes[dim] for dim in others)):
            place = dict(zip(others, position, strict=True))
            where = ",".join(f"{dim}={array[dim].values[i]!s}" for dim, i in place.items())
            yield f"{name}[{where}]" if where else str(name), variable.isel(place).set_dims(sizes)


def _write_csv(maps: xr.Dataset, path: Path) -> None:
    """One row for each pixel or series."""
    shared = _shared_dims(maps)
    dims = [dim for dim in maps.dims if dim in shared or dim in PLACE_DIMS]
    sizes = {dim: maps.sizes[dim] for dim in dims}
    columns = {str(dim): xr.Variable(dim, maps[dim].values).set_dims(sizes) for dim in dims}
    columns.update(_layers(maps.reset_coords(), dims))
    table = pd.DataFrame({name: layer.values.ravel() for name, layer in columns.items()})
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(_as_text)
    table.rename(columns=_as_text).to_csv(path, index=False, lineterminator="\r\n")


def _as_text(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe precedes it."""
    is_risky = isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{cell}" if is_risky else cell


def _write_netcdf(maps: xr.Dataset, path: Path) -> None:
    for module in ("h5py", "h5netcdf"):
        require(module, "hdf5", "exporting NetCDF")
    maps = maps.drop_encoding()  # a copy, without the chunks and codecs of the store it came from
    maps.attrs = _netcdf_attrs(maps.attrs)
    for variable in maps.variables.values():
        variable.attrs = _netcdf_attrs(variable.attrs)
    maps.to_netcdf(path, engine="h5netcdf")


def _netcdf_attrs(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
    """NetCDF holds text and rows of numbers, so all else becomes JSON."""

    def fits(value: Any) -> bool:
        items = value if isinstance(value, list | tuple | np.ndarray) else [value]
        return isinstance(value, str) or all(
            isinstance(item, int | float | np.number) and np.asarray(item).dtype.kind in "iuf"
            for item in items
        )

    return {
        k: value if fits(value) else json.dumps(value, default=str) for k, value in attrs.items()
    }


def _write_tiff(maps: xr.Dataset, path: Path) -> None:
    """An ImageJ stack with one labelled page for each map."""
    import tifffile

    dims: Sequence[Hashable] = ("y", "x")
    if not set(dims) <= set(maps.dims):
        dims = [dim for dim in _shared_dims(maps) if dim not in ("window", "series", "model")][-2:]
    if len(dims) < 2:
        raise ValueError("TIFF needs maps over y and x; export a series to .csv or .nc")
    labels, pages = [], []
    for label, layer in _layers(maps, dims):
        page = layer.values
        if page.dtype.kind not in "biuf":
            words, page = np.unique(page.astype(str), return_inverse=True)
            label += f" ({', '.join(f'{code}={word}' for code, word in enumerate(words))})"
        labels.append(label)
        with np.errstate(over="ignore"):
            pages.append(page.astype(np.float32))
    shape = (len(pages), *pages[0].shape)
    metadata = {"axes": "ZYX", "Labels": labels}
    tifffile.imwrite(path, iter(pages), shape=shape, dtype="f4", imagej=True, metadata=metadata)


WRITERS: dict[str, Callable[[xr.Dataset, Path], None]] = {
    ".csv": _write_csv,
    ".nc": _write_netcdf,
    ".tif": _write_tiff,
    ".tiff": _write_tiff,
}
