"""Applies a Selection, lazily: frames, region, mask, then bins, apertures or the hot pixel."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpumix.calibration.calibrate import MIN_SAMPLES
from gpumix.pipeline.slabs import pieces
from gpumix.readers import RawLayout, read, read_dark
from gpumix.readers.blocks import as_dask
from gpumix.recording import Recording
from gpumix.rows import Array
from gpumix.scene.background import measure_background
from gpumix.scene.scene import Background, Scene
from gpumix.scene.survey import beam_profile, centre_of
from gpumix.settings import Camera, Reading, Selection

POWER_UNITS = {"dbm": "mW", "dbw": "W", "db": "1"}


def open_recording(data: Any, reading: Reading) -> Recording:
    if reading.raw_dtype is None and (reading.raw_shape or reading.raw_offset):
        raise ValueError("raw_shape and raw_offset need a raw_dtype")
    shape = (-1, *reading.raw_shape)
    raw = RawLayout(reading.raw_dtype, shape, reading.raw_offset) if reading.raw_dtype else None
    recording = read(data, reading.variable, raw, reading.absent)
    rate, units = reading.frame_rate or recording.frame_rate, reading.units or recording.units
    return replace(recording, frame_rate=rate, units=units)


def _as_power(recording: Recording, camera: Camera) -> Recording:
    units = POWER_UNITS.get(str(recording.units).lower())
    if units is None or camera.dark is not None or recording.dark is not None:
        raise ValueError(
            f"{recording.source} is in {recording.units}, and only dBm, dBW or dB with no dark can "
            "be turned into power; convert it first"
        )
    return replace(recording, frames=10 ** (recording.frames.astype(float) / 10), units=units)


def open_scene(data: Any, reading: Reading, camera: Camera, selection: Selection) -> Scene:
    recording = open_recording(data, reading)
    if str(recording.units).lower().startswith("db"):
        note = f"Values in {recording.units} were turned into power, as 10^(value / 10)."
        scene = whole_scene(_as_power(recording, camera), camera, selection).noting(note)
    else:
        scene = whole_scene(recording, camera, selection)
    if selection.region:
        scene = scene[_region(selection.region, recording.shape)]
    if not scene.wanted.any():
        raise ValueError("the mask leaves no pixel to fit")
    if len(scene.dims) < 2 and (selection.binning > 1 or selection.aperture is not None):
        raise ValueError(f"binning and aperture need frames, but {scene.source} holds series")
    if selection.binning > 1:
        scene = _binned(scene, selection.binning)
    if selection.aperture is not None:
        scene = _apertures(scene, selection.aperture, selection.centre)
    return _hot_pixel(scene) if selection.hot_pixel and scene.dims else scene


def whole_scene(recording: Recording, camera: Camera, selection: Selection) -> Scene:
    span = _within("frames", selection.frames or slice(None), recording.length)
    frames = recording.frames[span]
    if len(frames) < MIN_SAMPLES:
        raise ValueError(
            f"a fit needs at least {MIN_SAMPLES} frames, but there are {len(frames)}: "
            f"{recording.source} has shape {recording.frames.shape}, with time first"
        )
    if selection.window and selection.window > len(frames):
        raise ValueError(f"window is {selection.window:,}, but there are {len(frames):,} frames")
    background, note = measure_background(replace(recording, frames=frames), camera)
    places = tuple(np.arange(size) for size in recording.shape)
    return Scene(
        frames=frames,
        whole_frames=frames,
        dims=recording.dims,
        coords=dict(zip(recording.dims, places, strict=True)) | recording.coords,
        coord_units=recording.coord_units,
        places=places,
        background=background,
        wanted=_wanted(selection.mask, recording.shape),
        first_frame=span.start,
        frame_step=span.step,
        frame_rate=recording.frame_rate and recording.frame_rate / span.step,
        units=recording.units or "1",
        source=recording.source,
        notes=(note,),
        window=selection.window,
    )


def _within(name: str, span: slice, size: int) -> slice:
    beyond = any(end is not None and abs(end) > size for end in (span.start, span.stop))
    if beyond or not range(size)[span]:
        ends = ":".join("" if end is None else str(end) for end in (span.start, span.stop))
        raise ValueError(f"{name} {ends} is empty or reaches beyond 0:{size}")
    return slice(*span.indices(size))


def _region(spans: tuple[slice, ...], shape: tuple[int, ...]) -> tuple[slice, ...]:
    if len(spans) != len(shape):
        raise ValueError(f"region needs a range for each axis of a frame of shape {shape}")
    return tuple(_within("region", span, size) for span, size in zip(spans, shape, strict=True))


def _wanted(mask: Any, shape: tuple[int, ...]) -> Array:
    if mask is None:
        return np.broadcast_to(True, shape)
    values = read_dark(mask)
    if values.shape != shape:
        raise ValueError(f"mask has shape {values.shape}, but a frame has shape {shape}")
    return np.nan_to_num(values) != 0


def _summed(background: Background, total: Callable[[Array], Array]) -> Background:
    """Pixels' noises are independent, so they add in quadrature."""
    return Background(
        total(background.level),
        np.sqrt(total(background.noise**2)),
        np.sqrt(total(background.level_error**2)),
        total(background.pedestal),
    )


