from typing import Any

import gpumix
from gpumix.cli.arguments import (
    add_command,
    add_json,
    add_model,
    add_settings,
    show_result,
    take_model,
)
from gpumix.settings import Camera, Execution, Maps, Reading, Selection


def add(commands: Any) -> None:
    parser = add_command(commands, "fit", run)
    parser.add_argument("input", metavar="INPUT", help="a recording: a stack of frames, or series")
    add_json(parser)
    add_settings(parser, Execution, Camera, Selection, Maps, Reading)
    add_model(parser)


def run(input: str, as_json: bool, **options: Any) -> None:
    """Fit a density to every pixel of a recording."""
    from gpumix.results.overview import as_text

    model = take_model(options)
    options.setdefault("progress", True)
    summary = gpumix.fit(input, **model, **options).summary()
    show_result(summary, as_text(summary), options.get("out"), as_json)
