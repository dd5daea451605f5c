"""The report of a comparison."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from gpumix import plot
from gpumix.comparison.result import SERIES_COLUMNS, STACK_COLUMNS, Comparison
from gpumix.comparison.verdict import NO_CLEAR_WINNER
from gpumix.plot.colours import model_look
from gpumix.plot.comparisons import brightness
from gpumix.plot.curves import Bars
from gpumix.reporting.explorer import Drawing, Pictures, as_rows, intensity_axis
from gpumix.reporting.story import Story, captioned, figure
from gpumix.results.markup import Html

LAYERS = ("winner", "best", "difference", "ks_p_value", "n_eff", "status")
SERIES_CAPTION = "Held-out scores in nats, the best first. Eq. 20 is the paper's score."
STACK_CAPTION = "Shares of the {compared:,} series compared. A win is clear of all other models."


def tell(comparison: Comparison) -> Story:
    if not isinstance(comparison, Comparison) or not comparison._is_intact():
        raise ValueError("a report needs a comparison with all its variables, models and folds")
    summary, single = comparison.summary(), not comparison["status"].ndim
    roles = [("line", model_look(name)) for name in comparison["model"].values]
    sources, axis = [comparison["density"]], intensity_axis(comparison["edges"])
    cautions, figures = [], []
    if close := int((comparison["winner"].values == NO_CLEAR_WINNER).sum()):
        where = "" if single else f" in {close:,} of {summary['compared']:,} series"
        cautions.append(f"No model clearly beats all the others{where}, so the best may be luck.")
    if summary["compared"]:
        which = " of the brightest series" * (not single)
        figures = [
            figure(f"Held-out scores{which}.", plot.scores, comparison),
            figure(f"Densities{which}.", plot.rivals, comparison, scale="linear"),
        ]
    return Story(
        title="Model comparison",
        maps=comparison,
        findings=_scores(summary),
        cautions=cautions,
        notes=summary["notes"],
        # A map of winners is blank where there are none.
        layers=LAYERS if close < summary["compared"] else LAYERS[1:],
        pictures=Pictures(partial(_draw, comparison), roles, sources, brightness(comparison), axis),
        figures=figures,
    )


def _scores(summary: dict[str, Any]) -> Html:
    columns = STACK_COLUMNS if summary["sizes"] else SERIES_COLUMNS
    ranked = sorted(summary["models"].items(), key=lambda model: -model[1]["difference"])
    rows = [
        [
            model_look(name).words,
            *(
                "" if np.isnan(own[key]) else form.format(own[key])
                for key, (_, form) in columns.items()
            ),
        ]
        for name, own in ranked
    ]
    caption = STACK_CAPTION.format_map(summary) if summary["sizes"] else SERIES_CAPTION
    return captioned(rows, ["model", *(header for header, _ in columns.values())], caption)


def _draw(comparison: xr.Dataset, picks: dict[Hashable, slice]) -> Drawing:
    wanted = comparison[["edges", "count", "samples", "intensity", "density"]]
    rows = as_rows(wanted.isel(picks), tuple(picks))
    return Drawing(Bars.of(rows, rows), rows["intensity"].values, rows["density"].values)
