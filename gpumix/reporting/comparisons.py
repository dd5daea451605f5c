"""The report of a comparison."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import xarray as xr

from gpumix import plot
from gpumix.markup import Html, join, table, tag
from gpumix.plot.colours import model_look
from gpumix.plot.comparisons import brightness
from gpumix.plot.curves import Bars
from gpumix.reporting.explorer import Drawing, Pictures, as_rows, intensity_axis
from gpumix.reporting.story import Story, figure

LAYERS = ("winner", "best", "difference", "ks_p_value", "n_eff", "status")
REJECTED = 0.05  # a p-value


def tell(comparison: xr.Dataset) -> Story:
    compared, single = comparison["best"].values >= 0, not comparison["status"].ndim
    roles = [("line", model_look(name)) for name in comparison["model"].values]
    sources, axis = [comparison["density"]], intensity_axis(comparison["edges"])
    pictures = Pictures(partial(_draw, comparison), roles, sources, brightness(comparison), axis)
    findings, figures, cautions = join([]), [], []
    if compared.any():
        findings = _scores(comparison) if single else _wins(comparison, compared)
        caption = "Held-out scores" + " of the brightest series" * (not single)
        figures = [figure(f"{caption}.", plot.scores, comparison)]
    if close := int((comparison["winner"].values[compared] < 0).sum()):
        where = "" if single else f" in {close:,} of {compared.sum():,} series"
        cautions.append(f"No model clearly beats all the others{where}, so the best may be luck.")
    notes = comparison.attrs["notes"].splitlines()
    return Story(
        "Model comparison", comparison, findings, cautions, notes, LAYERS, pictures, figures
    )


def _scores(series: xr.Dataset) -> Html:
    rows = []
    for place in np.argsort(-series["difference"].values):
        own = series.isel(model=place)
        p_value = float(own["ks_p_value"])
        rows.append([
            model_look(own["model"].item()).words,
            f"{float(own['log_likelihood'].values.sum()):,.1f}",
            f"{float(own['difference']):,.1f} ± {float(own['difference_error']):,.1f}",
            "" if np.isnan(p_value) else f"{p_value:.2g}",
            "best" if place == series["best"] else "tied" if own["tied"] else "",
        ])  # fmt: skip
    caption = "Held-out log-likelihood in nats, with a standard error."
    header = ["model", "total", "less the best", "KS p", ""]
    return join([table(rows, header), tag("p", caption, class_="aside")])


def _wins(comparison: xr.Dataset, compared: np.ndarray) -> Html:
    best, winner, tied, p_values = (
        comparison[name].values[compared] for name in ("best", "winner", "tied", "ks_p_value")
    )
    rows = []
    for place, name in enumerate(comparison["model"].values):
        tested = p_values[:, place][np.isfinite(p_values[:, place])]
        shares = winner == place, best == place, tied[:, place] == 1, tested < REJECTED
        rows.append(
            [model_look(name).words, *(f"{s.mean():.0%}" if s.size else "" for s in shares)]
        )
    caption = f"Shares of the {compared.sum():,} series compared. KS rejects at {REJECTED:.0%}."
    header = ["model", "clear winner", "best", "best or tied", "KS rejects"]
    return join([table(rows, header), tag("p", caption, class_="aside")])


def _draw(comparison: xr.Dataset, picks: dict[Hashable, slice]) -> Drawing:
    wanted = comparison[["edges", "count", "samples", "intensity", "density"]]
    rows = as_rows(wanted.isel(picks), tuple(picks))
    return Drawing(Bars.of(rows, rows), rows["intensity"].values, rows["density"].values)
