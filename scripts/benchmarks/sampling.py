"""Effective draws per second beside tuned JAX and the reference, and accuracy at the defaults.

python scripts/benchmarks/sampling.py [--engine cuda] [--quick]

Everything runs on one CPU core, or on one GPU. Every sampler gets the same data and prior (the
paper's, which is the one JAX has), and pays for its warm-up but not for compiling. JAX runs
long enough to reach about the engine's ESS, since a short run overstates its own, and keeps nine
tenths of its sweeps. The reference runs briefly on one data set, so its figures are rough.
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from densities import DENSITIES, SAMPLES
from scipy.stats import gmean

import gpumix
from gpumix.calibration.calibrate import calibrate
from gpumix.calibration.pixels import Pixels
from gpumix.engines import Engine, Schedule, start_engine
from gpumix.sampling.diagnostics import rhat_and_ess
from gpumix.sampling.figures import Figure, evaluate
from gpumix.sampling.model import pose, starting_states

CASES = ("weak", "strong", "lognormal", "three")
LEVELS = (0.01, 0.5, 0.99)
SCORED = 16  # data sets whose effective draws are counted; a GPU samples many more

clock = time.perf_counter


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = clock()
    return work(), clock() - start


def data_sets(case: str, count: int) -> np.ndarray:
    rng = np.random.default_rng(list(DENSITIES).index(case))
    return np.stack([DENSITIES[case].draw(rng, (SAMPLES,)) for _ in range(count)])


def mean_ess(draws: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Of the log density at each of LEVELS: the geometric mean over the data sets."""
    points = np.quantile(x, LEVELS, 1).T / x.mean(1, keepdims=True)
    with start_engine("cpu") as engine:
        logs = evaluate(engine, engine.to_device(draws), {"": (Figure.LOG_DENSITY, points)})[""]
    return gmean(rhat_and_ess(logs)[1])


def engine_rate(engine: Engine, x: np.ndarray, sampler: gpumix.Sampler) -> np.ndarray:
    def run() -> Any:
        prior = gpumix.Prior.paper()
        pixels = Pixels.bare(x)
        problems = pose(calibrate(pixels).series, pixels.keys, prior, sampler)
        states = starting_states(problems, prior, sampler.chains)
        return engine.advance(problems, states, Schedule(0, sampler.warmup, sampler.draws))

    result, seconds = timed(run)
    return mean_ess(engine.to_host(result.draws[:SCORED]), x[:SCORED]) * len(x) / seconds


