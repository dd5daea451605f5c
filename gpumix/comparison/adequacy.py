"""How well each model describes the whole series, and the curves that show it."""

import numpy as np

from gpumix.calibration.calibrate import Calibrated, Series
from gpumix.comparison.mixture import Predictive
from gpumix.comparison.scoring import fit_rival
from gpumix.engines import Engine
from gpumix.fitting import FitJob
from gpumix.pipeline.layout import fill_rows
from gpumix.rivals import Model, Parametric, goodness
from gpumix.rows import Array
from gpumix.sampling.figures import Figure
from gpumix.sampling.sample import sample
from gpumix.sampling.tabulate import tabulate
from gpumix.settings.comparison import MIXTURE, Contest
from gpumix.summaries.histogram import BINS, histogram

POINTS = 2 * BINS + 1
TESTED_DRAWS, PLOTTED_DRAWS = 128, 32


def assess(
    engine: Engine, data: Calibrated, keys: Array, fit: FitJob, contest: Contest
) -> dict[str, Array]:
    series = data.series
    bins = histogram(series)
    edges = bins["histogram/edges"]
    intensity = (edges.repeat(2, 1)[:, :-1] + edges.repeat(2, 1)[:, 1:]) / 2
    points = intensity / series.scale[:, None]
    tally, table = goodness.tally(series, data.signal), tabulate(series)

    shape = len(series), len(contest.models)
    by_model = {
        name: np.full(shape, np.nan) for name in ("ks_distance", "ks_p_value", "histogram_rms")
    }
    by_model["curves/density"] = np.empty((*shape, POINTS))
    found = {"status": np.zeros(len(series), int)}
    for column, name in enumerate(contest.models):
        if name != MIXTURE:
            model = fit_rival(name, series, table, contest.method)
            described = _curves(model, series, points)
            if isinstance(model, Parametric):
                described |= _named(goodness.ks_test(model, tally, keys))
                parameters = model.rescaled(series.scale).parameters
                found |= {f"{name}_{own}": values for own, values in parameters.items()}
            fill_rows(by_model, np.s_[:, column], described)
            continue
        posterior = sample(engine, series, keys, fit.prior, fit.sampler)
        predictive = Predictive(engine, posterior.draws)
        described = _curves(predictive.thinned(PLOTTED_DRAWS), series, points)
        described |= _test_posterior(predictive.thinned(TESTED_DRAWS), tally, keys)
        fill_rows(by_model, np.s_[:, column], described)
        found["status"] = posterior.status
    curves = {"edges": edges, "count": bins["histogram/count"], "intensity": intensity}
    return found | by_model | {f"curves/{name}": values for name, values in curves.items()}


def _curves(model: Model | Predictive, series: Series, points: Array) -> dict[str, Array]:
    return {
        "histogram_rms": goodness.histogram_rms(model.cdf, series),
        "curves/density": model.pdf(points) / series.scale[:, None],
    }


def _test_posterior(predictive: Predictive, tally: goodness.Tally, keys: Array) -> dict[str, Array]:
    cdfs = predictive.each_draw(Figure.BELOW, tally.cuts).swapaxes(1, 2)
    if cdfs.shape[1] < goodness.MIN_DRAWS:
        return {}
    return _named(goodness.ks_test_posterior(cdfs, tally, keys))


def _named(test: goodness.KSTest) -> dict[str, Array]:
    return {"ks_distance": test.distance, "ks_p_value": test.p_value}
