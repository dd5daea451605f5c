"""Small results of every shape, made once for the tests of plots and reports."""

from functools import cache

import numpy as np

import gpumix

SAMPLER = gpumix.Sampler(warmup=30, draws=150, extensions=1, pair_moves=16)
QUICK = {"prior": gpumix.Prior(components=8), "sampler": SAMPLER, "threads": 1, "progress": False}
DEAD, DRIFTING, BRIGHTEST = (0, 1), (3, 0), (2, 4)


def frames():
    """(800, 4, 5), with an SI that differs from pixel to pixel."""
    shape = np.linspace(3, 20, 20).reshape(4, 5)
    mean = np.full((4, 5), 50.0)
    mean[BRIGHTEST] = 90
    x = np.random.default_rng(0).gamma(shape, mean / shape, (800, 4, 5))
    x[:, *DEAD] = 7
    x[:, *DRIFTING] *= np.geomspace(0.5, 20, 800)
    return x


def series():
    return frames()[:, 1, 1]


FITS = {
    "frame": lambda: gpumix.fit(frames(), keep=12, **QUICK),
    "one": lambda: gpumix.fit(series(), snr_db=10, **QUICK),
    "series": lambda: gpumix.fit(frames()[:, 0, :3], fade_db=(), outage=(), keep=1, **QUICK),
    "apertures": lambda: gpumix.fit(frames(), aperture=[0, 1], centre=(2, 2), **QUICK),
    "windows": lambda: gpumix.fit(frames(), region="1:3,2:5", window=400, **QUICK),
    "windows of one": lambda: gpumix.fit(series() * 1e-60, window=400, **QUICK),
    "all flagged": lambda: gpumix.fit(frames()[:, 1:3, :2].clip(max=60), **QUICK),
}
UNFITTED = {
    "constant": lambda: gpumix.fit(np.ones(50), **QUICK),
    "masked": lambda: gpumix.fit(frames(), mask=np.eye(4, 5, 4), **QUICK)[1:],
}
MODELS = ["mixture", "gamma", "lognormal"]
OTHERS = {
    "comparison": lambda: gpumix.compare(series(), folds=2, models=MODELS, **QUICK),
    "compared frame": lambda: gpumix.compare(frames()[:, :2, :3], folds=2, models=MODELS, **QUICK),
    "nothing compared": lambda: gpumix.compare(np.ones(100), folds=2, models=MODELS, **QUICK),
    "sweep": lambda: gpumix.sweep(
        series(), {"concentration": [10, 0.1, 1], "seed": [1, 2]}, folds=2, **QUICK
    ),
    "swept frame": lambda: gpumix.sweep(frames()[:, :2, :3], {"gain": [None, 1.0]}, **QUICK),
}


@cache
def result(name):
    return (FITS | UNFITTED | OTHERS)[name]()
