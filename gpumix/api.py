"""gpumix.fit and gpumix.open."""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import numpy as np

import gpumix
from gpumix import checks
from gpumix.engines import start_engine
from gpumix.fitting import FitJob
from gpumix.layout import Grid, Variable, tile_shape
from gpumix.readers import read
from gpumix.result import Fit
from gpumix.schedule import map_tiles
from gpumix.settings import Prior, Sampler, draw_bytes
from gpumix.store import MAX_MEMORY_BYTES, Groups, MemoryResult, ZarrResult, open_groups

KEEP_ALL_UP_TO = 1000  # series
KEEP_FEW = 12  # draws a pixel: a map of 3,636 frames then takes less room than its input


def fit(
    data: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    variable: str | None = None,
    saturation: float | None = None,
    fade_db: float | Sequence[float] = (3, 6, 10),
    prior: Prior | None = None,
    sampler: Sampler | None = None,
    keep: int | Literal["all"] | None = None,
    seed: int = 0,
    engine: str = "auto",
    threads: int | None = None,
    tile: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit a Dirichlet-process gamma mixture to every series of a recording."""
    prior, sampler = prior or Prior(), sampler or Sampler()
    draw_bytes(prior, sampler)
    checks.whole("seed", seed, 0, 2**63 - 1)
    if saturation is not None:
        checks.number("saturation", saturation, 1e-300)
    if tile is not None:
        checks.whole("tile", tile, 1, 2**20)
    depths = tuple(np.atleast_1d(fade_db).tolist())
    for depth in depths:
        checks.number("fade_db", depth, 0, 200)

    recording = read(data, variable)
    pixels = math.prod(recording.shape)
    job = FitJob(
        prior, sampler, saturation, tuple(map(float, depths)), _kept(keep, pixels, sampler),
        recording.units or "1", np.result_type(recording.frames.dtype, np.float32),
    )  # fmt: skip
    size = pixels * job.outputs.bytes_per_series()
    if out is None and size > MAX_MEMORY_BYTES:
        raise ValueError(f"the result would take {size / 2**30:.0f} GiB of memory; give `out`")

    coords = {
        dim: (recording.coords.get(dim, np.arange(size)), Variable(dim))
        for dim, size in zip(recording.dims, recording.shape, strict=True)
    }
    grid = Grid(
        recording.dims, recording.shape, coords, tile_shape(recording.shape, recording.length, tile)
    )
    settings = {"prior": asdict(prior), "sampler": asdict(sampler), "saturation": saturation}
    with start_engine(engine, threads) as running:
        attrs = {
            "gpumix_version": gpumix.__version__,
            "engine": running.name,
            "seed": int(seed),
            "settings": json.dumps(settings, default=lambda value: value.item()),
        }
        result = (
            MemoryResult(grid, job.outputs, attrs)
            if out is None
            else ZarrResult(
                grid, job.outputs, attrs, path=Path(out).expanduser(), overwrite=overwrite
            )
        )
        with result:
            map_tiles(job, running, recording, grid, seed, result.save, progress)
            return _as_fit(result.finish())


def open(path: str | os.PathLike[str]) -> Fit:
    """A stored result. Its arrays are read only when they are used."""
    return _as_fit(open_groups(Path(path).expanduser()))


def _as_fit(groups: Groups) -> Fit:
    return Fit(groups[""], groups["draws"], groups["best"])


def _kept(keep: int | str | None, pixels: int, sampler: Sampler) -> int:
    """How many draws of each chain to store."""
    if keep is None:
        keep = "all" if pixels <= KEEP_ALL_UP_TO else KEEP_FEW
    if keep == "all":
        return sampler.draws
    checks.whole('keep, unless "all",', keep, 1, 2**31)
    return min(-(-int(keep) // sampler.chains), sampler.draws)
