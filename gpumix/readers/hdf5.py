"""HDF5 files, and with them NetCDF-4."""

import itertools
import math
import posixpath
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.readers.beamgage import beamgage_contents
from gpumix.readers.blocks import Blocks, Region, one_frame
from gpumix.readers.errors import InputError, require
from gpumix.readers.stored import Contents, Stored, fill_means_missing, inherit, plain_attrs
from gpumix.rows import Array

BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"


def hdf5_contents(path: Path) -> Contents:
    require("h5py", "hdf5", path)
    import h5py

    with h5py.File(path, "r") as file:
        if "BG_DATA" in file:
            return beamgage_contents(path, file)
        names: list[str] = []
        file.visit(names.append)
        contents = {
            name: stored_dataset(file[name])
            for name in names
            if isinstance(file[name], h5py.Dataset) and file[name].shape is not None
        }
    return {
        name: stored
        for name, stored in contents.items()
        if not str(stored.attrs.get("NAME")).startswith(BARE_DIMENSION)
    }


def stored_dataset(dataset: Any, reopen: bool = True) -> Stored:
    attrs = plain_attrs(inherit(dataset.parent.attrs, dataset.attrs))
    axes = _axes(dataset)
    if dataset.dtype.kind not in "iuf":
        is_labels = dataset.is_scale and dataset.dtype.kind in "OS"
        return Stored(dataset.asstr()[()] if is_labels else np.empty(0, dataset.dtype), axes)
    if not dataset.ndim:
        return Stored(np.asarray(dataset[()]), attrs=attrs)
    _check_sources(dataset)
    has_gaps = _has_gaps(dataset) and not fill_means_missing(dataset.fillvalue, attrs)
    if reopen:
        read = partial(_reopen_and_read, dataset.file.filename, dataset.name, has_gaps)
    else:
        read = partial(_read, dataset, has_gaps)
    chunks = dataset.chunks or one_frame(dataset.shape)
    return Stored(Blocks(read, dataset.shape, dataset.dtype, chunks, has_gaps), axes, attrs)


def _axes(dataset: Any) -> tuple[str, ...]:
    if dataset.is_scale and dataset.ndim == 1:
        return (posixpath.basename(dataset.name),)
    axes = tuple(posixpath.basename(dim[0].name) if len(dim) else dim.label for dim in dataset.dims)
    return axes if all(axes) else ()


def _check_sources(dataset: Any) -> None:
    """HDF5 reads the missing files of a virtual dataset as the fill value."""
    path = Path(dataset.file.filename)
    for source in dataset.virtual_sources() if dataset.is_virtual else ():
        if not (path.parent / source.file_name).exists():
            raise InputError(f"{path} refers to {source.file_name}, which does not exist")


def _has_gaps(dataset: Any) -> bool:
    if dataset.chunks is None:
        return not (dataset.is_virtual or dataset.external or dataset.id.get_storage_size())
    grid = (-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    return dataset.id.get_num_chunks() < math.prod(grid)


def _reopen_and_read(path: str, name: str, has_gaps: bool, region: Region) -> Array:
    import h5py

    with h5py.File(path, "r") as file:
        return _read(file[name], has_gaps, region)


def _read(dataset: Any, has_gaps: bool, region: Region) -> Array:
    block = dataset[region]
    if not has_gaps:
        return block
    absent = np.ones(block.shape, bool)
    if dataset.chunks:
        origin = np.array([part.start for part in region])
        for corner in itertools.product(*map(range, [0] * block.ndim, block.shape, dataset.chunks)):
            if dataset.id.get_chunk_info_by_coord(tuple(origin + corner)).size:
                absent[tuple(map(slice, corner, np.add(corner, dataset.chunks)))] = False
    return np.ma.masked_array(block, absent)
