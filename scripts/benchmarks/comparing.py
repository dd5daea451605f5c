"""Measure comparisons and sweeps. Run with one BLAS thread; see docs/comparing.md."""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpumix
from gpumix.rivals import CLASSIC

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.rival_cases import DENSITIES, simulate

ONE_CORE = {"engine": "cpu", "threads": 1, "progress": False}
fit, compare = partial(gpumix.fit, keep=2, **ONE_CORE), partial(gpumix.compare, **ONE_CORE)


def seconds(run: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.process_time()
    run(*arguments, **options)
    return time.process_time() - start


def speed(rows: int) -> None:
    """CPU milliseconds a pixel."""
    compare(simulate("gamma", 1).T)  # pays for the imports
    for density in ("gamma", "weak", "gamma_gamma", "three", "dropout"):
        x = simulate(density, rows).T
        plain, full = seconds(fit, x) / rows, seconds(compare, x) / rows
        classic = seconds(compare, x, models=list(CLASSIC)) / rows
        print(
            f"{density:12} fit {1e3 * plain:4.0f}  classic models {1e3 * classic:4.0f}  "
            f"full {1e3 * full:4.0f} = {full / plain:.1f} fits",
            flush=True,
        )


def verdicts(cases: dict[str, np.ndarray]) -> None:
    """How often the mixture is declared the winner, and how often KS rejects it."""
    for name, x in cases.items():
        own = compare(x.T).summary()["models"]["mixture"]
        print(f"{name:16} wins {own['wins']:6.1%}  rejected {own['ks_rejected']:6.1%}", flush=True)


def gamma(rows: int) -> None:
    counts = np.rint(20 * simulate("gamma", rows, seed=1))
    verdicts({"continuous": simulate("gamma", rows), "about 20 counts": counts})


def correlated(rows: int) -> None:
    verdicts({f"lag-1 {rho}": simulate("gamma", rows, correlation=rho) for rho in (0.9, 0.99)})


def mixtures(rows: int) -> None:
    verdicts({density: simulate(density, rows) for density in ("three", "dropout")})


def errors(rows: int) -> None:
    """The reported error of a difference, over its actual scatter between series."""
    for correlation in (0, 0.9, 0.99):
        x = simulate("weak", rows, correlation=correlation).T
        result = compare(x, models=["gamma", "k"]).sel(model="k")
        ratio = np.sqrt((result["difference_error"] ** 2).mean()) / result["difference"].std()
        print(f"correlation {correlation:<5} {float(ratio):.2f}", flush=True)


def shortcuts(rows: int) -> None:
    """The mixture's first-fold score, less that of a plain fit with every draw at every sample."""
    for density in DENSITIES:
        x = simulate(density, rows).T
        held, rest = np.split(x, [len(x) // 6])
        scored = compare(x, models=["mixture", "gamma"])["log_likelihood"].values[:, 0, 0]
        full = fit(rest, keep="all")
        gaps = scored - [full[row].logpdf(held[:, row]).sum() for row in range(rows)]
        print(f"{density:22} mean {gaps.mean():+.2f}  worst {np.abs(gaps).max():.2f}", flush=True)


def sweep(rows: int) -> None:
    """Chain iterations a CPU second, in a 1,000-cell sweep and in a map of `rows` series."""
    x = simulate("weak", rows).T
    grid = {
        "concentration": np.geomspace(0.5, 2, 10),
        "shape_rate": np.geomspace(0.01, 0.04, 10),
        "seed": range(10),
    }
    fit(x[:, 0])
    runs = {"map": lambda: fit(x).maps, "sweep": partial(gpumix.sweep, x[:, 0], grid, **ONE_CORE)}
    for name, run in runs.items():
        start = time.process_time()
        iterations = gpumix.Sampler().chains * run()["iterations"].values
        spent = time.process_time() - start
        rate, each = iterations.sum() / spent, 1e3 * spent / iterations.size
        print(f"{name:6}{rate:8,.0f}/s, {each:.0f} ms a fit", flush=True)


if __name__ == "__main__":
    jobs = {
        job.__name__: job for job in (speed, gamma, correlated, mixtures, errors, shortcuts, sweep)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("rows", type=int, help="simulated series for each figure")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments.rows)
