"""Zarr arrays and groups, v2 and v3: in a folder, in a zip file or at a URL."""

import base64
import posixpath
import struct
import warnings
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.readers.blocks import Blocks
from gpumix.readers.clock import rate_of_interval
from gpumix.readers.errors import InputError, require
from gpumix.readers.stored import Contents, Stored, fill_means_missing, inherit

MARKERS = ("zarr.json", ".zarray", ".zgroup")
OME_AXES_BEFORE_0_3 = ("t", "c", "z", "y", "x")


def is_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr" or _is_node(path)


def _is_node(path: Path) -> bool:
    return any((path / name).is_file() for name in MARKERS)


def zarr_contents(path: Path) -> Contents:
    if not _is_node(path):  # some writers leave the root group implicit
        nodes = sorted(filter(_is_node, path.iterdir()))
        if not nodes:
            raise InputError(f"{path} has no Zarr metadata")
        return _nested({node.name: zarr_contents(node) for node in nodes}, {})
    # Said outright, because a store converted in place has both kinds of metadata.
    return _store_contents(path, path, zarr_format=3 if (path / "zarr.json").is_file() else 2)


def zip_contents(path: Path) -> Contents:
    from zarr.storage import ZipStore

    with zipfile.ZipFile(path) as archive:
        markers = [name for name in archive.namelist() if posixpath.basename(name) in MARKERS]
    if not markers:
        raise InputError(f"{path} holds no Zarr store; unpack it first")
    root = min((posixpath.dirname(name) for name in markers), key=len)
    return _store_contents(ZipStore(path, mode="r"), path, path=root)


def url_contents(url: str) -> Contents:
    if url.startswith(("http://", "https://")):
        require("aiohttp", "remote", url)
    return _store_contents(url, url)


def _store_contents(store: Any, source: object, **options: Any) -> Contents:
    import zarr

    # Any other mode would create or empty things.
    return node_contents(zarr.open(store, mode="r", **options), source)


def node_contents(node: Any, source: object) -> Contents:
    attrs = dict(node.attrs)
    if hasattr(node, "dtype"):
        return {"": _stored(node)}
    if "gpumix_format" in attrs:
        raise InputError(f"{source} is a gpumix result, not a recording")
    if "multiscales" in (ome := attrs.get("ome", attrs)):
        return {"": _ome_image(node, ome)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Object at .* is not recognized")  # notes, OME-XML
        members = sorted(node.members())
    return _nested({name: node_contents(member, source) for name, member in members}, attrs)


def _nested(members: dict[str, Contents], group_attrs: dict[str, Any]) -> Contents:
    return {
        f"{name}/{inner}".rstrip("/"): replace(stored, attrs=inherit(group_attrs, stored.attrs))
        for name, contents in members.items()
        for inner, stored in contents.items()
    }


def _stored(array: Any) -> Stored:
    attrs = dict(array.attrs)
    axes = getattr(array.metadata, "dimension_names", None) or attrs.get("_ARRAY_DIMENSIONS", ())
    axes = tuple(axes) if all(axes) else ()
    if array.dtype.kind not in "iuf":
        labels = array[...] if axes == (array.basename,) else np.empty(0, array.dtype)
        return Stored(labels, axes)
    if not array.ndim:
        return Stored(np.asarray(array[...]))
    # xarray keeps _FillValue as the fill value in v2, and a float's as base64 in v3.
    if "_ARRAY_DIMENSIONS" in attrs and array.metadata.fill_value is not None:
        attrs.setdefault("_FillValue", array.fill_value)
    if isinstance(attrs.get("_FillValue"), str):
        (attrs["_FillValue"],) = struct.unpack("<d", base64.b64decode(attrs["_FillValue"]))
    trusted = fill_means_missing(array.fill_value, attrs)
    return Stored(_blocks(array, trusted), axes, attrs)


def _ome_image(group: Any, ome: dict[str, Any]) -> Stored:
    image = ome["multiscales"][0]
    full_resolution = image["datasets"][0]
    transforms = [
        transform
        for level in (image, full_resolution)
        for transform in level.get("coordinateTransformations", [])
        if transform["type"] == "scale"
    ]
    names, attrs = [], {}
    for position, axis in enumerate(image.get("axes", OME_AXES_BEFORE_0_3)):
        axis = {"name": axis} if isinstance(axis, str) else axis
        kind = axis.get("type")
        names.append(kind if kind in ("time", "channel") else axis["name"])
        if kind == "time":
            interval = np.prod([transform["scale"][position] for transform in transforms])
            attrs["frame_rate"] = rate_of_interval(interval, axis.get("unit"))
    channels = [channel.get("label", "") for channel in ome.get("omero", {}).get("channels", [])]
    array = group[full_resolution["path"]]
    blocks = _blocks(array, fill_means_missing(array.fill_value, {}))
    return Stored(blocks, tuple(names), attrs, {"channel": channels})


def _blocks(array: Any, trust_fill: bool) -> Blocks:
    from gpumix.readers.zarr_chunks import read_chunks

    return Blocks(partial(read_chunks, array, trust_fill), array.shape, array.dtype, array.chunks)