def jax_rate(x: np.ndarray, sweeps: int, chains: int = 2) -> np.ndarray:
    import jax
    import jax_gibbs

    rows = np.repeat(x / x.mean(1, keepdims=True), chains, 0).astype(np.float32)
    key = jax.random.key(0)
    compiled = jax_gibbs.sample.lower(key, rows, sweeps).compile()
    result, seconds = timed(lambda: jax.block_until_ready(compiled(key, rows)))
    log_weight, shape, mean = (np.asarray(a[: chains * SCORED, sweeps // 10 :]) for a in result)
    draws = np.stack([np.exp(log_weight), shape, mean, np.ones_like(mean)], -1)
    return mean_ess(draws.reshape(-1, chains, *draws.shape[1:]), x[:SCORED]) * len(x) / seconds


def compare_samplers(engine: Engine, batch: int, rival_batch: int, sweeps: int) -> None:
    print("\nEffective draws per second of the log density at the 1%, 50% and 99% quantiles")
    print(f"{'':10}{engine.name:>27}{'JAX':>21}{'reference':>18}{'ratio to JAX':>21}")
    ratios = []
    plain = replace(gpumix.Sampler.paper(), warmup=sweeps // 40, draws=sweeps // 4)
    for case in CASES:
        ours = engine_rate(engine, data_sets(case, batch), gpumix.Sampler())
        rival = jax_rate(data_sets(case, rival_batch), sweeps)
        with start_engine("reference") as slow:
            reference = engine_rate(slow, data_sets(case, 1), plain)
        ratios.append(ours / rival)
        columns = (ours, "9,.0f"), (rival, "7,.0f"), (reference, "6.0f"), (ratios[-1], "7.0f")
        print(f"{case:10}" + "".join(f"{v:{style}}" for row, style in columns for v in row))
    print(f"geometric mean {gmean(ratios, None):.0f} times JAX; least {np.min(ratios):.0f}")


def error_in_millinats(case: str, fit: gpumix.Fit) -> float:
    """KL(truth, predictive), by the trapezoid rule in log x."""
    far = DENSITIES[case].draw(np.random.default_rng(0), (2 * 10**6,))
    bulk = np.quantile(far, np.linspace(0, 1, 200))
    x = np.unique(np.r_[bulk, np.geomspace(far.min(), far.max(), 400)])
    truth = DENSITIES[case].pdf(x) + 1e-300
    log_ratio = fit.logpdf(x) - np.log(truth)
    # Adding the integral of (predictive - truth), which is zero, makes every term positive.
    terms = truth * (np.exp(np.minimum(log_ratio, 690)) - 1 - log_ratio)
    outside = (fit.cdf(x[0]) + fit.sf(x[-1])).mean()
    return 1000 * (np.trapezoid(terms * x, np.log(x)).mean() + outside)


def measure_defaults(fit: Callable[..., gpumix.Fit], batch: int) -> None:
    print(f"\nDefault settings, end to end, on {batch} data sets of {SAMPLES:,} samples each")
    print(f"{'':10}{'millinats':>10}{'median ess':>12}{'unconverged':>13}{'pixels/s':>10}")
    errors, ess, failed, times = [], [], [], []
    for case in DENSITIES:
        x = data_sets(case, batch).T
        result, seconds = timed(partial(fit, x, keep=200))
        errors.append(error_in_millinats(case, result[: 2 * SCORED]))
        ess.append(result.maps["ess"].values)
        failed.append(result.maps["status"].values & gpumix.Status.UNCONVERGED > 0)
        times.append(seconds / batch)
        print_row(case, errors[-1:], ess[-1:], failed[-1:], times[-1:])
    print_row("all", errors, ess, failed, times)


def print_row(name: str, errors: list, ess: list, failed: list, times: list) -> None:
    figures = f"{np.mean(errors):10.2f}{np.median(ess):12.0f}{np.mean(failed):13.1%}"
    print(f"{name:10}{figures}{1 / np.mean(times):10,.1f}", flush=True)


def main() -> None:
    global clock
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--quick", action="store_true", help="shorter runs for the rivals")
    parser.add_argument("--no-rivals", action="store_true", help="for a machine without JAX")
    options = parser.parse_args()
    on_cpu = options.engine == "cpu"
    if on_cpu:
        os.environ["JAX_PLATFORMS"] = "cpu"
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        clock = time.process_time  # so that other programs on the core count against nobody
    else:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

    threads = 1 if on_cpu else None
    fit = partial(gpumix.fit, engine=options.engine, threads=threads, progress=False)
    fit(data_sets("weak", 1)[0])  # imports and compiles
    measure_defaults(fit, 32 if on_cpu else 4096)
    for length in (SAMPLES, 1_200_000):
        x = DENSITIES["weak"].draw(np.random.default_rng(0), (length,))
        result, seconds = timed(partial(fit, x))
        print(f"one series of {length:,}: {seconds:.2f} s, ess {result.maps['ess']:.0f}")
    if not options.no_rivals:
        with start_engine(options.engine, threads) as engine:
            batch, rival_batch = (SCORED, 4 if options.quick else 8) if on_cpu else (4096, 256)
            compare_samplers(engine, batch, rival_batch, 5000 if options.quick else 20_000)


if __name__ == "__main__":
    main()
