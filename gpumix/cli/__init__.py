"""The command line. A command's module imports the heavy libraries only when it runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

# Each of these modules has `add(commands)`, which declares its parsers and their `run`.
COMMANDS = (
    "demo",
    "fit",
    "compare",
    "sweep",
    "info",
    "plot",
    "report",
    "export",
    "centroid",
    "simulate",
    "lark",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gpumix", description="A Bayesian intensity density for every pixel of a recording."
    )
    parser.add_argument(
        "--version",
        action=_ShowVersion,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        import_module(f"gpumix.cli.{name}").add(commands)
    return parser


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"gpumix {import_module('gpumix').__version__}")
        parser.exit()


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(arguments))
    try:
        options.pop("run")(**options)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"gpumix: error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\ngpumix: interrupted; the same command continues the work", file=sys.stderr)
        return 130
    return 0
