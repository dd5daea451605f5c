from importlib import import_module
from typing import Any

MODELS = ("curve", "field")


def add(commands: Any) -> None:
    words = "Fit Levy adaptive regression kernels."
    parser = commands.add_parser("lark", help=words, description=words)
    models = parser.add_subparsers(title="models", metavar="MODEL", required=True)
    for name in MODELS:
        import_module(f"gpumix.cli.lark_{name}").add(models)
