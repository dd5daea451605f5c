"""Where results go: into memory, or into a Zarr store. Threads may save different tiles at once."""

import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr

from gpumix.layout import Grid, Outputs
from gpumix.rows import Array
from gpumix.slabs import Region, cut, extent
from gpumix.workspace import FORMAT, Workspace, partial_path, stored_format

MAX_MEMORY_BYTES = 2**33
MAP_CHUNK_BYTES = 2**25  # of all the maps together

Groups = dict[str, xr.Dataset]  # the maps are the group ""


class MemoryResult:
    def __init__(self, grid: Grid, outputs: Outputs) -> None:
        self.grid, self.outputs = grid, outputs
        self.arrays: dict[str, Any] = {}

    def __enter__(self) -> Self:
        size = np.prod(self.grid.shape, dtype=float) * self.outputs.bytes_per_series()
        if size > MAX_MEMORY_BYTES:
            raise ValueError(
                f"the result would take {size / 2**30:,.0f} GiB, and the limit in memory is "
                f"{MAX_MEMORY_BYTES // 2**30}; give `out` to write it to disk"
            )
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def require_same(self, identity: dict[str, Any]) -> None:
        pass

    def begin(self) -> None:
        self.arrays = {n: self.outputs.blank(n, *self.grid.shape) for n in self.outputs.variables}

    def has(self, tile: Region) -> bool:
        return False

    def save(self, tile: Region, results: dict[str, Array]) -> None:
        for name, values in results.items():
            self.arrays[name][*tile, ...] = values

    def finish(self, attrs: dict[str, Any]) -> Groups:
        groups = self._coordinates(attrs)
        for group, dataset in groups.items():
            groups[group] = dataset.assign(
                {
                    name.rpartition("/")[2]: (
                        self.grid.dims + v.dims,
                        self.arrays[name],
                        v.all_attrs,
                    )
                    for name, v in self.outputs.variables.items()
                    if name.rpartition("/")[0] == group
                }
            )
        return groups

    def _coordinates(self, attrs: dict[str, Any]) -> Groups:
        """Each group, with its coordinates and attributes but no variables yet."""
        coords: dict[str, Any] = {}
        for name, variable in self.outputs.variables.items():
            own = coords.setdefault(name.rpartition("/")[0], dict(self.grid.coords))
            own |= {dim: self.outputs.coords[dim] for dim in variable.dims}
        return {
            group: xr.Dataset(
                coords={
                    dim: (
                        (dim,) * np.ndim(labels),
                        labels,
                        _label_attrs(labels, variable.all_attrs),
                    )
                    for dim, (labels, variable) in own.items()
                },
                attrs={} if group else {"gpumix_format": FORMAT, **attrs},
            )
            for group, own in coords.items()
        }


def _label_attrs(labels: Array, attrs: dict[str, Any]) -> dict[str, Any]:
    """xarray gives dates their own units."""
    return {
        k: v for k, v in attrs.items() if k != "units" or np.asarray(labels).dtype.kind not in "mM"
    }


