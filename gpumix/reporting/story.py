"""What a report tells, whatever the kind of result."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import xarray as xr

from gpumix.plot.files import new_figure
from gpumix.reporting.explorer import Pictures
from gpumix.results.markup import Html, join, table, tag

FIGURE_SIZE = 5.4, 3.8  # inches


@dataclass(frozen=True)
class Story:
    title: str
    maps: xr.Dataset
    findings: Html  # the headline numbers
    cautions: list[str]  # beyond those that the status gives
    notes: list[str]
    layers: Sequence[str]  # the maps to offer, of those that the result has
    pictures: Pictures | None
    figures: list[Html]


def captioned(rows: Sequence[Sequence[Any]], header: Sequence[str], caption: str) -> Html:
    """A table, or nothing if it has no rows."""
    return join([table(rows, header), tag("p", caption, class_="aside")] if rows else [])


def figure(caption: str, draw: Callable[..., Any], *args: Any, **options: Any) -> Html:
    """One of gpumix.plot's plots, as an inline image."""
    drawn, image = new_figure(FIGURE_SIZE), io.BytesIO()
    draw(*args, ax=drawn.add_subplot(), **options)
    drawn.savefig(image, format="png", dpi="figure")
    address = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    return tag("figure", tag("img", src=address, alt=caption), tag("figcaption", caption))
