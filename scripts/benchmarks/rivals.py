"""Measure the rival models and the KS test. Run with one BLAS thread; see docs/rivals.md."""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import stats

import gpumix
from gpumix import rivals
from gpumix.rivals import goodness
from gpumix.rows import Array

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.rival_cases import DENSITIES, TRUTHS, p_values, prepare, simulate

FOLDS = 6


def speed(rows: int) -> None:
    """CPU milliseconds a pixel: six fits and held-out scores, then one KS test."""
    for density in ("weak", "gamma_gamma", "k", "dropout"):
        for counts in (0, 100):
            raw = simulate(density, rows)
            raw = np.rint(counts * raw) if counts else raw
            folds = np.split(raw, FOLDS, 1)
            rest = [np.hstack(folds[:i] + folds[i + 1 :]) for i in range(FOLDS)]
            series, table = prepare(np.vstack(rest))
            held_out = np.vstack(folds) / series.scale[:, None]
            whole, keys = prepare(raw), np.arange(rows)
            data = goodness.tally(whole[0], raw)
            fits, tests = [], []
            for family in rivals.CLASSIC.values():
                start = time.process_time()
                model = family.fit(series, table)
                model.logpdf(held_out), model.logcdf(series.low[:, None])
                fits.append(1e3 * (time.process_time() - start) / rows)
                model = family.fit(*whole)
                start = time.process_time()
                goodness.ks_test(model, data, keys)
                tests.append(1e3 * (time.process_time() - start) / rows)
            label = f"{density}, {'rounded' if counts else 'continuous'}"
            print(f"{label:24} {sum(fits):5.1f} = {np.round(fits, 1)}  KS {np.round(tests, 1)}")


def likelihood(rows: int) -> None:
    """The worst difference from SciPy's maximum, in nats on the raw samples."""
    warnings.simplefilter("ignore")
    peers = {"gamma": stats.gamma, "lognormal": stats.lognorm}
    for name, peer in (peers | {"exponentiated_weibull": stats.exponweib}).items():
        for density in DENSITIES:
            gains = [
                rivals.fit(name, x).logpdf(x).sum() - peer.logpdf(x, *peer.fit(x, floc=0)).sum()
                for x in simulate(density, rows)
            ]
            print(f"{name:22} {density:22} {min(gains):+.4f}")


def calibration(rows: int) -> None:
    """The percentage of true models rejected at the 5% level."""

    def rejected(name: str, raw: Array, saturation: float | None = None) -> str:
        return f"{100 * np.mean(p_values(name, raw, saturation) <= 0.05):10.1f}"

    titles = "plain", "N=100", "counts", "clipped", "decibels", "rho 0.9", "rho 0.99"
    print(" " * 22 + "".join(f"{title:>10}" for title in titles))
    for name in TRUTHS:
        plain = [simulate(name, rows, seed=seed) for seed in range(4)]
        cells = [
            rejected(name, plain[0]),
            rejected(name, simulate(name, rows, 100)),
            rejected(name, np.rint(8 * plain[1])),
            rejected(name, np.minimum(np.rint(100 * plain[2]), 150), 150),
            rejected(name, 10 ** (np.round(np.log10(plain[3]), 2))),
            rejected(name, simulate(name, rows, correlation=0.9)),
            rejected(name, simulate(name, rows, correlation=0.99)),
        ]
        print(f"{name:22}" + "".join(cells), flush=True)


def posterior(rows: int) -> None:
    """The percentage of DP mixture fits rejected at the 5% level."""
    for density, correlation in (("gamma", 0), ("gamma_gamma", 0), ("three", 0), ("weak", 0.9)):
        raw = simulate(density, rows, correlation=correlation)
        series, _ = prepare(raw)
        data = goodness.tally(series, raw)
        draws = gpumix.fit(raw.T, keep=128).draws
        cdfs = []
        for row, cuts in enumerate(data.cuts * series.scale[:, None]):
            parts = {key: draws[key].values[row] for key in ("weight", "shape", "mean")}
            cdfs.append(rivals.build("gamma_mixture", **parts).cdf(cuts).reshape(-1, len(cuts)))
        p_value = goodness.ks_test_posterior(np.array(cdfs), data, np.arange(rows)).p_value
        print(f"{density:12} rho {correlation:<4} {100 * np.mean(p_value <= 0.05):.1f}", flush=True)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (speed, likelihood, calibration, posterior)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("rows", type=int, help="simulated series for each figure")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments.rows)
