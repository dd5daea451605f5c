"""Puts a story, its data and the assets into one file."""

import base64
import hashlib
import json
import os
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from gpumix.plot.files import maps_of, open_result
from gpumix.plot.places import FRAME_DIMS
from gpumix.reporting import cautions, comparisons, fits, sweeps
from gpumix.reporting.explorer import explorer
from gpumix.reporting.recipe import recipe
from gpumix.reporting.story import Story
from gpumix.results.exporting import whole_file
from gpumix.results.markup import Html, bullets, join, tag
from gpumix.results.overview import spell_sizes

TELLERS: dict[str, Callable[[Any], Story]] = {
    "fit": fits.tell,
    "compare": comparisons.tell,
    "sweep": sweeps.tell,
}
SCRIPTS = ("common.js", "map.js", "density.js", "explorer.js")


def report(result: Any, out: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write a fit, a comparison or a sweep, or the store of one, as a page that works offline."""
    path, store = Path(out).expanduser(), ""
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"cannot write a report to {path}: its suffix must be .html")
    if isinstance(result, str | os.PathLike):
        result, store = open_result(result), Path(result).expanduser().resolve().name
    maps = maps_of(result)
    if not maps["status"].size:
        raise ValueError(f"nothing to report: no series lie in the shape {maps['status'].shape}")
    tell = TELLERS[maps.attrs["kind"]]
    with whole_file(path, overwrite) as draft:
        # A file's name need not be valid text.
        draft.write_text(_page(tell(result), store), "utf-8", errors="replace")
    return path


def _page(story: Story, store: str) -> str:
    maps = story.maps
    data, thinned = explorer(maps, story.layers, story.pictures)
    doubts = [*cautions.flags(maps["status"]), *story.cautions, *cautions.correlation(maps)]
    script = "\n".join(map(_asset, SCRIPTS))
    parts = {
        "title": story.title,
        "source": maps.attrs["source"],
        "facts": bullets(_facts(story, store)),
        "findings": story.findings or tag("p", "Nothing could be fitted."),
        "cautions": bullets(doubts) if doubts else tag("p", "No series is flagged."),
        "notes": bullets(story.notes),
        "thinned": " ".join(thinned),
        "figures": join(story.figures),
        "recipe": recipe(maps.attrs),
        "style": Html(_asset("report.css")),
        "script": Html(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Inside a script element, only "<" can end the data early.
        "data": Html(json.dumps(data, allow_nan=False).replace("<", r"\u003c")),
    }
    return Template(_asset("page.html")).substitute({k: join([v]) for k, v in parts.items()})


def _facts(story: Story, store: str) -> list[str]:
    attrs, status = story.maps.attrs, story.maps["status"]
    rate = f" at {attrs['frame_rate']:.4g} Hz" if "frame_rate" in attrs else ""
    sizes = dict(status.sizes)
    frame = [f"{sizes.pop('x'):,} x {sizes.pop('y'):,} pixels"] if {*FRAME_DIMS} <= {*sizes} else []
    facts = frame + [spell_sizes(sizes)] * bool(sizes or not frame)
    if "frames" in attrs:
        facts.append(f"{attrs['frames']:,} frames{rate}")
    if status.ndim:
        facts.append(f"{(status.values == 0).sum():,} clean")
    return [*facts, f"{attrs['engine']} engine", *[f"stored in {store}"] * bool(store)]


def _asset(name: str) -> str:
    return files("gpumix.reporting").joinpath("assets", name).read_text("utf-8")
