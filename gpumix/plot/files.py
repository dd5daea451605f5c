"""Results from stores and pictures into files, with no window and no pyplot."""

import os
from pathlib import Path
from typing import Any

import xarray as xr
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

import gpumix
from gpumix.pipeline.store import open_groups
from gpumix.plot.style import SIZE
from gpumix.results.exporting import whole_file
from gpumix.results.result import Fit

KINDS = ("fit", "compare", "sweep")
DPI = 150


def maps_of(result: Any) -> xr.Dataset:
    """The part of a result that carries its status and attributes."""
    maps = result.maps if isinstance(result, Fit) else result
    kind = maps.attrs.get("kind") if isinstance(maps, xr.Dataset) else None
    if kind not in KINDS:
        what = f"a result of kind {kind!r}" if kind else f"a {type(result).__name__}"
        raise ValueError(f"only a fit, a comparison or a sweep can be shown here, not {what}")
    return maps


def open_result(path: str | os.PathLike[str]) -> Any:
    maps_of(open_groups(Path(path).expanduser())[""])
    return gpumix.open(path)


def new_figure(size: tuple[float, float] = SIZE) -> Figure:
    return Figure(size, DPI, layout="constrained")


def save(figure: Figure, path: Path, overwrite: bool = False) -> None:
    formats = sorted(FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"})  # needs LaTeX
    if path.suffix[1:].lower() not in formats:
        raise ValueError(f"cannot draw to {path}: its suffix must be one of {', '.join(formats)}")
    with whole_file(path, overwrite) as draft:
        figure.savefig(draft, dpi="figure", bbox_inches="tight")
