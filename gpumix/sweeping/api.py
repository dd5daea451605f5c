"""gpumix.sweep."""

from dataclasses import replace
from typing import Any

import xarray as xr

from gpumix.api import fit_job
from gpumix.comparison.folds import check_folds
from gpumix.scene import open_scene
from gpumix.settings import Camera, Execution, Maps, Prior, Reading, Sampler, Selection, route
from gpumix.settings.comparison import Folding
from gpumix.sweeping.grid import OWNERS, Axis, combinations, read_axes, scene_axes
from gpumix.sweeping.job import Cell, SweepJob
from gpumix.sweeping.parts import Part, run_sweep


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
    prior, sampler = prior or Prior(), sampler or Sampler()
    options |= {"folds": folds} if folds is not None else {}
    options |= {axis.name: axis.values for axis in axes if axis.name == "aperture"}
    *chosen, execution = route(options, Reading, Camera, Selection, Maps, Folding, Execution)
    reading, camera, selection, maps, folding = chosen
    folding = None if folds is None else folding

    shared = [axis for axis in axes if axis.shares_series]
    cells = _cells(shared, Cell(prior, sampler, execution.seed))
    parts = []
    for choice in combinations(scene_axes(axes)):
        own_camera = _with(camera, choice)
        scene = open_scene(choice.get("input", data), reading, own_camera, _with(selection, choice))
        if folding:
            check_folds(folding, scene)
        fit = fit_job(scene, prior, sampler, own_camera, replace(maps, keep=1))
        parts.append(Part(scene, SweepJob(fit, cells, folding)))
    settings = {type(own).__name__.lower(): own for own in (prior, sampler, *chosen[:-1])}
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


def _cells(axes: list[Axis], base: Cell) -> tuple[Cell, ...]:
    return tuple(
        Cell(_with(base.prior, choice), _with(base.sampler, choice), choice.get("seed", base.seed))
        for choice in combinations(axes)
    )
