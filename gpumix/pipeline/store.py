"""Where results go: into memory, or into a Zarr store. Threads may save different tiles at once."""

import os
import re
import shutil
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr

from gpumix.pipeline.layout import Grid, Outputs
from gpumix.pipeline.scratch import require_room
from gpumix.pipeline.slabs import Region, cut, extent, shifted
from gpumix.pipeline.workspace import FORMAT, Workspace, partial_path, stored_format
from gpumix.rows import Array

MAX_MEMORY_BYTES = 2**33
MAP_CHUNK_BYTES = 2**25  # of all the maps together
BEST_COMPRESSION = 4
CHUNK_COUNTS = "gpumix_chunks"  # an attribute, since Zarr reads a lost chunk as the fill value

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

    def __init__(
        self, grid: Grid, outputs: Outputs, path: Path, overwrite: bool, series: int = 0
    ) -> None:
        """`series` is how many will be saved, for which the disk must have room."""
        super().__init__(grid, outputs)
        self.least_bytes = series * outputs.bytes_per_series() / BEST_COMPRESSION
        self.workspace = Workspace(path, overwrite)
        self.maps = [name for name in outputs.variables if "/" not in name]
        self.record = np.dtype(
            [(name, outputs.variables[name].dtype, outputs.shape(name)) for name in self.maps]
        )

    def __enter__(self) -> Self:
        if not self.workspace.store.exists():
            advice = "make room, or keep fewer draws"
            require_room(self.workspace.path, self.least_bytes, "the compressed result", advice)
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
            _tidy(store)
            self.arrays = {name: zarr.open_array(store / name, mode="r+") for name in grouped}
            return
        self.workspace.start_afresh()
        # One tile a chunk: two threads that write into one chunk silently lose data.
        self.arrays = {name: self._create(name, self.grid.tile_shape) for name in grouped}
        self.workspace.mark_begun()

    def _create(self, name: str, chunk: tuple[int, ...]) -> Any:
        import zarr

        variable, own = self.outputs.variables[name], self.outputs.shape(name)
        # Every chunk of a map is written, so its fill value shows only where one is lost.
        is_count = name in self.maps and np.dtype(variable.dtype).kind == "i"
        return zarr.create_array(
            self.workspace.store,
            name=name,
            shape=self.grid.shape + own,
            chunks=chunk + own,
            dtype=variable.dtype,
            fill_value=-1 if is_count else variable.fill,
            compressors=_compressors(),
            dimension_names=self.grid.dims + variable.dims,
            attributes=variable.all_attrs,
            overwrite=True,
        )

    def has(self, tile: Region) -> bool:
        return self.workspace.read_record(tile) is not None

    def save(self, tile: Region, results: dict[str, Array]) -> None:
        super().save(tile, {name: results[name] for name in self.arrays})
        record = np.empty(extent(tile), self.record)
        for name in self.maps:
            record[name] = results[name]
        self.workspace.write_record(tile, record.tobytes())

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
                if stored := self.workspace.read_record(shifted(part, region)):  # else it is masked
                    records[part] = np.frombuffer(stored, self.record).reshape(extent(part))
            for name, array in arrays.items():
                array[*region, ...] = records[name]


def _tidy(store: Path) -> None:
    """Remove the files and the arrays that Zarr had only begun when a run was cut short."""
    for draft in list(store.rglob("*.partial")):
        draft.unlink()
    for node in [*store.glob("*/"), *store.glob("*/*/")]:
        if node.is_dir() and node.name != "c" and not (node / "zarr.json").exists():
            shutil.rmtree(node)


def _compressors() -> list[Any]:
    from zarr.codecs import BloscCodec, Crc32cCodec

    # Without the checksum, Blosc would decode a damaged chunk.
    return [BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"), Crc32cCodec()]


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
            dataset = groups[group].drop_encoding()
            for variable in dataset.variables.values():
                variable.encoding["compressors"] = _compressors()
            dataset.to_zarr(path, group=group, mode="a", consolidated=False)
        zarr.open_group(path, mode="r+").attrs[CHUNK_COUNTS] = dict(_chunk_counts(path))
        zarr.consolidate_metadata(path)


def _chunk_counts(path: Path) -> Counter[str]:
    """By array. Its chunks are the files in and under its `c`."""
    counts: Counter[str] = Counter()
    for folder, _, files in os.walk(path):
        if chunks := [name for name in files if name == "c" or name.isdigit()]:
            counts[re.sub(r"/c(/\d+)*$", "", os.path.relpath(folder, path))] += len(chunks)
    return counts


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
    found = _chunk_counts(path)
    for name, count in groups["/"].attrs.pop(CHUNK_COUNTS, {}).items():
        if found[name] < count:
            raise ValueError(f"{path} is damaged: {name} has {found[name]:,} of {count:,} chunks")
    return {name.strip("/"): dataset for name, dataset in groups.items()}