class ZarrResult(MemoryResult):
    """A tile's groups go straight into the store. Its maps would make tiny chunks there, so they
    wait in a record, which is written last and so also marks the tile as finished."""

    def __init__(self, grid: Grid, outputs: Outputs, path: Path, overwrite: bool) -> None:
        super().__init__(grid, outputs)
        self.workspace = Workspace(path, overwrite)
        self.maps = [name for name in outputs.variables if "/" not in name]
        self.record = np.dtype(
            [(name, outputs.variables[name].dtype, outputs.shape(name)) for name in self.maps]
        )

    def __enter__(self) -> Self:
        self.workspace.__enter__()
        return self

    def __exit__(self, *details: object) -> None:
        self.workspace.__exit__(*details)

    def require_same(self, identity: dict[str, Any]) -> None:
        self.workspace.require_same(identity)

    def begin(self) -> None:
        import zarr

        grouped = self.outputs.variables.keys() - self.maps
        if self.workspace.resuming:
            store = self.workspace.store
            self.arrays = {name: zarr.open_array(store / name, mode="r+") for name in grouped}
            return
        self.workspace.start_afresh()
        # One tile a chunk: two threads that write into one chunk silently lose data.
        self.arrays = {name: self._create(name, self.grid.tile_shape) for name in grouped}
        self.workspace.mark_begun()

    def _create(self, name: str, chunk: tuple[int, ...]) -> Any:
        import zarr.codecs

        variable, own = self.outputs.variables[name], self.outputs.shape(name)
        codecs = zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="shuffle")
        return zarr.create_array(
            self.workspace.store,
            name=name,
            shape=self.grid.shape + own,
            chunks=chunk + own,
            dtype=variable.dtype,
            fill_value=variable.fill,
            compressors=[codecs, zarr.codecs.Crc32cCodec()],  # Blosc decodes a cut-off chunk
            dimension_names=self.grid.dims + variable.dims,
            attributes=variable.all_attrs,
            overwrite=True,
        )

    def _record_path(self, tile: Region) -> Path:
        return self.workspace.records / f"at{''.join(f'-{part.start}' for part in tile)}.record"

    def has(self, tile: Region) -> bool:
        return self._record_path(tile).exists()

    def save(self, tile: Region, results: dict[str, Array]) -> None:
        super().save(tile, {name: results[name] for name in self.arrays})
        record = np.empty(extent(tile), self.record)
        for name in self.maps:
            record[name] = results[name]
        draft = self._record_path(tile).with_suffix(".draft")
        draft.write_bytes(record.tobytes())
        draft.rename(self._record_path(tile))

    def finish(self, attrs: dict[str, Any]) -> Groups:
        self._write_maps()
        return publish(self._coordinates(attrs), self.workspace)

    def _write_maps(self) -> None:
        sides, shape = self.grid.tile_shape, self.grid.shape
        tiles = MAP_CHUNK_BYTES / (np.prod(sides) * self.record.itemsize)
        chunk = tuple(
            min(side * max(int(tiles**0.5), 1), n) for side, n in zip(sides, shape, strict=True)
        )
        arrays = {name: self._create(name, chunk) for name in self.maps}
        for region in cut(shape, chunk):
            records = np.empty(extent(region), self.record)
            for name in self.maps:
                records[name] = self.outputs.variables[name].fill
            for part in cut(extent(region), sides):
                tile = tuple(
                    slice(r.start + p.start, r.start + p.stop)
                    for r, p in zip(region, part, strict=True)
                )
                if self.has(tile):  # else it is masked
                    stored = np.fromfile(self._record_path(tile), self.record)
                    records[part] = stored.reshape(extent(part))
            for name, array in arrays.items():
                array[*region, ...] = records[name]


def save_groups(groups: Groups, path: Path, overwrite: bool) -> Groups:
    """Store a result that is whole in memory, and return it as opened from there."""
    groups = groups | {"": groups[""].assign_attrs(gpumix_format=FORMAT)}
    with Workspace(path, overwrite) as workspace:
        workspace.require_same({"kind": groups[""].attrs["kind"], "saved whole": True})
        workspace.start_afresh()
        return publish(groups, workspace)


def publish(groups: Groups, workspace: Workspace) -> Groups:
    write_groups(groups, workspace.store)
    workspace.publish()
    return open_groups(workspace.path)


def write_groups(groups: Groups, path: Path) -> None:
    import zarr

    with warnings.catch_warnings():
        # Zarr 3 warns of consolidated metadata, and xarray of its absence.
        warnings.filterwarnings("ignore", "Consolidated metadata")
        # Labels that are text are stored in the way that xarray reads back.
        warnings.filterwarnings("ignore", "The data type .* does not have a Zarr V3 specification")
        for group in sorted(groups, reverse=True):  # the maps, which claim the format, go last
            groups[group].to_zarr(path, group=group, mode="a", consolidated=False)
        zarr.consolidate_metadata(path)


def open_groups(path: Path) -> Groups:
    if not path.exists():
        if partial_path(path).exists():
            raise FileNotFoundError(f"{path} is unfinished; repeat its command to finish it")
        raise FileNotFoundError(f"{path} does not exist")
    version = stored_format(path)
    if version is None:
        raise ValueError(f"{path} is not a finished gpumix result")
    if version > FORMAT:
        raise ValueError(f"{path} has format {version}; upgrade gpumix, which reads up to {FORMAT}")
    groups = xr.open_groups(path.absolute(), engine="zarr", cache=False, decode_timedelta=False)
    return {name.strip("/"): dataset for name, dataset in groups.items()}
