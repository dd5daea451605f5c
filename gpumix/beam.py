"""The beam as a whole: how its centroid wanders, and how it scintillates away from the centre."""

from typing import Any

import numpy as np
import xarray as xr

from gpumix import checks
from gpumix.rows import Array
from gpumix.scene import open_scene
from gpumix.scene.survey import beam_profile, centre_of, float_slabs, lit_part
from gpumix.settings import Camera, Reading, Selection, route

RINGS = 40


def centroid(data: Any, **options: Any) -> xr.Dataset:
    """The centroid of every frame, in the frame's coordinates, and its root-mean-square `wander`.

    Takes `fit`'s options for reading, the dark, frames, region and mask. Dead and stuck pixels
    are left out, as is the dark surround.
    """
    from scipy.ndimage import binary_dilation

    scene = open_scene(data, *route(options, Reading, Camera, Selection))
    if len(scene.dims) != 2:
        raise ValueError("a centroid needs frames of pixels, not series")
    profile = beam_profile(scene)
    # The margin holds the beam's skirt in the frames where it wanders furthest.
    lit = binary_dilation(lit_part(profile), iterations=3) & np.isfinite(profile)
    offset = scene.background.level + scene.background.pedestal
    rows, columns = (np.asarray(scene.coords[dim], float) for dim in scene.dims)
    power, along_y, along_x = np.zeros((3, scene.length))
    for (time, y, x), slab in float_slabs(scene.intensity):
        light = np.where(lit[y, x], np.nan_to_num(slab - offset[y, x]), 0)
        power[time] += light.sum((1, 2))
        along_y[time] += light.sum(2) @ rows[y]
        along_x[time] += light.sum(1) @ columns[x]
    # A dropped or wholly faded frame has no centroid, only noise.
    power[power < np.median(power) / 100] = np.nan
    y, x = along_y / power, along_x / power
    found = {
        "centroid_y": ("frame", y, "centroid along y"),
        "centroid_x": ("frame", x, "centroid along x"),
        "wander_y": ((), np.nanstd(y), "deviation of the centroid along y"),
        "wander_x": ((), np.nanstd(x), "deviation of the centroid along x"),
        "wander": ((), np.hypot(np.nanstd(y), np.nanstd(x)), "root-mean-square beam wander"),
    }
    units = _length_units([scene.coord_units.get(dim, "1") for dim in scene.dims], rows, columns)
    return xr.Dataset(
        {
            k: (dims, v, {"long_name": words, "units": units})
            for k, (dims, v, words) in found.items()
        },
        {"frame": scene.first_frame + scene.frame_step * np.arange(scene.length)},
        {"notes": "\n".join(scene.notes)},
    )


def si_by_radius(
    maps: xr.Dataset, centre: tuple[float, float] | None, width: float | None
) -> xr.Dataset:
    dims = [dim for dim in maps["status"].dims if dim != "window"]
    if len(dims) != 2:
        raise ValueError("SI against radius needs a map of pixels")
    rows, columns = (maps[dim].values.astype(float) for dim in dims)
    mean, si = (maps[name].values.reshape(-1, len(rows), len(columns)) for name in ("mean", "si"))
    clean = (maps["status"].values == 0).reshape(si.shape)
    if not clean.any():
        raise ValueError("SI against radius needs clean pixels, and every one is flagged")
    y, x = centre or centre_of(np.nansum(mean, 0), rows, columns)
    radius = np.hypot(rows[:, None] - y, columns - x)
    pitch = np.abs(np.diff(np.r_[columns[:2], columns[0] + 1])[0])
    width = width or pitch * np.ceil(radius[clean.any(0)].max() / (RINGS * pitch) + 1e-9)
    ring = np.floor(radius / checks.number("width", width, 1e-300)).astype(int)

    rings = np.unique(ring[clean.any(0)])
    quartiles = np.full((3, len(si), len(rings)), np.nan)
    counts = np.zeros((len(si), len(rings)), int)
    for window, i in np.ndindex(counts.shape):
        values = si[window][clean[window] & (ring == rings[i])]
        counts[window, i] = len(values)
        if len(values):
            quartiles[:, window, i] = np.quantile(values, [0.5, 0.25, 0.75])
    found = {
        "si": (quartiles[0], "median scintillation index"),
        "si_q25": (quartiles[1], "lower quartile of the ring's pixels"),
        "si_q75": (quartiles[2], "upper quartile of the ring's pixels"),
        "pixels": (counts, "clean pixels in the ring"),
    }
    units = _length_units([maps[dim].attrs.get("units", "1") for dim in dims], rows, columns)
    result = xr.Dataset(
        {
            k: (("window", "radius"), v, {"long_name": words, "units": "1"})
            for k, (v, words) in found.items()
        },
        {"radius": ("radius", (rings + 0.5) * width, {"long_name": "radius", "units": units})},
        {"centre": [y, x]},
    )
    return (
        result.assign_coords(window=maps["window"])
        if "window" in maps.dims
        else result.isel(window=0)
    )


def _length_units(stated: list[str], rows: Array, columns: Array) -> str:
    """Coordinates with no units count pixels only if they step by whole numbers, as bins do."""
    if set(stated) != {"1"}:
        return stated[0] if len(set(stated)) == 1 else "1"
    return "pixel" if all((np.diff(labels) % 1 == 0).all() for labels in (rows, columns)) else "1"
