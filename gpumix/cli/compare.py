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
from gpumix.settings import Camera, Execution, Reading, Selection
from gpumix.settings.comparison import Contest, Folding


def add(commands: Any) -> None:
    parser = add_command(commands, "compare", run)
    parser.add_argument("input", metavar="INPUT", help="a recording: a stack of frames, or series")
    add_json(parser)
    add_settings(parser, Folding, Contest, Execution, Camera, Selection, Reading)
    add_model(parser)


def run(input: str, as_json: bool, **options: Any) -> None:
    """Compare the mixture with the classic models, by held-out likelihood."""
    model = take_model(options)
    options.setdefault("progress", True)
    result = gpumix.compare(input, **model, **options)
    show_result(result.summary(), repr(result), options.get("out"), as_json)
