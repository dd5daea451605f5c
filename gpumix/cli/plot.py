import argparse
import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gpumix
from gpumix.cli.arguments import add_command, literal

# The functions of gpumix.plot for each kind of result, named here so that `--help` is quick.
PLOTS = {
    "fit": ("map", "density", "fades", "bit-errors", "trace", "autocorrelation", "si-by-radius"),
    "compare": ("map", "rivals", "scores"),
    "sweep": ("sweep-curves", "sweep-grid", "map"),
}


def add(commands: Any) -> None:
    parser = add_command(commands, "plot", run)
    parser.add_argument("result", metavar="RESULT.zarr")
    choices = "; ".join(f"of a {kind}: {', '.join(names)}" for kind, names in PLOTS.items())
    parser.add_argument("what", metavar="PLOT", nargs="?", default="", help=choices)
    parser.add_argument("name", metavar="NAME", nargs="?", help="the variable (default: si)")
    parser.add_argument("-o", "--out", required=True, help="a .png, .pdf or .svg file")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    flag = parser.add_argument
    flag(
        "--at", metavar="DIM=LABEL", nargs="+", action="extend", help="such as y=12 x=40 fade_db=6"
    )
    flag("--scale", metavar="WORD", help="of a density: log (default), linear or loglog")
    flag("--draws", metavar="N", type=int, help="posterior draws to show with a density")
    flag("--models", metavar="NAME,...", type=lambda text: text.split(","), help="rivals to show")
    flag("--limits", metavar="LOW,HIGH", type=literal, help="of a map's scale")
    flag("--log", action=argparse.BooleanOptionalAction, help="a logarithmic scale for a map")
    flag("--grey", action=argparse.BooleanOptionalAction, help="grey flagged pixels (default)")
    flag("--centre", metavar="Y,X", type=literal, help="of the rings (default: the centroid)")
    flag("--along", metavar="SETTING", help="the swept setting on the horizontal axis")


def run(
    result: str,
    what: str,
    out: str,
    at: Sequence[str] = (),
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Save a plot of a fit, a comparison or a sweep."""
    from gpumix.plot.files import maps_of, new_figure, open_result, save

    opened = open_result(result)
    maps = maps_of(opened)
    known = PLOTS[maps.attrs["kind"]]
    # One series has no map, so its default is the next plot.
    what = what.replace("_", "-") or known[not maps["status"].ndim]
    if what not in known:
        raise ValueError(f"{result} has no plot {what!r}; it has {', '.join(known)}")
    draw = getattr(gpumix.plot, what.replace("-", "_"))
    parameters = inspect.signature(draw).parameters
    for option in options.keys() - parameters:
        raise ValueError(f"{what} takes no {'NAME' if option == 'name' else '--' + option}")
    labels = dict(map(_label, at))
    for dim in labels.keys() & parameters:
        raise ValueError(f"{what} has no dimension {dim!r} to pick from")

    figure = new_figure()
    draw(opened, ax=figure.add_subplot(), **options, **labels)
    save(figure, Path(out).expanduser(), overwrite)
    print(f"Wrote {out}")


def _label(text: str) -> tuple[str, Any]:
    dim, equals, label = text.partition("=")
    if not equals:
        raise ValueError(f"--at takes DIM=LABEL, such as y=12, not {text!r}")
    number = literal(label)
    return dim, number if isinstance(number, int | float) else label
