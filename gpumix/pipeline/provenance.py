"""Records what a result was made with, so that it can be repeated and safely resumed."""

import hashlib
import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.rows import Array
from gpumix.settings import Settings
from gpumix.settings.base import MAX_LIST


def describe(settings: dict[str, Any]) -> str:
    """As JSON. Files appear by name alone, since results get passed around."""
    return json.dumps(settings, default=_plain)


def named_files(settings: dict[str, Any]) -> list[Path]:
    return [path for value in settings.values() for path in _files(value).values()]


def _files(settings: Any) -> dict[str, Path]:
    given = {name: getattr(settings, name, None) for name in ("dark", "mask")}
    return {name: Path(path) for name, path in given.items() if isinstance(path, str | os.PathLike)}


def _plain(value: Any) -> Any:
    if isinstance(value, Settings):
        own = {field.name: getattr(value, field.name) for field in fields(value)}
        return own | _files(value)
    if isinstance(value, os.PathLike):
        return Path(value).name
    if isinstance(value, slice):
        ends = (value.start, value.stop, value.step)[: 2 if value.step is None else 3]
        return ":".join("" if end is None else str(end) for end in ends)
    if isinstance(value, np.generic | np.ndarray) and value.ndim <= 1 and value.size <= MAX_LIST:
        return value.tolist()
    return f"array of shape {np.shape(value)}"


def digest(*arrays: Array) -> str:
    state = hashlib.sha256()
    for array in arrays:
        state.update(np.asarray(array).tobytes())
    return state.hexdigest()


def differences(before: Any, now: Any, name: str = "") -> list[str]:
    """The names of the entries, however deeply nested, in which two JSON values differ."""
    if name == "settings" and before and now:
        before, now = json.loads(before), json.loads(now)
    if isinstance(before, dict) and isinstance(now, dict):
        names = sorted(before.keys() | now.keys())
        return [found for key in names for found in differences(before.get(key), now.get(key), key)]
    return [] if before == now else [name]
