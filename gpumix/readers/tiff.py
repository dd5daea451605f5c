"""Multi-page, ImageJ and OME TIFF files."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from gpumix.readers.blocks import Blocks, Shape, check_size, frame_by_frame
from gpumix.readers.clock import rate_of_interval, rate_of_times
from gpumix.readers.errors import InputError, require
from gpumix.readers.raw import contiguous
from gpumix.readers.stored import COLOURS, Contents, Stored, distinct
from gpumix.recording import MAX_FRAMES
from gpumix.rows import Array

AXIS_NAMES = {"T": "time", "C": "channel", "S": "colour"}

Place = tuple[str, int] | None  # a page's file and offset


def tiff_contents(path: Path) -> Contents:
    import tifffile

    with _refusing_logged_damage(path), tifffile.TiffFile(path) as tiff:
        if tiff.pages.first.compression not in tifffile.TIFF.DECOMPRESSORS:
            require("imagecodecs", "codecs", path)
        ome = _ome_pixels(tiff, path)
        len(tiff.pages)  # walks the chain of pages, which a truncated file breaks
        series = tiff.series
        promised = (tiff.imagej_metadata or {}).get("images", 0)
        if sum(one.size // one.keyframe.size for one in series) < promised:
            raise InputError(f"{path} is truncated: it lacks some of its {promised:,} images")
        if len(series) > 1 and _are_frames(series) and not ome:
            pages = [one.pages[0] for one in series]
            blocks = _paged(pages, (len(pages), *series[0].shape), series[0].keyframe)
            return {"": _stored(blocks, "T" + series[0].axes, {})}
        names = distinct([one.name for one in series]) if len(series) > 1 else [""]
        contents = {}
        for position, (name, one) in enumerate(zip(names, series, strict=True)):
            stored = _stored(_blocks(one), one.axes, _attrs(tiff, position))
            contents[name] = _with_ome(stored, ome[position]) if one.kind == "ome" else stored
        return contents


@contextmanager
def _refusing_logged_damage(path: Path) -> Iterator[None]:
    """tifffile logs the damage that it finds, and carries on with fewer frames."""
    thread, damage = threading.get_ident(), []

    def intercept(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        is_absence = "OME series failed to read" in message  # which shows as absent planes
        if record.thread == thread and record.levelno >= logging.ERROR and not is_absence:
            damage.append(message)
        return record.thread != thread

    logger = logging.getLogger("tifffile")
    logger.addFilter(intercept)
    try:
        yield
    finally:
        logger.removeFilter(intercept)
    if damage:
        raise InputError(f"{path} is corrupt or truncated: {damage[0]}")


def _are_frames(series: list[Any]) -> bool:
    """Frames appended one at a time each become a series of their own."""
    alike = len({(one.shape, one.dtype, one.name) for one in series}) == 1
    return alike and all(one.size == one.keyframe.size for one in series)


def _stored(blocks: Blocks, codes: str, attrs: dict[str, Any]) -> Stored:
    axes = tuple(AXIS_NAMES.get(code, code.lower()) for code in codes)
    is_colour = "S" in codes and blocks.shape[codes.index("S")] in (3, 4)
    return Stored(blocks, axes, attrs, {"colour": COLOURS} if is_colour else {})


def _attrs(tiff: Any, position: int) -> dict[str, Any]:
    if imagej := tiff.imagej_metadata:
        unit = imagej.get("tunit", "s")
        return {"frame_rate": rate_of_interval(imagej.get("finterval"), unit)}
    described = tiff.shaped_metadata or ()
    return described[position] if position < len(described) else {}


def _blocks(series: Any) -> Blocks:
    # ImageJ writes no pages beyond the first for a large stack, only the pixels.
    if len(series.pages) * series.keyframe.size < series.size and series.dataoffset is not None:
        dtype = series.dtype.newbyteorder(series.parent.byteorder)
        path = Path(series.keyframe.parent.filehandle.path)
        return contiguous(path, series.dataoffset, series.shape, dtype)
    return _paged(list(series.pages), series.shape, series.keyframe)


def _paged(pages: list[Any], shape: Shape, keyframe: Any) -> Blocks:
    places = [
        None if page is None else (page.parent.filehandle.path, page.offset) for page in pages
    ]
    split = max(axis for axis in range(len(shape) - 1) if math.prod(shape[axis:]) == keyframe.size)
    if len(places) != math.prod(shape[:split]):
        raise ValueError(f"it claims shape {shape} but has {len(places):,} pages")
    read = partial(_read_page, places)
    blocks = frame_by_frame(read, shape[:split], shape[split:], keyframe.dtype)
    return replace(blocks, has_gaps=None in places)


def _read_page(places: list[Place], number: int) -> Array | None:
    import tifffile

    if (place := places[number]) is None:
        return None
    path, offset = place
    with tifffile.TiffFile(path, is_ome=False) as tiff:
        tiff.filehandle.seek(offset)
        page = tifffile.TiffPage(tiff, index=number)
        if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
            raise EOFError(f"page {number} is truncated")
        return page.asarray(maxworkers=1) if all(page.databytecounts) else None


def _ome_pixels(tiff: Any, path: Path) -> list[ElementTree.Element]:
    """Checked first, because tifffile makes a list of every plane that the header claims."""
    if not tiff.is_ome:
        return []
    images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
    for pixels in images:
        shape = tuple(int(pixels.get(f"Size{axis}", 1)) for axis in "TCZYX")
        check_size(shape, 1, path)
        if math.prod(shape[:3]) > MAX_FRAMES:
            raise InputError(f"{path} claims shape {shape}, which is too large")
    return images


def _with_ome(stored: Stored, pixels: ElementTree.Element) -> Stored:
    rate = rate_of_interval(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    planes = pixels.findall("{*}Plane[@DeltaT][@TheC='0'][@TheZ='0']")
    if rate is None and planes:
        times = np.array([float(plane.attrib["DeltaT"]) for plane in planes])
        rate = rate_of_times(times, planes[0].get("DeltaTUnit", "s"))
    channels = [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
    labels = {**stored.labels, "channel": channels}
    return replace(stored, attrs={"frame_rate": rate}, labels=labels)
