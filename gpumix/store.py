"""Where results go: into memory, or into a Zarr store that appears only once it is whole."""

import json
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any, Self

import xarray as xr

from gpumix.layout import Grid, Outputs, Tile
from gpumix.rows import Array

FORMAT = 1
MAX_MEMORY_BYTES = 2**33
MAP_CHUNK = 512

Groups = dict[str, xr.Dataset]  # the maps are the group ""


class MemoryResult:
    """Collects tiles. Threads may save different tiles at once."""

    def __init__(self, grid: Grid, outputs: Outputs, attrs: dict[str, Any]) -> None:
        self.grid, self.outputs = grid, outputs
        self.attrs = {"gpumix_format": FORMAT, **attrs}
        self.arrays: dict[str, Any] = {}

    def __enter__(self) -> Self:
        self.arrays = {name: self._allocate(name) for name in self.outputs.variables}
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def _allocate(self, name: str) -> Any:
        return self.outputs.blank(name, *self.grid.shape)

    def save(self, tile: Tile, results: dict[str, Array]) -> None:
        for name, values in results.items():
            self.arrays[name][*tile, ...] = values

    def finish(self) -> Groups:
        return {group: self._dataset(group) for group in self._groups()}

    def _groups(self) -> list[str]:
        return sorted({name.rpartition("/")[0] for name in self.arrays})

    def _dataset(self, group: str, *, with_data: bool = True) -> xr.Dataset:
        own = {k: v for k, v in self.outputs.variables.items() if k.rpartition("/")[0] == group}
        dims = {*self.grid.dims, *(dim for variable in own.values() for dim in variable.dims)}
        coords = self.grid.coords | self.outputs.coords
        return xr.Dataset(
            {
                name.rpartition("/")[2]: (self.grid.dims + v.dims, self.arrays[name], v.all_attrs)
                for name, v in own.items()
                if with_data
            },
            {dim: (dim, at, v.all_attrs) for dim, (at, v) in coords.items() if dim in dims},
            {} if group else self.attrs,
        )


class ZarrResult(MemoryResult):
    """The groups go to disk tile by tile. The maps are small, and are written at the end."""

    def __init__(self, *args: Any, path: Path, overwrite: bool) -> None:
        super().__init__(*args)
        self.path, self.overwrite = path, overwrite

    def __enter__(self) -> Self:
        check_target(self.path, self.overwrite)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.work = Path(tempfile.mkdtemp(".partial", f"{self.path.name}.", self.path.parent))
        self.building = self.work / "result"
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def _allocate(self, name: str) -> Any:
        import zarr

        if "/" not in name:
            return super()._allocate(name)
        variable, own = self.outputs.variables[name], self.outputs.shape(name)
        return zarr.create_array(
            self.building,
            name=name,
            shape=self.grid.shape + own,
            # One tile a chunk: two threads that write into one chunk silently lose data.
            chunks=self.grid.tile_shape + own,
            dtype=variable.dtype,
            fill_value=variable.fill,
            compressors=zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
            dimension_names=self.grid.dims + variable.dims,
            attributes=variable.all_attrs,
        )

    def finish(self) -> Groups:
        import zarr

        for group in self._groups():
            dataset = self._dataset(group, with_data=not group)
            chunks = {
                name: {"chunks": tuple(min(size, MAP_CHUNK) for size in variable.shape)}
                for name, variable in dataset.items()
            }
            dataset.to_zarr(
                self.building, group=group, mode="a", encoding=chunks, consolidated=False
            )
        with warnings.catch_warnings():  # Zarr 3 warns if this is done, and xarray if it is not
            warnings.filterwarnings("ignore", "Consolidated metadata")
            zarr.consolidate_metadata(self.building)
        check_target(self.path, self.overwrite)
        if self.path.exists():
            self.path.rename(self.work / "replaced")
        self.building.rename(self.path)
        return open_groups(self.path)


def stored_format(path: Path) -> int | None:
    """The format version of the result at `path`, or None if it is anything else."""
    try:
        return json.loads((path / "zarr.json").read_bytes())["attributes"]["gpumix_format"]
    except (OSError, ValueError, KeyError):
        return None


def check_target(path: Path, overwrite: bool) -> None:
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if stored_format(path) is None:
        raise FileExistsError(f"{path} exists and is not a gpumix result, so it is never replaced")
    if not overwrite:
        raise FileExistsError(f"{path} already holds a result; replace it with --overwrite")


def open_groups(path: Path) -> Groups:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    version = stored_format(path)
    if version is None:
        raise ValueError(f"{path} is not a gpumix result")
    if version > FORMAT:
        raise ValueError(f"{path} has format {version}; upgrade gpumix, which reads up to {FORMAT}")
    groups = xr.open_groups(path.absolute(), engine="zarr", cache=False, decode_timedelta=False)
    return {name.strip("/"): dataset for name, dataset in groups.items()}
