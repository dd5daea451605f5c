"""A sweep's axes: checked, labelled, and sorted by what they change."""

import difflib
import itertools
import math
import os
import tomllib
from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.rows import Array
from gpumix.settings import Camera, Execution, Prior, Sampler, Selection

MAX_CELLS = 100_000
MAX_SCENES = 1000

# The settings that can be swept, with the class that checks each.
OWNERS: dict[str, Any] = {
    **{field.name: kind for kind in (Prior, Sampler, Camera) for field in fields(kind)},
    "seed": Execution,
    "aperture": Selection,
    "window": Selection,
    "input": None,
}


@dataclass(frozen=True)
class Axis:
    name: str
    values: tuple[Any, ...]

    @property
    def dim(self) -> str:
        return "window_length" if self.name == "window" else self.name

    @property
    def shares_series(self) -> bool:
        """Whether its cells all fit the same samples, so that one job can run them."""
        return OWNERS[self.name] in (Prior, Sampler, Execution)

    @property
    def labels(self) -> Array:
        if all(isinstance(value, Real) for value in self.values):
            return np.array(self.values)
        words = [_spell(value, place) for place, value in enumerate(self.values)]
        names = [Path(word).name for word in words]
        return np.array(names if len(set(names)) == len(names) else words)


def _spell(value: Any, place: int) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if value is None:
        return "default"
    if isinstance(value, tuple):
        return ",".join(map(repr, value))
    return str(value) if isinstance(value, Real) else f"array {place}"


def read_axes(grid: Any) -> list[Axis]:
    """From a mapping of settings to their values, or from a TOML file that holds one."""
    if isinstance(grid, str | os.PathLike):
        grid = read_toml(grid)
    if not isinstance(grid, Mapping) or not grid:
        raise ValueError('the grid must give settings their values, as in {"seed": [0, 1]}')
    for name, values in grid.items():
        _check_axis(name, values)
    # From the lengths alone, before anything is listed.
    cells = math.prod(map(_length, grid.values()))
    if cells > MAX_CELLS:
        raise ValueError(f"the grid has {cells:,} cells; the limit is {MAX_CELLS:,}")
    axes = [_checked(name, values) for name, values in grid.items()]
    scenes = math.prod(len(axis.values) for axis in scene_axes(axes))
    if scenes > MAX_SCENES:
        raise ValueError(
            f"the grid has {scenes:,} combinations of input, window and camera; "
            f"the limit is {MAX_SCENES:,}"
        )
    return axes


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Files that the grid names are found beside it."""
    path = Path(path).expanduser()
    try:
        grid = tomllib.loads(path.read_text("utf-8"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not a TOML file: {error}") from None
    for name in "input", "dark":
        if isinstance(grid.get(name), list):
            grid[name] = [
                path.parent / Path(own).expanduser() if _is_local(own) else own
                for own in grid[name]
            ]
    return grid


def _is_local(value: Any) -> bool:
    return isinstance(value, str) and "://" not in value


def scene_axes(axes: list[Axis]) -> list[Axis]:
    """Those that need the recording opened anew. One scene holds all the apertures."""
    return [axis for axis in axes if not axis.shares_series and axis.name != "aperture"]


def combinations(axes: list[Axis]) -> Iterator[dict[str, Any]]:
    """In C order."""
    for values in itertools.product(*(axis.values for axis in axes)):
        yield dict(zip((axis.name for axis in axes), values, strict=True))


def _check_axis(name: Any, values: Any) -> None:
    if name not in OWNERS:
        close = difflib.get_close_matches(str(name), OWNERS, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(OWNERS)}"
        raise ValueError(f"cannot sweep {name!r}; {hint}")
    is_list = isinstance(values, Sized) and not isinstance(values, str | bytes | Mapping | set)
    if not is_list or getattr(values, "ndim", 1) == 0 or not _length(values):
        raise ValueError(f"the grid must give {name} a list of values, not {values!r}")


def _length(values: Any) -> int:
    if isinstance(values, range):  # `len` overflows on a huge one
        return max(-((values.start - values.stop) // values.step), 0)
    return len(values)


def _checked(name: str, values: Any) -> Axis:
    if kind := OWNERS[name]:
        values = values.tolist() if hasattr(values, "tolist") else values
        values = [getattr(kind(**{name: value}), name) for value in values]
    if kind is Selection and not all(isinstance(value, Real) for value in values):
        raise ValueError(f"each {name} in the grid must be one number")
    axis = Axis(name, tuple(values))
    labels, counts = np.unique(axis.labels, return_counts=True)
    if counts.max() > 1:
        raise ValueError(f"the grid repeats {name} = {labels[counts.argmax()]}")
    return axis
