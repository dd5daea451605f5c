"""The pipeline that every command shares: stage a scene's tiles, run a job on each, store them."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

import gpumix
from gpumix.calibration.pixels import Pixels, series_keys
from gpumix.engines import Engine, start_engine
from gpumix.pipeline.layout import Grid, Variable, tile_shape, wanted_tiles
from gpumix.pipeline.provenance import describe, digest, named_files
from gpumix.pipeline.schedule import Job, Results, Workers, start_workers
from gpumix.pipeline.scratch import explaining_full_disk
from gpumix.pipeline.slabs import Region, extent, largest_chunk_bytes
from gpumix.pipeline.staging import stage
from gpumix.pipeline.store import Groups, MemoryResult, ZarrResult
from gpumix.pipeline.workspace import output_path, unfinished_tile
from gpumix.rows import Array
from gpumix.scene import Scene
from gpumix.scene.dropped import dropped_frames
from gpumix.settings import Execution


def execute(job: Job, scene: Scene, execution: Execution, settings: dict[str, Any]) -> Groups:
    """`settings` are stored with the result, and must not change if the run is resumed."""
    job.device_bytes  # noqa: B018  (refuses an absurd request before anything is read)
    if execution.scheduler is not None:
        return _execute(job, scene, execution, settings, None)
    with start_engine(execution.engine, execution.threads) as engine:
        return _execute(job, scene, execution, settings, engine)


def _execute(
    job: Job, scene: Scene, execution: Execution, settings: dict[str, Any], engine: Engine | None
) -> Groups:
    """A cluster's workers have their own engines."""
    pixel_bytes = scene.pixel_bytes + scene.windows * job.outputs.bytes_per_series()
    sides = tile_shape(
        scene.shape, pixel_bytes, execution.tile, engine.batch_series if engine else 0
    )
    out = execution.out and output_path(execution.out, [Path(scene.source), *named_files(settings)])
    if out and not (execution.tile or execution.overwrite):
        # The default differs between a local GPU and a cluster, and a run may move between them.
        sides = unfinished_tile(out, _grid(scene, sides).shape) or sides
    tiles, sizes = wanted_tiles(scene.wanted, sides)
    grid, lead = _grid(scene, sides), (slice(0, scene.windows),) * bool(scene.window)
    result = (
        ZarrResult(grid, job.outputs, out, execution.overwrite, scene.windows * sum(sizes))
        if out
        else MemoryResult(grid, job.outputs)
    )
    bar = partial(tqdm, disable=execution.progress is False, leave=False)
    tile_bytes, chunk_bytes = math.prod(sides) * pixel_bytes, largest_chunk_bytes(scene.frames)

    with (
        explaining_full_disk(),
        result,
        start_workers(execution, engine, tile_bytes, chunk_bytes) as workers,
        stage(scene, tiles, workers.memory, execution.scratch or (out and out.parent)) as staged,
    ):
        attrs = _attributes(job, scene, workers.engine, execution.seed, settings)
        layout = {"tile": sides, "shape": grid.shape, "units": scene.units}
        result.require_same(attrs | layout | {"frame_rate": scene.frame_rate})
        known = scene.wanted, *vars(scene.background).values()
        with bar(
            desc="reading", total=scene.frames.nbytes, unit="B", unit_scale=True, delay=2
        ) as read:
            staged.fill(read.update, workers.threads)
        blank = dropped_frames(scene, staged.all_zero & scene.drops_frames)
        result.require_same(
            {"input": [staged.checksum, digest(blank)], "dark or mask": digest(*known)}
        )
        result.begin()

        todo = [i for i, tile in enumerate(tiles) if not result.has(lead + tile)]
        done, delay = sum(sizes) - sum(sizes[i] for i in todo), 0 if execution.progress else 2

        def process(i: int) -> None:
            pixels = _pixels(scene, tiles[i], staged.read(i), blank, execution.seed)
            result.save(lead + tiles[i], _run_tile(job, workers, scene, tiles[i], pixels))
            progress.update(sizes[i])

        with bar(desc=job.kind, total=sum(sizes), initial=done, unit="px", delay=delay) as progress:
            workers.map(process, todo)
        notes = list(scene.notes)
        if blank.any():
            notes.append(f"{blank.sum():,} frames were all zero, and were left out as dropped.")
        return result.finish(attrs | {"source": Path(scene.source).name, "notes": "\n".join(notes)})


def _attributes(
    job: Job, scene: Scene, engine: str, seed: int, settings: dict[str, Any]
) -> dict[str, Any]:
    return {
        "gpumix_version": gpumix.__version__,
        "kind": job.kind,
        "engine": engine,
        "seed": seed,
        "settings": describe(settings),
        "frames": scene.length // scene.channels,
        **({"frame_rate": scene.frame_rate} if scene.frame_rate else {}),
    }


def _grid(scene: Scene, sides: tuple[int, ...]) -> Grid:
    names = {"aperture": "aperture radius"}
    coords = {
        dim: (labels, Variable(names.get(dim, dim), scene.coord_units.get(dim, "1")))
        for dim, labels in scene.coords.items()
    }
    if not scene.window:
        return Grid(scene.dims, scene.shape, coords, sides)
    starts = scene.first_frame + scene.frame_step * np.arange(0, scene.length, scene.window)
    coords["window"] = starts, Variable("first frame of the window", "frame")
    return Grid(("window", *scene.dims), (len(starts), *scene.shape), coords, (len(starts), *sides))


def _pixels(scene: Scene, tile: Region, values: Array, blank: Array, seed: int) -> Iterator[Pixels]:
    """A tile's wanted series, window by window. A shorter last window is a batch of its own."""
    wanted = np.ravel(scene.wanted[tile])
    values = values if wanted.all() else values[wanted]
    if blank.any():
        values = values.astype(np.result_type(values, np.float32))
        values[:, blank] = np.nan
    row, column = (place[wanted] for place in scene.place_grids(tile))
    background = [np.ravel(part[tile])[wanted] for part in vars(scene.background).values()]

    length = scene.window or scene.length
    whole, rest = divmod(scene.length, length)
    for first, count, size in [(0, whole, length), (whole, 1, rest)][: 1 + bool(rest)]:
        span = values[:, first * length : first * length + count * size]
        span = span.reshape(len(row), count, size, *span.shape[2:]).swapaxes(0, 1)
        span = span.reshape(-1, *span.shape[2:])
        raw, peaks = (span[..., 0], span[..., 1]) if scene.summed else (span, span[:, :0])
        places = np.c_[first + np.arange(count).repeat(len(row)), np.tile([row, column], count).T]
        keys = series_keys(seed, *places.T)
        yield Pixels(raw, peaks, keys, places, *(np.tile(part, count) for part in background))


def _run_tile(
    job: Job, workers: Workers, scene: Scene, tile: Region, batches: Iterator[Pixels]
) -> Results:
    wanted = np.ravel(scene.wanted[tile])
    parts = [workers.run(job, pixels) for pixels in batches]
    results = {}
    for name in job.outputs.variables:
        own = job.outputs.shape(name)
        found = np.concatenate([part.pop(name) for part in parts]).reshape(-1, wanted.sum(), *own)
        placed = job.outputs.blank(name, len(found), len(wanted))
        placed[:, wanted] = found
        results[name] = placed.reshape((len(found),) * bool(scene.window) + extent(tile) + own)
    return results
