"""Measure LARK for curves on simulated data. Run with one BLAS thread; see docs/lark-curves.md."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.lark import CurveFit, fit_curve
from gpumix.lark.curve.settings import NOISES
from gpumix.rows import Array
from gpumix.status import Status

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.lark_cases import KERNELS, TIMES, bursts, donoho_johnstone, observe

TEXTBOOK_MOVES = {"slide_share": 0, "probes_per_move": 0, "flight_steps": 0}


def timed(x: Array, y: Array, **options: Any) -> tuple[CurveFit, float]:
    start = time.process_time()
    fit = fit_curve(x, y, **{"engine": "cpu", "threads": 1, "progress": False} | options)
    return fit, time.process_time() - start


def wavelet_estimate(y: Array, wavelet: str, shifts: bool = True) -> Array:
    """Hard thresholding at the universal level with the noise known, perhaps over every shift."""
    import pywt

    def kept(levels: list[Array]) -> list[Array]:
        return [levels[0], *(d * (np.abs(d) > np.sqrt(2 * np.log(len(y)))) for d in levels[1:])]

    if shifts:
        return pywt.iswt(kept(pywt.swt(y, wavelet, level=6, trim_approx=True)), wavelet)
    levels = pywt.wavedec(y, wavelet, "periodization", level=6)
    return pywt.waverec(kept(levels), wavelet, "periodization")


def best_wavelet(data: list[Array], truth: Array, shifts: bool) -> float:
    return min(
        np.median([np.mean((wavelet_estimate(y, wavelet, shifts) - truth) ** 2) for y in data])
        for wavelet in ("haar", "db2", "sym4", "sym8")
    )


def accuracy(size: int, first_seed: int = 0) -> None:
    """Median MSE on Donoho and Johnstone's functions, beside the best of four wavelets."""
    seeds = range(first_seed, first_seed + size)
    for name, kernel in KERNELS.items():
        truth = donoho_johnstone(name)
        data = [truth + np.random.default_rng(seed).normal(size=len(truth)) for seed in seeds]
        fits, seconds = zip(*(timed(TIMES, y, kernel=kernel) for y in data), strict=True)
        errors = [np.mean((fit.mean() - truth) ** 2) for fit in fits]
        plain, shifted = (best_wavelet(data, truth, shifts) for shifts in (False, True))
        print(
            f"{name:10} LARK {np.median(errors):.3f}  wavelets {plain:.3f}, {shifted:.3f}  "
            f"slowest {max(seconds):.1f} s  clean {sum(f.summary()['clean'] for f in fits)}/{size}",
            flush=True,
        )


def unseen(size: int) -> None:
    """The same on data sets that no default was tuned on."""
    accuracy(size, 1000)


def counting(size: int) -> None:
    """How often the most probable count is right, and how much fresh data the bands cover."""
    for noise in NOISES:
        for pulses in (3, 0):
            rng = np.random.default_rng(pulses)
            x, rates = bursts(rng, 10 * size, pulses, points=511)
            y = observe(rng, rates, noise)
            fit, seconds = timed(x[::2], y[::2], kernel="norris", levy="stable", noise=noise)
            (low, high), held_out = fit.predictive(x[1::2]), y[1::2].T
            print(
                f"{noise:18} {pulses} pulses: "
                f"right {np.mean(fit.maps['count'].values == pulses):.0%}  "
                f"covered {np.mean((low <= held_out) & (held_out <= high)):.1%}  unconverged "
                f"{np.mean(fit.maps['status'].values & Status.UNCONVERGED > 0):.0%}  "
                f"{seconds / y.shape[1]:.2f} s a series",
                flush=True,
            )


def speed(size: int) -> None:
    """Moves a CPU second of a whole fit, on a burst of 1,024 points."""
    rng = np.random.default_rng(0)
    x, rates = bursts(rng, 1, points=1024)
    y, model = rng.poisson(rates[:, 0]), {"kernel": "norris", "noise": "poisson", "max_moves": 0}
    timed(x, y, **model, warmup=1, draws=4)  # leaves the imports out
    runs = {
        "reference": {"engine": "reference", "warmup": 5 * size, "draws": 5 * size},
        "cpu, the same moves": {**TEXTBOOK_MOVES, "warmup": 1000 * size},
        "cpu, all its moves": {"warmup": 1000 * size},
    }
    for name, options in runs.items():
        fit, seconds = timed(x, y, **model, **options)
        print(f"{name:20} {fit.draws.sizes['chain'] * float(fit.maps['moves']) / seconds:12,.0f}")


if __name__ == "__main__":
    measurements = {each.__name__: each for each in (accuracy, unseen, counting, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=measurements)
    parser.add_argument("--size", type=int, default=10, help="data sets, or tens of series")
    arguments = parser.parse_args()
    measurements[arguments.what](arguments.size)
