"""Flags made from the settings' own declarations, and output for people or for programs."""

import argparse
import json
import math
from collections.abc import Callable, Collection
from dataclasses import fields, replace
from typing import Any

from gpumix.settings import Prior, Sampler, Settings

TEXTUAL = ("NAME", "PATH", "ADDRESS", "OUT.zarr", "MASK")  # metavars of flags never read as numbers


def add_command(commands: Any, name: str, run: Callable[..., None]) -> argparse.ArgumentParser:
    """`run` gets the flags that were given as keyword arguments, and lends its docstring."""
    parser = commands.add_parser(
        name,
        help=(run.__doc__ or "").splitlines()[0],
        description=run.__doc__,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,  # a later flag would change what an abbreviation means
    )
    parser.set_defaults(run=run)
    return parser


def add_settings(
    parser: argparse.ArgumentParser, *kinds: type[Settings], only: Collection[str] = ()
) -> None:
    for kind in kinds:
        group = parser.add_argument_group((kind.__doc__ or "").splitlines()[0].rstrip("."))
        for field in fields(kind):
            if only and field.name not in only:
                continue
            flags = ["-o"] * (field.name == "out") + [f"--{field.name.replace('_', '-')}"]
            words, metavar = field.metadata["help"].replace("%", "%%"), field.metadata["metavar"]
            if field.name == "progress":
                group.add_argument(*flags, action=argparse.BooleanOptionalAction, help=words)
            elif field.default is False:
                group.add_argument(*flags, action="store_true", help=words)
            else:
                if field.default not in (None, ()):
                    words += f" (default: {_spell(field.default)})"
                parse = str if metavar in TEXTUAL else literal
                group.add_argument(*flags, type=parse, metavar=metavar, help=words)


def _spell(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_spell, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def literal(text: str) -> Any:
    """A number, a comma-separated tuple of them, or else the text. The setting checks it."""
    try:
        numbers = [
            int(part) if part.strip().lstrip("+-").isdigit() else float(part)
            for part in text.split(",")
            if part
        ]
    except ValueError:
        return text
    return numbers[0] if len(numbers) == 1 and "," not in text else tuple(numbers)


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--paper", action="store_true", help="start from the published prior and sampler"
    )
    add_settings(parser, Prior, Sampler)


def take_model(options: dict[str, Any]) -> dict[str, Any]:
    """Removes the flags of `add_model` from `options`, and returns `prior` and `sampler`."""
    paper = options.pop("paper", False)
    return {
        kind.__name__.lower(): take_settings(options, kind.paper() if paper else kind())
        for kind in (Prior, Sampler)
    }


def take_settings(options: dict[str, Any], base: Settings) -> Any:
    """`base`, changed by its own flags, which are removed from `options`."""
    return replace(base, **{f.name: options.pop(f.name) for f in fields(base) if f.name in options})


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", dest="as_json", action="store_true", default=False, help="print JSON"
    )


def show(values: Any, text: str, as_json: bool) -> None:
    print(json.dumps(_finite(values), indent=2) if as_json else text)


def show_result(summary: dict[str, Any], text: str, out: str | None, as_json: bool) -> None:
    where = f"Wrote {out}" if out else "Nothing was stored; -o does that."
    show(summary | {"out": out}, f"{text}\n{where}", as_json)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
