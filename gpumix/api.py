"""gpumix.fit and gpumix.open."""

import os
from dataclasses import replace
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.fitting import FitJob
from gpumix.pipeline.execute import execute
from gpumix.pipeline.store import open_groups
from gpumix.results.result import Fit
from gpumix.scene import Scene, open_scene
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

KEEP_ALL_UP_TO = 1000  # series
KEEP_FEW = 12  # draws a pixel: a map of 3,636 frames then takes less room than its input

# For each kind of result, the module and the function that turn its groups into an object.
KINDS = {
    "fit": ("gpumix.results.result", "Fit.from_groups"),
    "field": ("gpumix.lark.field.result", "FieldFit.from_groups"),
    "risk": ("gpumix.lark.field.result", "RiskFit.from_groups"),
    "compare": ("gpumix.comparison.result", "Comparison.from_groups"),
    "sweep": ("gpumix.sweeping.result", "from_groups"),
    "curve": ("gpumix.lark.curve.result", "CurveFit.from_groups"),
}


def fit(
    data: Any, *, prior: Prior | None = None, sampler: Sampler | None = None, **options: Any
) -> Fit:
    """Fit a Dirichlet-process gamma mixture to every series of a recording.

    `data` is a path, or a NumPy, CuPy, Dask, Zarr or xarray array over (time,), (time, series)
    or (time, y, x). The options are the flags of `gpumix fit --help`; the most used are:

    dark: a dark stack, a dark frame or a level, to subtract.
    out: the Zarr store to write. A run that is cut short continues when it is repeated.
    frames, region, mask, binning, aperture, hot_pixel, window: what to fit.
    fade_db, surge_db, outage, snr_db: which link figures to map.
    keep: how many draws to store for each pixel, or "all".
    engine: "auto", "cuda", "cpu" or "reference".
    seed: with the same seed and engine, the result is the same.
    """
    prior, sampler = or_defaults(prior, sampler)
    draw_bytes(prior, sampler)
    kinds = Reading, Camera, Selection, Maps, Execution
    reading, camera, selection, maps, execution = route(options, *kinds)
    scene = open_scene(data, reading, camera, selection)
    settings = by_name(prior, sampler, reading, camera, selection, maps)
    job = fit_job(scene, prior, sampler, camera, maps)
    return Fit.from_groups(execute(job, scene, execution, settings))


def fit_job(scene: Scene, prior: Prior, sampler: Sampler, camera: Camera, maps: Maps) -> FitJob:
    series = int(scene.wanted.sum()) * scene.windows
    keep = maps.keep or ("all" if series <= KEEP_ALL_UP_TO else KEEP_FEW)
    kept = sampler.draws if keep == "all" else min(-(-int(keep) // sampler.chains), sampler.draws)
    # Only float64 can hold values beyond float32's range.
    dtype = np.float64 if scene.frames.dtype == np.float64 and not scene.summed else np.float32
    camera = replace(camera, dark=None)  # the scene has measured it, and workers need no copy
    return FitJob(prior, sampler, camera, maps, kept, scene.frame_rate, scene.units, dtype)


def open(path: str | os.PathLike[str]) -> Any:
    """A stored result, as the object that made it. Its arrays are read only when used."""
    groups = open_groups(Path(path).expanduser())
    module, name = KINDS[groups[""].attrs["kind"]]
    return attrgetter(name)(import_module(module))(groups)
