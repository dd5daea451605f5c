"""The data behind the page's maps and its pixel panel, as assets/explorer.js reads it.

The maps and hovering read the `coarse` grid. Clicking reads the `detail` grid, which adds the
intervals and the picture of the density. In a small result, both hold every pixel.
"""

import base64
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import Colormap, to_hex

from gpumix.plot.colours import COLOURS, GREYS, ColourScale, Look, categories, model_look
from gpumix.plot.curves import Bars
from gpumix.plot.places import FRAME_DIMS, brightest, spell
from gpumix.plot.style import label, significant_digits, with_units
from gpumix.reporting.thinning import Thinning
from gpumix.results.families import COMPANIONS, family
from gpumix.rows import Array

# Before compression, so that the page stays under 25 MB in base 64 whatever the values are.
MAP_BYTES, ALL_BYTES = 13e6, 17e6
READ_BYTES = 3e9  # of the stored arrays that the pictures come from
POINTS = 97  # of a curve
LOG_STEPS = 256  # in one e-fold of a curve's height
BAR_BYTES = 2 * 49 * 4


@dataclass(frozen=True)
class Drawing:
    """Histograms, with curves over (pixel, curve, point) at `x`."""

    bars: Bars
    x: Array
    curves: Array


@dataclass(frozen=True)
class Pictures:
    """How to draw the density of each of some pixels."""

    draw: Callable[[dict[Hashable, slice]], Drawing]
    roles: list[tuple[str, Look]]  # of each curve: "line", "part", "low" or "high"
    sources: list[xr.DataArray]  # what `draw` reads
    brightness: xr.DataArray
    axis: str


def explorer(
    maps: xr.Dataset, names: Sequence[str], pictures: Pictures | None
) -> tuple[dict[str, Any], list[str]]:
    """The data, and sentences on what had to be left out of it."""
    status = maps["status"]
    names = [name for name in names if name in maps]
    coarse, detail = _thin(maps, names, pictures)
    coarse_maps, detail_maps = maps.isel(coarse.picks), maps.isel(detail.picks)
    clean = coarse_maps["status"].values == 0
    ranking = pictures.brightness.isel(detail.picks).values if pictures else np.ones(detail.shape)
    data = {
        "dims": [_dimension(status[dim], coarse, detail) for dim in status.dims],
        "square": status.dims[-2:] == FRAME_DIMS,
        "ramps": {"clean": _ramp(colormaps[COLOURS]), "flagged": _ramp(GREYS)},
        "flags": dict(
            zip(status.attrs["flag_meanings"].split(), status.attrs["flag_masks"], strict=True)
        ),
        "status": pack(coarse_maps["status"].values, "<u2"),
        "detailStatus": pack(detail_maps["status"].values, "<u2"),
        "start": brightest(ranking, detail_maps["status"].values),
        "layers": [
            layer for name in names for layer in _layers(coarse_maps, detail_maps, name, clean)
        ],
        "pictures": pictures and _pictures(pictures, detail),
    }
    remarks = []
    if coarse.words():
        remarks.append(f"To keep this page small, the maps are thinned to {coarse.words()}.")
    if detail.words():
        remarks.append(
            f"Per-pixel detail is thinned to {detail.words()}, and a click goes to the nearest "
            "that was kept. The store holds them all, and gpumix plot draws any."
        )
    return data, remarks


