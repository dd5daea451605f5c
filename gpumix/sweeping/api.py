"""gpumix.sweep."""

import math
from dataclasses import replace
from typing import Any

import xarray as xr

from gpumix.api import fit_job
from gpumix.comparison.folds import check_folds
from gpumix.scene import open_scene
from gpumix.settings import (
    Camera,
    Execution,
    Maps,
    Prior,
    Reading,
    Sampler,
    Selection,
    by_name,
    draw_bytes,
    or_defaults,
    route,
)
from gpumix.settings.comparison import Folding
from gpumix.sweeping.grid import OWNERS, Axis, combinations, read_axes, scene_axes
from gpumix.sweeping.job import Cell, SweepJob
from gpumix.sweeping.parts import Part, run_sweep

MAX_RESULT_BYTES = 2**32  # it is joined in memory, where it is held about three times


def sweep(
    data: Any,
    grid: Any,
    *,
    prior: Prior | None = None,
    sampler: Sampler | None = None,
    folds: int | None = None,
    **options: Any,
) -> xr.Dataset:
    """Fit a recording under every combination of some settings.

    `grid` maps settings to their values, or is the path of a TOML file that does. It takes any
    field of Prior and Sampler, the camera's options, "seed", "aperture", "window" and "input".
    With "input", `data` is None. With `folds`, each cell also gets held-out scores.

    The other options are as for `fit`. The result has a fit's maps, with a dimension for each axis.
    """
    axes = read_axes(grid)
    _check_request(data, axes, folds, options)
    prior, sampler = or_defaults(prior, sampler)
    options |= {"folds": folds} if folds is not None else {}
    options |= {axis.name: axis.values for axis in axes if axis.name == "aperture"}
    kinds = Reading, Camera, Selection, Maps, Folding, Execution
    reading, camera, selection, maps, folding, execution = route(options, *kinds)
    folding = None if folds is None else folding

    base, shared = Cell(prior, sampler, execution.seed), [a for a in axes if a.shares_series]
    _check_draws(shared, base)
    parts = []
    for choice in combinations(scene_axes(axes)):
        own_camera = _with(camera, choice)
        scene = open_scene(choice.get("input", data), reading, own_camera, _with(selection, choice))
        if folding:
            check_folds(folding, scene)
        fit = fit_job(scene, prior, sampler, own_camera, replace(maps, keep=1))
        parts.append(Part(scene, SweepJob(fit, (base,), folding)))
        _check_size(parts, axes)  # as they open, since each may read its recording
    cells = tuple(_cell(base, choice) for choice in combinations(shared))
    parts = [Part(part.scene, replace(part.job, cells=cells)) for part in parts]
    settings = by_name(prior, sampler, reading, camera, selection, maps)
    settings |= {"folding": folding, "grid": {axis.name: axis.labels.tolist() for axis in axes}}
    return run_sweep(parts, axes, execution, settings)


def _check_request(data: Any, axes: list[Axis], folds: int | None, options: dict[str, Any]) -> None:
    names = [axis.name for axis in axes]
    if ("input" in names) == (data is not None):
        raise ValueError("give either one recording, or several as the grid's input")
    if both := [name for name in names if name in options]:
        raise ValueError(f"{both[0]} is both swept and fixed")
    if "keep" in options:
        raise ValueError("a sweep keeps no draws, so it takes no keep")
    if "split" in options and folds is None:
        raise ValueError("split needs folds")


def _with(settings: Any, choice: dict[str, Any]) -> Any:
    own = {name: value for name, value in choice.items() if OWNERS[name] is type(settings)}
    return replace(settings, **own) if own else settings


def _cell(base: Cell, choice: dict[str, Any]) -> Cell:
    seed = choice.get("seed", base.seed)
    return Cell(_with(base.prior, choice), _with(base.sampler, choice), seed)


def _check_draws(axes: list[Axis], base: Cell) -> None:
    sizes = {a.name: max(a.values) for a in axes if a.name in ("components", "chains", "draws")}
    largest = _cell(base, sizes)
    draw_bytes(largest.prior, largest.sampler)


def _check_size(parts: list[Part], axes: list[Axis]) -> None:
    """Of the joined result, from parts that hold one cell each."""
    scenes = [part.scene for part in parts]
    if scenes[-1].dims != scenes[0].dims:
        first, last = (f"{own.source} has {('time', *own.dims)}" for own in (scenes[0], scenes[-1]))
        raise ValueError(f"the inputs must have the same dimensions, but {first} and {last}")
    # Window lengths share one dimension, which holds the first frames of them all.
    longest = max(scene.length for scene in scenes)
    windows = sum(-(-longest // (length or longest)) for length in {own.window for own in scenes})
    pixels = math.prod(map(max, zip(*(scene.shape for scene in scenes), strict=True)))
    cells = math.prod(len(axis.values) for axis in axes if axis.name != "aperture")
    size = cells * min(windows, longest) * pixels * parts[0].job.outputs.bytes_per_series()
    if size > MAX_RESULT_BYTES:
        raise ValueError(
            f"the sweep's result would take at least {size / 2**30:,.1f} GiB; the limit is "
            f"{MAX_RESULT_BYTES // 2**30}, so sweep a region or fewer settings"
        )
