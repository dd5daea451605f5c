"""The settings of a result, and the command that makes it again."""

import json
import shlex
from dataclasses import fields
from typing import Any

from gpumix.results.markup import Html, join, table, tag
from gpumix.settings import Settings


def recipe(attrs: dict[str, Any]) -> Html:
    groups = json.loads(attrs["settings"])
    grid = groups.pop("grid", {})
    defaults = {
        (kind.__name__.lower(), own.name): _spell(own.default)
        for kind in Settings.__subclasses__()
        for own in fields(kind)
    }
    del defaults["folding", "folds"]  # a sweep has none unless they are asked for
    groups["run"] = {"seed": attrs["seed"], "engine": attrs["engine"]}
    settings = [
        (name, value, _spell(value) != defaults.get((group, name)))
        for group, own in groups.items()
        for name, value in (own or {}).items()
        if name not in grid
    ]
    words = [
        *map(shlex.quote, grid.pop("input", [attrs["source"]])),
        *(_flag("vary", f"{name}={_spell(values)}") for name, values in grid.items()),
        *(_flag(name, value) for name, value, changed in settings if changed),
    ]
    caption = (
        f"With gpumix {attrs['gpumix_version']}. Files are recorded by name alone, and arrays "
        "that were given in Python are not recorded."
    )
    rows = [(name, _spell(value) or "none") for name, value, _ in settings]
    return join([
        tag("pre", " ".join(["gpumix", attrs["kind"], *words]), id="command"),
        tag("p", caption, class_="aside"),
        tag("details", tag("summary", "Every setting"), table(rows)),
    ])  # fmt: skip


def _flag(name: str, value: Any) -> str:
    flag, words = f"--{name.replace('_', '-')}", _spell(value)
    if value is True:
        return flag
    if name == "aperture" and isinstance(value, list) and len(value) == 1:
        words += ","  # a list of one keeps its dimension
    # Without the equals sign, a value such as -10:20 would pass for a flag.
    return flag + ("=" if words.startswith("-") else " ") + shlex.quote(words)


def _spell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_spell, value))
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "default" if value is None else str(value)
