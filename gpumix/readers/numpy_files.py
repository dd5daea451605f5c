""".npy and .npz files."""

import math
import struct
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from gpumix.readers import tape
from gpumix.readers.blocks import Blocks, Shape, column_major, one_frame
from gpumix.readers.raw import contiguous
from gpumix.readers.stored import Contents, Stored

PIECE_BYTES = 2**20  # decompressed at a time
MAX_VERIFIED_BYTES = 2**28
ZIP_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the two fields that follow it


def npy_contents(path: Path) -> Contents:
    with path.open("rb") as file:
        shape, fortran, dtype = _header(file)
        offset = file.tell()
    if not shape:
        return {"": Stored(np.load(path))}
    blocks = contiguous(path, offset, shape, dtype)
    return {"": Stored(column_major(blocks) if fortran else blocks)}


def npz_contents(path: Path) -> Contents:
    with zipfile.ZipFile(path) as archive:
        return {
            member.filename.removesuffix(".npy"): _member(path, archive, member)
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }


def _header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype]:
    """The shape is that of the bytes: reversed, for Fortran order."""
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    shape, fortran, dtype = read(file)
    return shape[::-1] if fortran else shape, fortran, dtype


def _member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Stored:
    with archive.open(member) as file:
        shape, fortran, dtype = _header(file)
        header_bytes = file.tell()
        if not shape and not dtype.hasobject:
            return Stored(np.frombuffer(file.read(), dtype).reshape(()))
    # Only zipfile verifies the checksum, but it cannot seek without reading all that it passes.
    if member.compress_type == zipfile.ZIP_STORED and member.file_size > MAX_VERIFIED_BYTES:
        blocks = contiguous(path, _start(path, member) + header_bytes, shape, dtype)
    else:
        play = partial(_play, path, member.filename)
        blocks = Blocks(tape.Tape(play), shape, dtype, one_frame(shape))
    return Stored(column_major(blocks) if fortran else blocks)


def _start(path: Path, member: zipfile.ZipInfo) -> int:
    with path.open("rb") as file:
        file.seek(member.header_offset)
        lengths = ZIP_HEADER.unpack(file.read(ZIP_HEADER.size))
        return file.tell() + sum(lengths)


def _play(path: Path, name: str, _start: int) -> Iterator[tape.Piece]:
    with zipfile.ZipFile(path) as archive, archive.open(name) as file:
        shape, _, dtype = _header(file)
        frame_bytes = math.prod(shape[1:]) * dtype.itemsize
        step = max(1, PIECE_BYTES // frame_bytes)
        for first in range(0, shape[0], step):
            count = min(step, shape[0] - first)
            values = np.frombuffer(file.read(count * frame_bytes), dtype)
            yield first, values.reshape(count, *shape[1:])
