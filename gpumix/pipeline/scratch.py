"""Room for the transposed recording, and what to say when a disk has too little."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gpumix.rows import Array

MAX_IN_MEMORY_BYTES = 2**32
NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class MemoryScratch:
    def __init__(self, size: int) -> None:
        self._bytes = np.empty(size, np.uint8)

    def write(self, data: Array, offset: int) -> None:
        self._bytes[offset : offset + len(data)] = data

    def read(self, size: int, offset: int) -> Array:
        return self._bytes[offset : offset + size]


class FileScratch:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def write(self, data: Array, offset: int) -> None:
        while len(data):  # a disk that fills up takes part of a write, and refuses the next
            written = os.pwrite(self._descriptor, data.data, offset)
            data, offset = data[written:], offset + written

    def read(self, size: int, offset: int) -> Array:
        data, done = np.empty(size, np.uint8), 0
        while done < size:  # one call moves at most 2 GiB
            done += os.preadv(self._descriptor, [data[done:].data], offset + done)
        return data


Scratch = MemoryScratch | FileScratch


@contextmanager
def open_scratch(size: int, memory: int, folder: Path | None) -> Iterator[Scratch]:
    """In memory if small, else in a file with no name, which vanishes however the run ends."""
    if size <= min(memory // 4, MAX_IN_MEMORY_BYTES):
        yield MemoryScratch(size)
        return
    folder = Path(folder or tempfile.gettempdir()).expanduser()
    if not folder.is_dir():
        raise NotADirectoryError(f"the scratch folder {folder} does not exist")
    require_room(folder, size, "the transposed recording", "choose another folder with --scratch")
    with tempfile.TemporaryFile(dir=folder) as file:
        os.ftruncate(file.fileno(), size)  # so that no read can meet the end of the file
        yield FileScratch(file.fileno())


def require_room(folder: Path, size: float, purpose: str, advice: str) -> None:
    folder = next(place for place in (folder, *folder.parents) if place.exists())
    free = shutil.disk_usage(folder).free
    if size > free:
        raise OSError(
            f"{purpose} needs at least {size / 1e9:,.1f} GB, but {folder} has "
            f"{free / 1e9:,.1f} GB free; {advice}"
        )


@contextmanager
def explaining_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise OSError(
            error.errno,
            f"{error.strerror}; make room for the output and the scratch file, and the same "
            "command continues the work",
        ) from error