def _binned(scene: Scene, side: int) -> Scene:
    height, width = (size // side for size in scene.shape)
    if not height or not width:
        raise ValueError(f"binning {side} is larger than the frame, of shape {scene.shape}")
    if scene.shape != (height * side, width * side):
        scene = scene.noting("Rows and columns that did not fill a bin were left out.")
    scene = scene[: height * side, : width * side]

    def bins(values: Array) -> Array:
        return values.reshape(*values.shape[:-2], -1, side, values.shape[-1] // side, side)

    def reduce(block: Array) -> Array:
        return np.stack([bins(block).sum((2, 4), float), bins(block).max((2, 4))], -1)

    frames = as_dask(scene.frames)
    frames = frames.rechunk({axis: -(-frames.chunksize[axis] // side) * side for axis in (1, 2)})
    chunks = frames.chunks[0], *(tuple(n // side for n in axis) for axis in frames.chunks[1:]), (2,)
    return replace(
        scene,
        frames=frames.map_blocks(reduce, chunks=chunks, new_axis=3, meta=np.empty((0,) * 4)),
        coords={dim: _bin_labels(labels, side) for dim, labels in scene.coords.items()},
        places=tuple(place[::side] for place in scene.places),
        background=_summed(scene.background, lambda values: bins(values).sum((1, 3))),
        wanted=np.asarray(bins(scene.wanted).all((1, 3))),
    )


def _bin_labels(labels: Array, side: int) -> Array:
    return labels.reshape(-1, side).mean(1) if labels.dtype.kind in "iuf" else labels[::side]


def _apertures(scene: Scene, radii: Any, centre: tuple[float, float] | None) -> Scene:
    rows, columns = scene.places
    y, x = centre or centre_of(beam_profile(scene), rows, columns)
    reach = min(y - rows[0], rows[-1] - y, x - columns[0], columns[-1] - x) + 1
    if np.max(radii) >= reach:
        raise ValueError(
            f"an aperture of radius {np.max(radii):g} at ({y:.1f}, {x:.1f}) leaves the frame; "
            f"it must be under {max(reach, 0):.1f}"
        )
    scene = scene[
        tuple(
            slice(
                np.searchsorted(place, at - np.max(radii)),
                np.searchsorted(place, at + np.max(radii), "right"),
            )
            for place, at in ((rows, y), (columns, x))
        )
    ]
    distance = np.hypot(scene.places[0][:, None] - y, scene.places[1] - x)
    discs = [(distance <= radius) & scene.wanted for radius in np.atleast_1d(radii)]
    if not all(disc.any() for disc in discs):
        raise ValueError(f"an aperture of radius {np.min(radii):g} at ({y:.1f}, {x:.1f}) is empty")

    sums = replace(
        scene.noting(f"The apertures are centred on y = {y:.2f}, x = {x:.2f}."),
        frames=_sums_and_peaks(scene.frames, discs),
        dims=("aperture",),
        coords={"aperture": np.atleast_1d(radii)},
        coord_units={"aperture": "pixel"},
        places=(np.zeros(len(discs), int),),  # so that each equals the same aperture fitted alone
        background=_summed(scene.background, lambda v: np.array([v[disc].sum() for disc in discs])),
        wanted=np.ones(len(discs), bool),
    )
    return sums if np.ndim(radii) else _one_pixel(sums, (0,))


def _sums_and_peaks(frames: Any, discs: list[Array]) -> Array:
    """Over (time, disc, 2). Gathered piece by piece, since a chunk may hold no whole frame."""
    found = np.full((len(frames), len(discs), 2), (0, -np.inf))
    for (time, *space), piece in pieces(frames):
        for i, disc in enumerate(discs):
            if disc[*space].any():
                inside = np.ascontiguousarray(piece[:, disc[*space]])
                found[time, i, 0] += inside.sum(1, float)
                found[time, i, 1] = np.maximum(found[time, i, 1], inside.max(1))
    return found


def _hot_pixel(scene: Scene) -> Scene:
    profile = beam_profile(scene)
    pixel = _one_pixel(scene, np.unravel_index(np.nanargmax(profile), profile.shape))
    where = ", ".join(f"{dim} = {label}" for dim, label in pixel.coords.items())
    return pixel.noting(f"The hot pixel is at {where}.")


def _one_pixel(scene: Scene, index: tuple[Any, ...]) -> Scene:
    return replace(
        scene,
        frames=scene.frames[:, *index],
        dims=(),
        coords={dim: scene.coords[dim][i] for dim, i in zip(scene.dims, index, strict=True)},
        places=(),
        picked=tuple(place[i] for place, i in zip(scene.places, index, strict=True)),
        background=scene.background[*index, ...],
        wanted=np.array(True),
    )
