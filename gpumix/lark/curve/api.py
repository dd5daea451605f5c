"""gpumix.lark.fit_curve."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from gpumix.calibration.calibrate import MIN_SAMPLES
from gpumix.lark.curve.design import Design, Detector, numbers
from gpumix.lark.curve.job import CurveJob
from gpumix.lark.curve.result import CurveFit
from gpumix.lark.curve.screen import invalid_values
from gpumix.lark.curve.settings import CUT_GAUSSIAN_SAMPLER, CurveModel, CurveReport, CurveSampler
from gpumix.pipeline.execute import execute
from gpumix.pipeline.provenance import digest
from gpumix.recording import Recording
from gpumix.rows import Array
from gpumix.scene import Scene, open_scene
from gpumix.scene.select import open_recording
from gpumix.settings import Camera, Execution, Reading, Selection, route
from gpumix.settings.base import number, several

KEEP_ALL_UP_TO, KEEP_FEW = 100, 40  # series, and draws for each of more


def fit_curve(
    x: Any,
    y: Any,
    *,
    bin_width: Any = None,
    exposure: Any = None,
    weights: Any = None,
    rates: bool = False,
    within: tuple[float, float] | None = None,
    channels: bool = False,
    energies: Any = None,
    response: Any = None,
    **options: Any,
) -> CurveFit:
    """Decompose every series of `y` into a baseline and an unknown number of pulses.

    x: the times, in any order and with repeats; or the bins' (start, stop) as (time, 2); or None
        for y's numeric `time` coordinate, or else the frame's number over the frame rate.
    y: a path or an array over (time,), (time, series) or (time, y, x). NaN is a missing value.
    bin_width: of the bins centred on x, over which the kernels are then averaged.
    exposure: of each count; by default the bin's width, or 1. The curve is a rate per exposure.
    weights: the relative precision of each point, for Gaussian or gamma noise.
    rates: whether y holds counts divided by their exposure, rather than the counts.
    within: the range of x to fit.
    channels: whether the last axis of y holds channels that share their pulses. An xarray
        dimension named "channel" implies this, as do the next two.
    energies: of each band, for the lags. By default each is e times the one before.
    response: a (channel, band) matrix of how much of each band each channel records.

    The options are the flags of `gpumix lark curve --help`; the most used are:

    kernel: gaussian, cut-gaussian, laplace, box, exponential, norris or gig.
    levy: gamma, symmetric-gamma, stable or cauchy.
    noise: gaussian, poisson, negative-binomial or gamma.
    height: count and list the pulses that are at least this tall.
    out, engine, seed: as for `gpumix.fit`.
    """
    for name in {"frames", "window"} & options.keys():
        raise TypeError(f"unknown option {name!r}")
    kinds = CurveModel, CurveSampler, CurveReport, Reading, Selection, Execution
    model, sampler, report, reading, selection, execution = route(options, *kinds)
    channels |= energies is not None or response is not None or "channel" in getattr(y, "dims", ())
    if model.kernel == "cut-gaussian":
        unset = {name: value for name, value in CUT_GAUSSIAN_SAMPLER.items() if name not in options}
        sampler = replace(sampler, **unset)
    if x is None and isinstance(y, xr.DataArray) and "time" in y.coords:
        x = y["time"].values if y["time"].dtype.kind in "iuf" else None
    recordings = _open_channels(y, reading) if channels else [open_recording(y, reading)]
    detector = Detector.checked(len(recordings), energies, response)
    design = _design(x, recordings[0], bin_width, exposure, weights, model, detector)
    if within is not None:
        design, recordings = _cropped(design, recordings, within)
    if rates:
        recordings = [_counted(each, design, model) for each in recordings]
    scene = _scene(recordings, selection, model)
    if not scene.dims and (needed := invalid_values(np.asarray(scene.intensity), model)):
        raise ValueError(f"{model.noise} noise needs {needed}, but {scene.source} holds others")

    keep = report.keep or (KEEP_FEW if scene.wanted.sum() > KEEP_ALL_UP_TO else 2**31)
    kept = min(-(-keep // sampler.chains), sampler.draws)
    dtype = np.float64 if scene.frames.dtype == np.float64 else np.float32
    job = CurveJob(design, model, sampler, report.height, kept, scene.units, dtype)
    settings = {
        "model": model,
        "sampler": sampler,
        "report": report,
        "reading": reading,
        "selection": selection,
        "detector": {name: values.tolist() for name, values in vars(detector).items()},
        "x, bins or weights": digest(design.x, design.bin_width, design.weight),
    }
    return CurveFit.from_groups(execute(job, scene, execution, settings))


def _open_channels(y: Any, reading: Reading) -> list[Recording]:
    if isinstance(y, str | os.PathLike):
        y = _labelled([open_recording(y, reading)])
        reading = Reading(frame_rate=y.attrs.get("frame_rate"))
    if not isinstance(y, xr.DataArray):
        y = y if hasattr(y, "__array_function__") else np.asarray(y)
    elif "channel" in y.dims:
        y = y.transpose(..., "channel")
    if y.ndim < 2:
        raise ValueError(f"with channels, y must be (time, ..., channel), not of shape {y.shape}")
    Detector.checked(y.shape[-1])  # refuses too many before any is opened
    return [open_recording(y[..., channel], reading) for channel in range(y.shape[-1])]


def _labelled(recordings: list[Recording]) -> xr.DataArray:
    """The channels end to end in time, which is how a tile carries them."""
    first, *others = recordings
    frames = np.concatenate([each.frames for each in recordings]) if others else first.frames
    attrs = {"units": first.units, "frame_rate": first.frame_rate}
    return xr.DataArray(frames, first.coords, ("time", *first.dims), attrs=attrs)


def _cropped(
    design: Design, recordings: list[Recording], within: Any
) -> tuple[Design, list[Recording]]:
    low, high = several(number(), 2)("within", within)
    inside = (design.x >= low) & (design.x <= high)
    if len(np.unique(design.x[inside & (design.weight > 0)])) < MIN_SAMPLES:
        raise ValueError(f"within must hold at least {MIN_SAMPLES} different times")
    return design[inside], [replace(each, frames=each.frames[inside]) for each in recordings]


def _counted(recording: Recording, design: Design, model: CurveModel) -> Recording:
    if not model.counts:
        raise ValueError(f"rates belongs to the noises of counts, not to {model.noise}")
    return replace(recording, frames=np.rint(recording.frames.T * design.weight).T)


def _scene(recordings: list[Recording], selection: Selection, model: CurveModel) -> Scene:
    # The baseline is fitted, so there is no dark to find.
    scene = open_scene(_labelled(recordings), Reading(), Camera(dark=0), selection)
    return replace(
        scene,
        channels=len(recordings),
        source=recordings[0].source,
        notes=scene.notes[1:],
        drops_frames=not model.counts,
    )


def _design(
    x: Any,
    recording: Recording,
    bin_width: Any,
    exposure: Any,
    weights: Any,
    model: CurveModel,
    detector: Detector,
) -> Design:
    if x is None:
        x = np.arange(recording.length) / (recording.frame_rate or 1)
    times: Array = numbers("x", x)
    if times.ndim == 2 and times.shape[1] == 2 and bin_width is None:
        times, bin_width = times.mean(1), times[:, 1] - times[:, 0]
    if times.shape != (recording.length,):
        raise ValueError(
            f"x has shape {np.shape(x)}, but {recording.source} has {recording.length:,} times; "
            "time is the first axis of y"
        )
    given, unused = ("exposure", "weights") if model.counts else ("weights", "exposure")
    if (weights if model.counts else exposure) is not None:
        raise ValueError(f"{model.noise} noise takes {given}, not {unused}")
    if model.counts:
        weights = bin_width if exposure is None else exposure
    return Design.checked(times, bin_width, weights, detector)
