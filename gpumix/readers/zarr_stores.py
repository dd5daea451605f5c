"""Zarr arrays and groups."""

from dataclasses import replace
from pathlib import Path

from gpumix.readers.arrays import read_array
from gpumix.readers.choose import choose
from gpumix.recording import Recording


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def read_zarr(path: Path, variable: str | None) -> Recording:
    import zarr

    node = zarr.open(path, mode="r")  # any other mode would create or empty things
    if isinstance(node, zarr.Group):
        if "gpumix_format" in node.attrs:
            raise ValueError(f"{path} is a gpumix result, not a recording")
        arrays = dict(sorted(node.arrays()))
        dims = {
            dim for a in arrays.values() for dim in getattr(a.metadata, "dimension_names", ()) or ()
        }
        shapes = {name: str(a.shape) for name, a in arrays.items() if name not in dims}
        if variable is None and "frames" in shapes:
            variable = "frames"
        node, variable = arrays[choose(shapes, variable, path)], None
    units = node.attrs.get("units")
    return replace(read_array(node, variable, str(path)), units=str(units) if units else None)
