from typing import Any

from gpumix import lark
from gpumix.cli.arguments import (
    add_command,
    add_json,
    add_settings,
    literal,
    show_result,
    take_settings,
)
from gpumix.lark.field.settings import KERNELS, RUN_OPTIONS, FieldPrior, FieldSampler, RiskPrior
from gpumix.settings import Execution, Settings

LAYER = "TABLE, RASTER or TABLE@LABELS"


def add(commands: Any) -> None:
    parser = add_command(commands, "field", run_field)
    parser.add_argument(
        "input", metavar="INPUT", help="a table with columns x, y and species, or a count raster"
    )
    parser.add_argument(
        "--window", type=literal, metavar="X0,X1,Y0,Y1", help="where points were looked for"
    )
    parser.add_argument("--mask", help="a raster over the window, nonzero where it was observed")
    parser.add_argument("--species", type=_words, help="names for a raster's first axis: A,B,...")
    _add_shared(parser, FieldPrior)

    parser = add_command(commands, "risk", run_risk)
    parser.add_argument("cases", metavar="CASES", help=LAYER)
    parser.add_argument("--population", help=f"{LAYER} (default: a column of CASES)")
    parser.add_argument(
        "--map", dest="maps", action="append", metavar="NAME=FILE", help=f"an exposure: {LAYER}"
    )
    for name, effect in (("excess", "add to"), ("relative", "multiply")):
        words = f"the maps or columns that {effect} the risk"
        parser.add_argument(f"--{name}", type=_words, action="extend", metavar="A,B", help=words)
    parser.add_argument(
        "--extent", type=literal, metavar="X0,X1,Y0,Y1", help="of rasters that give none after @"
    )
    _add_shared(parser, RiskPrior)


def _add_shared(parser: Any, prior: type[Settings]) -> None:
    parser.add_argument(
        "--kernel", help="gaussian, adjacency, or a file of (region, source) weights"
    )
    parser.add_argument("--pixels", type=int, metavar="N", help="along the maps' longer side")
    add_json(parser)
    add_settings(parser, Execution, only=RUN_OPTIONS)
    add_settings(parser, prior, FieldSampler)


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def run_field(input: str, as_json: bool, **options: Any) -> None:
    """Map the intensity of points or counts, and the diversity of species."""
    from gpumix.lark.field.files import is_table

    data: dict[str, Any] = {"points" if is_table(input) else "counts": input}
    fit = lark.fit_field(**data, **_arguments(options, FieldPrior))
    show_result(fit.summary(), repr(fit), options.get("out"), as_json)


def run_risk(
    cases: str, as_json: bool, population: str = "", extent: Any = None, **options: Any
) -> None:
    """Split cases among risk factors and an unexplained spatial term.

    A TABLE has columns x and y, or `area` if a raster of LABELS follows. Its values are in the
    column `cases` (else one a row), `population`, or the map's name. A raster may end in
    @X0,X1,Y0,Y1, its outer edges.
    """
    from gpumix.lark.field.files import is_table, read_layers

    if not population and not is_table(cases.partition("@")[0]):
        raise ValueError("a raster of cases needs --population")
    factors = [*options.get("excess", ()), *options.get("relative", ())]
    maps = {}
    for entry in options.pop("maps", ()):
        name, _, source = entry.partition("=")
        if not source:
            raise ValueError(f"--map takes NAME=FILE, not {entry!r}")
        maps[name], *repeats = read_layers(source, name, (), extent, optional=False)
        if repeats:
            raise ValueError(f"the map {name!r} gives an area more than one value")
    fit = lark.fit_risk(
        read_layers(cases, "cases", factors, extent, optional=bool(population)),
        read_layers(population or cases, "population", factors, extent, optional=False),
        maps=maps,
        **_arguments(options, RiskPrior),
    )
    show_result(fit.summary(), repr(fit), options.get("out"), as_json)


def _arguments(options: dict[str, Any], prior: type[Settings]) -> dict[str, Any]:
    from gpumix.readers import read_array

    arguments: dict[str, Any] = {"progress": True} | options
    arguments["prior"] = take_settings(arguments, prior())
    arguments["sampler"] = take_settings(arguments, FieldSampler())
    if "." in (kernel := arguments.get("kernel", KERNELS[0])):
        arguments["kernel"] = read_array(kernel)
    return arguments