def _thin(
    maps: xr.Dataset, names: list[str], pictures: Pictures | None
) -> tuple[Thinning, Thinning]:
    sizes, pixels = maps["status"].sizes, maps["status"].size
    layers = sum(maps[name].size // maps[name].sizes.get("fold", 1) for name in names) // pixels
    map_bytes = 2 + layers * (4 + 1)  # the status, and each value with its mark
    detail_bytes = 2 + layers * 4 * (1 + len(COMPANIONS))
    if pictures:
        detail_bytes += BAR_BYTES + POINTS * (4 + 2 * len(pictures.roles))
    coarse = Thinning.finest(sizes, lambda grid: grid.pixels * map_bytes <= MAP_BYTES)

    def fits(grid: Thinning) -> bool:
        read = sum(map(grid.bytes_read, pictures.sources)) if pictures else 0
        size = coarse.pixels * map_bytes + grid.pixels * detail_bytes
        return size <= ALL_BYTES and read <= READ_BYTES

    return coarse, Thinning.finest(sizes, fits)


def _dimension(labels: xr.DataArray, coarse: Thinning, detail: Thinning) -> dict[str, Any]:
    def grid(thinning: Thinning) -> dict[str, Any]:
        stride = thinning.strides[labels.name]
        return {"stride": stride, "labels": _spell_apart(labels.values[::stride])}

    return {
        "name": labels.name,
        "title": label(labels),
        "coarse": grid(coarse),
        "detail": grid(detail),
    }


def _spell_apart(labels: Array) -> list[str]:
    """In full where the usual few digits would give two labels one name."""
    names = [spell(label) for label in labels]
    if labels.dtype.kind == "f" and len(set(names)) < len(names):
        return [np.format_float_positional(label, trim="-") for label in labels]
    return names


def _layers(
    coarse: xr.Dataset, detail: xr.Dataset, name: str, clean: Array
) -> Iterator[dict[str, Any]]:
    """One for each label of the map's own dimension, such as the fade depth, if it has one."""
    coarse, detail = family(coarse, name), family(detail, name).compute()
    mark = f"{name}_extrapolated"
    coarse = coarse[[name, *[mark] * (mark in coarse)]].compute()
    own_dims = [dim for dim in coarse[name].dims if dim not in detail["status"].dims]
    for position in np.ndindex(*(coarse.sizes[dim] for dim in own_dims)):
        picks = dict(zip(own_dims, position, strict=True))
        values, close = coarse[name].isel(picks), detail.isel(picks)
        layer: dict[str, Any] = {
            "id": ":".join([name, *(spell(values[dim].values[()]) for dim in own_dims)]),
            "title": ", ".join([label(values), *(_argument(values[dim]) for dim in own_dims)]),
        }
        if "flag_meanings" in values.attrs:
            # Coded together, since the two grids may hold different kinds.
            both = np.r_[values.values.ravel(), close[name].values.ravel()]
            codes, words, colours = categories(xr.DataArray(both, attrs=values.attrs))
            yield layer | {
                "categories": {"names": words, "colours": colours},
                "values": pack(codes[: values.size], "<u2"),
                "detail": {"value": pack(codes[values.size :], "<u2")},
            }
            continue
        parts = {end[1:] or "value": name + end for end in ("", *COMPANIONS) if name + end in close}
        yield layer | {
            "scale": vars(ColourScale.robust(values.values, clean)),
            "digits": significant_digits(name),
            "values": pack(values.values),
            "extrapolated": pack(coarse[mark].isel(picks).values, "u1") if mark in coarse else None,
            "detail": {part: pack(close[own].values) for part, own in parts.items()},
        }


def _argument(coord: xr.DataArray) -> str:
    value, units = spell(coord.values[()]), coord.attrs.get("units", "1")
    if coord.name == "model":
        return model_look(value).words
    return f"{coord.name} {value}" if units == "1" else f"{value} {units}"


def _pictures(pictures: Pictures, detail: Thinning) -> dict[str, Any]:
    drawing = pictures.draw(detail.picks)
    # In units of each pixel's range, so that any units fit 16 bits. The least stands for none.
    unit = drawing.x[:, -1, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.nan_to_num(LOG_STEPS * np.log(drawing.curves * unit[..., None]), nan=-np.inf)
    return {
        "axis": pictures.axis,
        "roles": [{"role": role, **look._asdict()} for role, look in pictures.roles],
        "bins": drawing.bars.heights.shape[-1],
        "points": drawing.x.shape[-1],
        "logSteps": LOG_STEPS,
        "edges": pack(drawing.bars.edges),
        "heights": pack(drawing.bars.heights),
        "x": pack(drawing.x),
        "curves": pack(np.rint(np.clip(logs, -(2**15), 2**15 - 1)), "<i2"),
    }


def as_rows(group: xr.Dataset, dims: Sequence[Hashable]) -> xr.Dataset:
    """In memory, with the pixels' leading dimensions flattened into `row`."""
    rest = slice(len(dims), None)
    return xr.Dataset(
        {
            name: (("row", *array.dims[rest]), array.values.reshape(-1, *array.shape[rest]))
            for name, array in group.items()
        }
    )


def intensity_axis(edges: xr.DataArray) -> str:
    return with_units("intensity", edges.attrs["units"])


def _ramp(colours: Colormap) -> list[str]:
    return [to_hex(colours(level)) for level in np.linspace(0, 1, 256)]


def pack(values: Array, dtype: str = "<f4") -> dict[str, str]:
    if dtype == "<f4" and values.dtype == np.float64:
        largest = np.abs(values[np.isfinite(values)]).max(initial=0)
        dtype = dtype if 1e-30 < largest < 1e30 else "<f8"
    raw = np.ascontiguousarray(values, dtype).tobytes()
    return {"dtype": dtype.lstrip("<"), "zlib": base64.b64encode(zlib.compress(raw, 1)).decode()}
