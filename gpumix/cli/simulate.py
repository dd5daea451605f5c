from pathlib import Path
from typing import Any

import gpumix
from gpumix.cli.arguments import add_command, add_settings
from gpumix.settings.simulation import Beam


def add(commands: Any) -> None:
    parser = add_command(commands, "simulate", run)
    parser.add_argument(
        "-o", "--out", default="beam.zarr", help="the Zarr store (default: beam.zarr)"
    )
    add_settings(parser, Beam)


def run(out: str, **options: Any) -> None:
    """Write a test recording with known truth."""
    from gpumix.simulation import save

    save(gpumix.simulate(**options), Path(out))
    print(f"Wrote {out}: frames, dark and the group truth")
