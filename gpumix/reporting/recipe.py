"""The settings of a result, and the command that makes it again."""

import json
import shlex
from dataclasses import fields
from typing import Any

from gpumix.markup import Html, join, table, tag
from gpumix.settings import Settings


def recipe(attrs: dict[str, Any]) -> Html:
    settings = {
        name: value
        for group in json.loads(attrs["settings"]).values()
        for name, value in group.items()
    }
    run = {"seed": attrs["seed"], "engine": attrs["engine"]}
    defaults = {own.name: own.default for kind in Settings.__subclasses__() for own in fields(kind)}
    changed = {
        name: value
        for name, value in settings.items()
        if _spell(value) != _spell(defaults.get(name))
    }
    flags = [_flag(name, value) for name, value in (changed | run).items()]
    command = " ".join(["gpumix", attrs["kind"], shlex.quote(attrs["source"]), *flags])
    rows = [(name, _spell(value)) for name, value in (settings | run).items()]
    caption = (
        f"With gpumix {attrs['gpumix_version']}. Files are recorded by name alone, and arrays "
        "that were given in Python are not recorded."
    )
    return join([
        tag("pre", command, id="command"),
        tag("p", caption, class_="aside"),
        tag("details", tag("summary", "Every setting"), table(rows)),
    ])  # fmt: skip


def _flag(name: str, value: Any) -> str:
    flag, words = f"--{name.replace('_', '-')}", _spell(value)
    if value is True:
        return flag
    words += "," * (name == "aperture" and isinstance(value, list) and len(value) == 1)
    # Without the equals sign, a value such as -10:20 would pass for a flag.
    return flag + ("=" if words.startswith("-") else " ") + shlex.quote(words)


def _spell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_spell, value))
    return (
        "automatic" if value is None else str(value).removesuffix(".0" * isinstance(value, float))
    )
