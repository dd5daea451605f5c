"""The variables of a comparison. Stored results depend on these."""

from dataclasses import fields, replace

import numpy as np

from gpumix.comparison.adequacy import POINTS
from gpumix.comparison.verdict import NO_CLEAR_WINNER, NOT_COMPARED
from gpumix.fitting import FitJob
from gpumix.pipeline.layout import Outputs, Variable
from gpumix.rivals import CLASSIC

SCORES = {
    "log_likelihood": "held-out log-likelihood",
    "paper_log_likelihood": "held-out log-likelihood, averaged over draws",
}
FROM_FIT = ("status", "samples", "n_eff")


def score_outputs(folds: int, *dims: str) -> Outputs:
    return Outputs(
        {name: Variable(words, "nat", (*dims, "fold"), float) for name, words in SCORES.items()},
        {"fold": (np.arange(folds), Variable("fold"))},
    )


def comparison_outputs(fit: FitJob, folds: int, models: tuple[str, ...]) -> Outputs:
    def by_model(long_name: str, units: str = "1", dtype: type = np.float32) -> Variable:
        return Variable(long_name, units, ("model",), dtype)

    flags = {
        "flag_values": [NOT_COMPARED, NO_CLEAR_WINNER, *range(len(models))],
        "flag_meanings": " ".join(["not_compared", "no_clear_winner", *models]),
    }
    choice = Variable("", dtype=np.int8, attrs=flags, blank=NOT_COMPARED)
    scores, fitted = score_outputs(folds, "model"), fit.outputs.variables
    variables = scores.variables | {
        "difference": by_model("held-out log-likelihood less the best model's", "nat", float),
        "difference_error": by_model("standard error of the difference", "nat", float),
        "tied": by_model("1 where the best model does not clearly beat it", dtype=np.uint8),
        "best": replace(choice, long_name="model with the highest held-out log-likelihood"),
        "winner": replace(choice, long_name="model that clearly beats all the others"),
        **{name: fitted[name] for name in FROM_FIT},
        "ks_distance": by_model("Kolmogorov-Smirnov distance"),
        "ks_p_value": by_model("Kolmogorov-Smirnov p-value"),
        "histogram_rms": by_model("RMS error against the histogram"),
        "curves/edges": fitted["histogram/edges"],
        "curves/count": fitted["histogram/count"],
        "curves/intensity": Variable("intensity", fit.units, ("point",), fit.dtype),
        "curves/density": Variable(
            "probability density",
            "1" if fit.units == "1" else f"1/{fit.units}",
            ("model", "point"),
            fit.dtype,
        ),
    }
    for model in (name for name in models if name in CLASSIC):
        for field in fields(CLASSIC[model]):
            units = fit.units if field.name == CLASSIC[model].unit else "1"
            variables[f"{model}_{field.name}"] = Variable(
                f"{field.name} of the {model} model", units, dtype=fit.dtype
            )
    coords = {
        "model": (np.array(models), Variable("model")),
        "point": (np.arange(POINTS), Variable("point")),
    }
    return Outputs(variables, fit.outputs.coords | scores.coords | coords)
