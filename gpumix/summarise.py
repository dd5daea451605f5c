"""From posterior draws to the numbers on the maps."""

import numpy as np

from gpumix.calibrate import Series
from gpumix.engines import Engine
from gpumix.figures import Figure, evaluate
from gpumix.rows import Array
from gpumix.sample import Posterior

INTERVAL = (0.5, 0.05, 0.95)  # medians, since a few draws can have enormous moments
HEAVY_WEIGHT = 0.01


def summarise(
    engine: Engine, posterior: Posterior, series: Series, fade_db: Array
) -> dict[str, Array]:
    figures = evaluate(
        engine,
        posterior.draws,
        {
            "fade": (Figure.FADE, 10 ** (-fade_db / 10)),
            "components": (Figure.HEAVY_COMPONENTS, HEAVY_WEIGHT),
        },
    )
    return {
        **with_interval("mean", posterior.mean * series.scale[:, None, None]),
        **with_interval("si", posterior.si),
        **with_interval("fade_probability", figures["fade"]),
        **with_interval("components", figures["components"][:, 0]),
        "rhat": posterior.rhat,
        "ess": posterior.ess,
        "iterations": posterior.iterations,
    }


def with_interval(name: str, draws: Array) -> dict[str, Array]:
    ordered = np.sort(draws.reshape(*draws.shape[:-2], -1))
    picks = [ordered[..., round(level * (ordered.shape[-1] - 1))] for level in INTERVAL]
    return dict(zip((name, f"{name}_low", f"{name}_high"), picks, strict=True))
