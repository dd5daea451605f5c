"""Streams a recording's tiles through a job, with Dask."""

import math
from collections.abc import Callable
from itertools import groupby
from typing import Any, Protocol

import dask
import numpy as np
from tqdm import tqdm

from gpumix.engines import Engine
from gpumix.layout import Grid, Outputs, Tile, extent
from gpumix.model import series_keys
from gpumix.recording import Recording
from gpumix.rows import Array

BAND_BYTES = 2**30  # of the recording in memory at once


class Job(Protocol):
    @property
    def outputs(self) -> Outputs: ...

    def __call__(self, engine: Engine, raw: Array, keys: Array) -> dict[str, Array]: ...


def map_tiles(
    job: Job,
    engine: Engine,
    recording: Recording,
    grid: Grid,
    seed: int,
    save: Callable[[Tile, dict[str, Array]], None],
    progress: bool | None,
) -> None:
    def process(tile: Tile, band: Array, top: int) -> None:
        within = [slice(part.start - top, part.stop - top) for part in tile[:1]]
        raw = band[:, *within, *tile[1:]].reshape(recording.length, -1).T
        row, column = ([0, 0, *np.mgrid[tile].reshape(len(tile), len(raw))] if tile else [0, 0])[
            -2:
        ]
        results = job(engine, raw, series_keys(seed, 0, row, column))
        save(
            tile,
            {
                k: v.reshape(*extent(tile), *v.shape[1:]) if tile else v[0]
                for k, v in results.items()
            },
        )
        bar.update(len(raw))

    # A fit needs each pixel through time, but files are stored frame by frame.
    tile_row_bytes = (
        recording.frames.nbytes // grid.shape[0] * grid.tile_shape[0] if grid.dims else 1
    )
    rows = (grid.tile_shape or (1,))[0] * max(BAND_BYTES // tile_row_bytes, 1)
    total = math.prod(grid.shape)
    with tqdm(total=total, unit="px", disable=progress is False, delay=0 if progress else 2) as bar:
        for index, tiles in groupby(
            grid.tiles(), lambda tile: tile[0].start // rows if tile else 0
        ):
            top = index * rows
            band = _load(recording, top, top + rows)
            tasks = [dask.delayed(lambda tile=tile: process(tile, band, top))() for tile in tiles]
            dask.compute(*tasks, scheduler="threads", num_workers=engine.threads)


def _load(recording: Recording, top: int, bottom: int) -> Any:
    try:
        return np.asarray(recording.frames[:, top:bottom] if recording.dims else recording.frames)
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"{recording.source} is damaged: {error}") from error
