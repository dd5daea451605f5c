from typing import Any

from gpumix.cli.arguments import add_command


def add(commands: Any) -> None:
    parser = add_command(commands, "export", run)
    parser.add_argument("result", metavar="RESULT.zarr")
    parser.add_argument("-o", "--out", required=True, help="a .csv, .nc or .tif file")
    parser.add_argument("--maps", metavar="NAME,...", help="only these variables")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")


def run(result: str, out: str, maps: str = "", overwrite: bool = False) -> None:
    """Write a result's maps as CSV, NetCDF or TIFF."""
    from pathlib import Path

    from gpumix.pipeline.store import open_groups
    from gpumix.results.exporting import export

    dataset = open_groups(Path(result).expanduser())[""]
    names = maps.split(",") if maps else list(dataset)
    if unknown := [name for name in names if name not in dataset]:
        raise ValueError(f"{result} has no {unknown[0]!r}; it has {', '.join(map(str, dataset))}")
    export(dataset[names], out, overwrite)
    print(f"Wrote {out}")
