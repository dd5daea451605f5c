"""Runs a sweep in parts, each one scene under a block of cells, so that it can be resumed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from tqdm import tqdm

import gpumix
from gpumix.pipeline.execute import execute
from gpumix.pipeline.layout import TILE_PIXELS
from gpumix.pipeline.provenance import describe, digest
from gpumix.pipeline.slabs import pieces
from gpumix.pipeline.store import open_groups, publish
from gpumix.pipeline.workspace import Workspace
from gpumix.scene import Scene
from gpumix.settings import Execution
from gpumix.sweeping.grid import Axis
from gpumix.sweeping.job import SweepJob
from gpumix.sweeping.result import assemble, from_groups

BLOCK_CELLS = 512  # the most that a kill can lose of one series
TILE_FITS = 1024


@dataclass(frozen=True)
class Part:
    scene: Scene
    job: SweepJob

    def blocks(self) -> list["Part"]:
        cells = self.job.cells
        return [
            Part(self.scene, replace(self.job, cells=cells[start : start + BLOCK_CELLS]))
            for start in range(0, len(cells), BLOCK_CELLS)
        ]

    def run(self, execution: Execution, settings: dict[str, Any], out: Path | None) -> xr.Dataset:
        if out and out.exists():
            return open_groups(out)[""].load()
        tile = max(TILE_FITS // len(self.job.cells), 1)
        if not execution.tile and tile < TILE_PIXELS[0]:
            execution = replace(execution, tile=tile)
        return execute(self.job, self.scene, replace(execution, out=out), settings)[""].load()


def run_sweep(
    scenes: list[Part], axes: list[Axis], execution: Execution, settings: dict[str, Any]
) -> xr.Dataset:
    """`scenes` has a part with all the cells for each combination of the scenes' axes."""
    if not execution.out:
        return _run_parts(scenes, axes, execution, settings, folder=None)
    with Workspace(Path(execution.out).expanduser(), execution.overwrite) as workspace:
        workspace.require_same(
            {
                "gpumix_version": gpumix.__version__,
                "kind": SweepJob.kind,
                "seed": execution.seed,
                "settings": describe(settings),
                "order of axes": [axis.name for axis in axes],
                "input, dark or mask": [_fingerprint(part.scene) for part in scenes],
            }
        )
        if not workspace.resuming:
            workspace.start_afresh()
            workspace.mark_begun()
        marker = workspace.records / "begun.record"  # a workspace with no record is thrown away
        marker.touch()
        try:
            result = _run_parts(scenes, axes, execution, settings, workspace.records)
        finally:
            if list(workspace.records.iterdir()) == [marker]:
                marker.unlink()
        return from_groups(publish({"": result}, workspace))


def _run_parts(
    scenes: list[Part],
    axes: list[Axis],
    execution: Execution,
    settings: dict[str, Any],
    folder: Path | None,
) -> xr.Dataset:
    parts = [(i, block) for i, scene in enumerate(scenes) for block in scene.blocks()]
    quiet = execution.progress is False or len(parts) == 1
    bar = tqdm(parts, "parts", disable=quiet, leave=False, delay=0 if execution.progress else 2)
    found: list[list[xr.Dataset]] = [[] for _ in scenes]
    for number, (i, part) in enumerate(bar):
        found[i].append(part.run(execution, settings, folder and folder / f"{number}.zarr"))
        # Engines round differently, and an earlier run may have had another.
        engine, first = found[i][-1].attrs["engine"], found[0][0].attrs["engine"]
        if engine != first:
            raise ValueError(
                f"this sweep was begun on the {first} engine, not {engine}; start afresh with "
                "--overwrite"
            )
    return assemble(found, axes)


def _fingerprint(scene: Scene) -> str:
    """Finished parts are not read again, so they cannot notice that the recording has changed."""
    digests = [digest(piece) for _, piece in pieces(scene.frames)]
    return digest(np.array(digests), scene.wanted, *vars(scene.background).values())
