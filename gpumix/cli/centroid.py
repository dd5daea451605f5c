from typing import Any

import gpumix
from gpumix.cli.arguments import add_command, add_json, add_settings, show
from gpumix.settings import Camera, Reading, Selection


def add(commands: Any) -> None:
    parser = add_command(commands, "centroid", run)
    parser.add_argument("input", metavar="INPUT", help="a stack of frames")
    parser.add_argument("-o", "--out", help="a .csv or .nc file for every frame's centroid")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    add_json(parser)
    add_settings(parser, Camera, Selection, only=("dark", "frames", "region", "mask"))
    add_settings(parser, Reading)


def run(input: str, as_json: bool, out: str = "", overwrite: bool = False, **options: Any) -> None:
    """Measure the beam's centroid and its wander."""
    from gpumix.results.exporting import export

    track = gpumix.centroid(input, **options)
    if out:
        export(track[["centroid_y", "centroid_x"]], out, overwrite)
    found = {str(name): float(values.mean()) for name, values in track.items()}
    text = (
        "Centroid at y = {centroid_y:.5g}, x = {centroid_x:.5g}\n"
        "Wander {wander:.3g}{units} rms ({wander_y:.3g} along y, {wander_x:.3g} along x)\n"
    )
    units = track["wander"].attrs["units"]
    spelt = {"pixel": " pixels", "1": ""}.get(units, f" {units}")
    show(found, text.format(**found, units=spelt) + track.attrs["notes"], as_json)
