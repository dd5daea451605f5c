"""Single images, and folders that hold one for each frame."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gpumix.readers.blocks import Blocks, frame_by_frame
from gpumix.readers.errors import InputError, blaming
from gpumix.readers.fits import fits_contents
from gpumix.readers.numpy_files import npy_contents
from gpumix.readers.stored import COLOURS, Contents, Stored
from gpumix.readers.tiff import tiff_contents
from gpumix.rows import Array

DIGITS = re.compile(r"(\d+)")


def picture_contents(path: Path) -> Contents:
    from PIL import Image

    with Image.open(path) as image:
        if getattr(image, "n_frames", 1) > 1:
            raise InputError(f"{path} is an animation; save its frames as a TIFF stack")
        if image.mode in ("RGB", "RGBA") and ";16B" in str(image.tile):  # Pillow keeps 8 bits
            raise InputError(f"{path} is a 16-bit colour PNG; save it as TIFF")
        is_grey = len(image.getbands()) == 1 and image.mode != "P"
        pixels = np.asarray(
            image if is_grey else image.convert("L" if image.mode == "LA" else "RGB")
        )
    return {"": Stored(pixels, ("y", "x", "colour")[: pixels.ndim], labels={"colour": COLOURS})}


FRAME_READERS: dict[str, Callable[[Path], Contents]] = {
    **dict.fromkeys([".tif", ".tiff", ".btf"], tiff_contents),
    **dict.fromkeys([".png", ".bmp", ".jpg", ".jpeg", ".pgm", ".ppm"], picture_contents),
    **dict.fromkeys([".fits", ".fit", ".fts"], fits_contents),
    ".npy": npy_contents,
}


def folder_contents(folder: Path) -> Contents:
    """Files whose names differ only in their numbers make one stack, in natural order."""
    sequences = defaultdict(list)
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.suffix.lower() in FRAME_READERS and not path.name.startswith("."):
            sequences[DIGITS.sub("#", path.name.lower())].append(path)
    if not sequences:
        raise InputError(f"{folder} is not a Zarr store, and holds no images")
    return {pattern: _stack(paths) for pattern, paths in sequences.items()}


def _natural_order(path: Path) -> list[int | str]:
    return [int(part) if part.isdecimal() else part for part in DIGITS.split(path.name.lower())]


def _stack(paths: list[Path]) -> Stored:
    first = _image(paths[0])
    blocks = frame_by_frame(
        partial(_read_frame, paths, first.shape, first.array.dtype),
        (len(paths),),
        first.shape,
        first.array.dtype,
    )
    return replace(first, array=blocks, axes=("time", *(first.axes or ("y", "x"))))


def _image(path: Path) -> Stored:
    with blaming(path):
        first, *others = FRAME_READERS[path.suffix.lower()](path).values()
    if others or len(first.shape) - ("colour" in first.axes) != 2:
        raise InputError(f"{path} is not a single frame; open it alone, not through its folder")
    return first


def _read_frame(paths: list[Path], shape: tuple[int, ...], dtype: np.dtype, number: int) -> Array:
    path = paths[number]
    image = _image(path).array
    if (image.shape, image.dtype) != (shape, dtype):
        raise InputError(
            f"{path} is {image.dtype} {image.shape}, but {paths[0].name} is {dtype} {shape}"
        )
    with blaming(path):
        whole = tuple(slice(0, size) for size in shape)
        return image.read(whole) if isinstance(image, Blocks) else image
