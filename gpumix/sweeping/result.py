"""Joins a sweep's parts into one labelled Dataset."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

from gpumix.pipeline.layout import Variable
from gpumix.pipeline.store import Groups
from gpumix.status import Status
from gpumix.sweeping.grid import Axis, scene_axes


def from_groups(groups: Groups) -> xr.Dataset:
    return groups[""]


def assemble(parts: list[list[xr.Dataset]], axes: list[Axis]) -> xr.Dataset:
    """`parts` has a list for each scene, with the maps of its blocks of cells."""
    scenes = [xr.concat(blocks, "cell", data_vars="all").drop_vars("cell") for blocks in parts]
    joined = _join_scenes(scenes)
    clashes = {"components", *(axis.dim for axis in axes)} & set(joined.data_vars)
    joined = joined.rename_vars(
        {
            name + end: f"{name}_used{end}"
            for name in map(str, clashes)
            for end in ("", "_low", "_high")
            if name + end in joined
        }
    )
    flat = {"scene": scene_axes(axes), "cell": [axis for axis in axes if axis.shares_series]}
    variables = {name: _unflatten(array.variable, flat) for name, array in joined.items()}
    coords = {name: _unflatten(array.variable, flat) for name, array in joined.coords.items()}
    for axis in flat["scene"] + flat["cell"]:
        name = axis.dim.replace("_", " ")
        attrs = Variable(name, "frame" if axis.name == "window" else "1").all_attrs
        coords[axis.dim] = xr.Variable(axis.dim, axis.labels, attrs)

    dims = [axis.dim for axis in axes]
    variables = {name: variable.transpose(*dims, ...) for name, variable in variables.items()}
    notes = dict.fromkeys(note for own in scenes for note in own.attrs["notes"].splitlines())
    attrs = scenes[0].attrs | {
        "axes": dims,
        "source": ", ".join(dict.fromkeys(scene.attrs["source"] for scene in scenes)),
        "frames": max(scene.attrs["frames"] for scene in scenes),
        "notes": "\n".join(notes),
    }
    # In this order, so that a table's rows follow the grid.
    return (
        xr.Dataset(coords={dim: coords[dim] for dim in dims}, attrs=attrs)
        .assign_coords(coords)
        .assign(variables)
        .drop_encoding()
    )


def _join_scenes(scenes: list[xr.Dataset]) -> xr.Dataset:
    """Where windows or pixels do not line up, the gaps are masked."""
    blanks = {name: 0 for name, array in scenes[0].items() if array.dtype.kind != "f"}
    return xr.concat(
        scenes,
        "scene",
        data_vars="all",
        coords="different",
        compat="equals",
        join="outer",
        fill_value=blanks | {"status": np.uint16(Status.MASKED)},
        combine_attrs="drop_conflicts",
    )


def _unflatten(variable: xr.Variable, flat: dict[str, list[Axis]]) -> xr.Variable:
    """With each dimension in `flat` replaced by the axes that it runs through."""
    sizes: dict[Hashable, int] = {}
    for dim, size in variable.sizes.items():
        sizes |= {a.dim: len(a.values) for a in flat[str(dim)]} if dim in flat else {dim: size}
    return xr.Variable(tuple(sizes), variable.values.reshape(tuple(sizes.values())), variable.attrs)
