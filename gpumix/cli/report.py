from pathlib import Path
from typing import Any

import gpumix
from gpumix.cli.arguments import add_command


def add(commands: Any) -> None:
    parser = add_command(commands, "report", run)
    parser.add_argument("result", metavar="RESULT.zarr")
    parser.add_argument("-o", "--out", help="the page to write (default: RESULT.html)")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")


def run(result: str, out: str = "", overwrite: bool = False) -> None:
    """Write a result as one web page that works offline."""
    page = out or Path(result).expanduser().resolve().with_suffix(".html")
    print(f"Wrote {gpumix.report(result, page, overwrite=overwrite)}")
