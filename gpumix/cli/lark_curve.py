from typing import Any

import gpumix
from gpumix.cli.arguments import add_command, add_json, add_settings, literal, show_result
from gpumix.lark.curve.settings import CurveModel, CurveReport, CurveSampler
from gpumix.settings import Execution, Reading, Selection

LISTED_PULSES = 20
PER_POINT = {
    "bin_width": "the width of each bin",
    "exposure": "the exposure of each count (default: the bin's width)",
    "weights": "the relative precision of each point",
}


def add(commands: Any) -> None:
    parser = add_command(commands, "curve", run)
    parser.add_argument("input", metavar="INPUT", help="a table, series or a stack of frames")
    add_json(parser)
    parser.add_argument("--plot", metavar="PATH", help="draw one series' fit into this image")
    group = parser.add_argument_group("The columns")
    group.add_argument(
        "--x",
        metavar="NAME",
        help="the times, or the bins' starts and stops (default: the first column of a text table, "
        "else the frames' times)",
    )
    group.add_argument("--y", metavar="NAME,...", help="the values (default: all that is left)")
    for name, words in PER_POINT.items():
        group.add_argument(
            f"--{name.replace('_', '-')}", metavar="NAME", help=f"{words}; or a number"
        )
    group.add_argument("--rates", action="store_true", help="y is counts divided by the exposure")
    group.add_argument("--within", type=literal, metavar="X0,X1", help="only this range of x")
    group.add_argument("--channels", action="store_true", help="the columns share their pulses")
    group.add_argument("--energies", type=literal, metavar="E,...", help="of the bands")
    group.add_argument("--response", metavar="PATH", help="a (channel, band) matrix, as .npy")
    add_settings(parser, CurveModel, CurveReport, CurveSampler, Execution)
    add_settings(
        parser, Selection, only=("region", "mask", "binning", "aperture", "centre", "hot_pixel")
    )
    add_settings(parser, Reading)


def run(input: str, as_json: bool, plot: str = "", **options: Any) -> None:
    """Decompose series into pulses."""
    from gpumix.cli.lark_columns import read_arguments

    options.setdefault("progress", True)
    fit = gpumix.lark.fit_curve(**read_arguments(input, options))
    found, lines = fit.summary(), [repr(fit)]
    if not fit.shape and len(table := fit.pulses()):
        found["pulses"] = table.to_dict("records")
        tallest = table.loc[table["height"].abs().nlargest(LISTED_PULSES).index].sort_index()
        lines.append(tallest.iloc[:, :4].to_string(index=False, float_format="{:.6g}".format))
        if len(table) > len(tallest):
            lines.append(f"and {len(table) - len(tallest):,} smaller pulses")
    if plot:
        _draw(fit, plot)
    show_result(found, "\n".join(lines), options.get("out"), as_json)


def _draw(fit: Any, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((11, 7), layout="constrained")
    axes = figure.subplot_mosaic("aa;bc", height_ratios=(3, 2))
    fit.plot(axes["a"])
    fit.plot_count(axes["b"])
    fit.plot_pulses(axes["c"])
    figure.savefig(path)
