"""The folder OUT.partial, in which a result is built. OUT appears only once it is whole."""

import fcntl
import json
import os
import shutil
import zlib
from pathlib import Path
from typing import Any, Self

from gpumix.pipeline.provenance import differences
from gpumix.pipeline.slabs import Region

FORMAT = 1
LOCK, MANIFEST = "gpumix.lock", "manifest.json"
CHECKSUM_BYTES = 4


def stored_format(path: Path) -> int | None:
    """The format version of the result at `path`, or None if it is anything else."""
    try:
        return json.loads((path / "zarr.json").read_bytes())["attributes"]["gpumix_format"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


def partial_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def unfinished_tile(path: Path, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The tile with which an unfinished result of this shape was begun."""
    try:
        begun = json.loads((partial_path(path) / MANIFEST).read_bytes())
    except OSError:
        return None
    return tuple(begun["tile"]) if begun.get("shape") == list(shape) else None


def output_path(out: str | os.PathLike[str], inputs: list[Path]) -> Path:
    """Refuses an output that would alter an input, or take one with it when it is replaced."""
    if "://" in str(out):
        raise ValueError(f"the output must be a local folder, not {out}")
    path = Path(out).expanduser().resolve()
    for given in inputs:
        other = given.expanduser().resolve()
        if other.exists() and (path.is_relative_to(other) or other.is_relative_to(path)):
            raise ValueError(
                f"the output {out} overlaps the input {given}, which is never replaced or "
                "written into; choose another place"
            )
    return path


def check_target(path: Path, overwrite: bool) -> None:
    if _is_vacant(path):
        return
    if stored_format(path) is None:
        raise FileExistsError(f"{path} exists and is not a gpumix result, so it is never replaced")
    if not overwrite:
        raise FileExistsError(f"{path} already holds a result; replace it with --overwrite")


def _is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def _write_whole(path: Path, data: bytes) -> None:
    draft = path.with_suffix(".draft")
    draft.write_bytes(data)
    draft.rename(path)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(CHECKSUM_BYTES)


class Workspace:
    """Holds the lock, the store being built, and a record for each finished tile."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self.overwrite = path.resolve(), overwrite
        self.folder = partial_path(self.path)
        self.store, self.records = self.folder / "result", self.folder / "tiles"
        self._manifest = self.folder / MANIFEST
        self._identity: dict[str, Any] = {}

    def __enter__(self) -> Self:
        if not (self.folder / LOCK).exists():
            check_target(self.path, self.overwrite)
            if not _is_vacant(self.folder):
                raise FileExistsError(f"{self.folder} is in the way, and is not gpumix's")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = (self.folder / LOCK).open("w")
        try:  # the system releases this lock however the process ends
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise FileExistsError(f"another run is writing {self.path}") from None
        try:
            check_target(self.path, self.overwrite)
        except FileExistsError:
            self.__exit__()  # tidies up after a run that was killed once it had published
            raise
        self.resuming = self._can_resume()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._can_resume():
            self._clear()
            (self.folder / LOCK).unlink()
            self.folder.rmdir()
        self._lock.close()

    def _can_resume(self) -> bool:
        begun = self._manifest.exists() and self.store.exists()
        return begun and any(self.records.glob("*.record"))

    def require_same(self, identity: dict[str, Any]) -> None:
        """Refuse to continue unfinished work that was begun with anything else."""
        identity = json.loads(json.dumps(identity))
        self._identity |= identity
        if not self.resuming:
            return
        before = json.loads(self._manifest.read_bytes())
        changed = differences({key: before.get(key) for key in identity}, identity)
        if changed and not self.overwrite:
            raise ValueError(
                f"{self.folder} is an unfinished run with another {', '.join(changed)}; repeat "
                "its command to finish it, or start afresh with --overwrite"
            )
        self.resuming = not changed

    def start_afresh(self) -> None:
        self._clear()
        self.records.mkdir()
        self.store.mkdir()

    def mark_begun(self) -> None:
        _write_whole(self._manifest, json.dumps(self._identity).encode())

    def write_record(self, tile: Region, data: bytes) -> None:
        _write_whole(self._record_path(tile), data + _checksum(data))

    def read_record(self, tile: Region) -> bytes | None:
        """None if the tile is unfinished, or if a power cut has damaged its record."""
        path = self._record_path(tile)
        stored = path.read_bytes() if path.exists() else b""
        data = stored[:-CHECKSUM_BYTES]
        return data if data and stored[-CHECKSUM_BYTES:] == _checksum(data) else None

    def _record_path(self, tile: Region) -> Path:
        return self.records / f"at{''.join(f'-{part.start}' for part in tile)}.record"

    def publish(self) -> None:
        check_target(self.path, self.overwrite)
        if self.path.exists():
            self.path.rename(self.folder / "replaced")
        self.store.rename(self.path)

    def _clear(self) -> None:
        self._manifest.unlink(missing_ok=True)  # first, lest a half-cleared folder be resumed
        for entry in self.folder.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry)
            elif entry.name != LOCK:
                entry.unlink()
