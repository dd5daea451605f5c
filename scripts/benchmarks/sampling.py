"""Effective draws per second beside tuned JAX and the reference, and accuracy at the defaults.

python scripts/benchmarks/sampling.py [--engine cuda] [--quick]

Everything runs on one CPU core, or on one GPU. Every sampler gets the same data and prior (the
paper's, which is the one JAX has), and pays for its warm-up but not for compiling. JAX runs
long enough to reach about the engine's ESS, since a short run overstates its own, and keeps nine
tenths of its sweeps. On a GPU that run is too small to fill the card, so its speed is taken from
4,096 chains. The reference runs briefly on one data set, so its figures are rough.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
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
from gpumix.sampling.model import pose
from gpumix.sampling.starts import starting_states

CASES = ("weak", "strong", "lognormal", "three")
LEVELS = (0.01, 0.5, 0.99)
SCORED = 32  # data sets whose effective draws are counted; a GPU samples many more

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
    """A GPU takes as many batches of `x` at once as it would in a map."""

    def run(seed: int) -> Any:
        prior = gpumix.Prior.paper()
        pixels = Pixels.bare(x, seed)
        problems = pose(calibrate(pixels).series, pixels.keys, prior, sampler)
        states = starting_states(problems, prior, sampler.chains)
        run = engine.advance(problems, states, Schedule(0, sampler.warmup, sampler.draws))
        return engine.to_host(run.draws[:SCORED])

    batches = engine.batches_at_once if engine.name == "cuda" else 1
    with ThreadPoolExecutor(batches) as pool:
        draws, seconds = timed(lambda: list(pool.map(run, range(batches))))
    return mean_ess(draws[0], x[:SCORED]) * batches * len(x) / seconds


@cache
def jax_sampler(rows: int, sweeps: int) -> Callable[[np.ndarray], tuple[Any, float]]:
    """Compiled, and timed with its data already on the device."""
    import jax
    import jax_gibbs

    key = jax.random.key(0)
    compiled = jax_gibbs.sample.lower(key, np.ones((rows, SAMPLES), "f4"), sweeps).compile()

    def run(x: np.ndarray) -> tuple[Any, float]:
        series = np.resize(np.repeat(x / x.mean(1, keepdims=True), 2, 0), (rows, SAMPLES))
        series = jax.block_until_ready(jax.device_put(series.astype(np.float32)))
        return timed(lambda: jax.block_until_ready(compiled(key, series)))

    return run


def jax_rate(x: np.ndarray, sweeps: int, on_gpu: bool) -> np.ndarray:
    result, seconds = jax_sampler(2 * len(x), sweeps)(x)
    if on_gpu:
        chains, brief = 4096, 200
        fastest = min(jax_sampler(chains, brief)(x)[1] for _ in range(2))
        seconds = fastest * (2 * len(x) * sweeps) / (chains * brief)
    log_weight, shape, mean = (np.asarray(a[:, sweeps // 10 :]) for a in result)
    draws = np.stack([np.exp(log_weight), shape, mean, np.ones_like(mean)], -1)
    return mean_ess(draws.reshape(-1, 2, *draws.shape[1:]), x) * len(x) / seconds


def compare_samplers(engine: Engine, rival_batch: int, sweeps: int) -> None:
    print("\nEffective draws per second of the log density at the 1%, 50% and 99% quantiles")
    print(f"{'':10}{engine.name:>33}{'JAX':>27}{'ratio to JAX':>21}{'reference':>18}")
    ratios, on_gpu = [], engine.name == "cuda"
    plain = replace(gpumix.Sampler.paper(), warmup=sweeps // 40, draws=sweeps // 4)
    for case in CASES:
        x = data_sets(case, engine.batch_series if on_gpu else SCORED)
        ours = engine_rate(engine, x, gpumix.Sampler())
        rival = jax_rate(x[:rival_batch], sweeps, on_gpu)
        ratios.append(ours / rival)
        columns = [(ours, "11,.0f"), (rival, "9,.0f"), (ratios[-1], "7.0f")]
        if not on_gpu:
            with start_engine("reference") as slow:
                columns.append((engine_rate(slow, x[:1], plain), "6.0f"))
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
        errors.append(error_in_millinats(case, result[:SCORED]))
        ess.append(result.maps["ess"].values)
        failed.append(result.maps["status"].values & gpumix.Status.UNCONVERGED > 0)
        times.append(seconds / batch)
        print_row(case, errors[-1:], ess[-1:], failed[-1:], times[-1:])
    print_row("all", errors, ess, failed, times)


def print_row(name: str, errors: list, ess: list, failed: list, times: list) -> None:
    figures = f"{np.mean(errors):10.2f}{np.median(ess):12.0f}{np.mean(failed):13.1%}"
    print(f"{name:10}{figures}{1 / np.mean(times):10,.1f}", flush=True)


def time_one_series(fit: Callable[..., gpumix.Fit], rivals: bool) -> None:
    x = data_sets("weak", 9)
    print(f"\none series: {np.median([timed(partial(fit, own))[1] for own in x]):.3f} s")
    if rivals:
        from sklearn.mixture import BayesianGaussianMixture

        # The same truncation, and long enough to converge, which its default of 100 steps is not.
        rival = BayesianGaussianMixture(n_components=30, max_iter=5000, random_state=0)
        seconds = np.median([timed(partial(rival.fit, own[:, None]))[1] for own in x[:3]])
        print(f"scikit-learn's BayesianGaussianMixture: {seconds:.3f} s, {rival.n_iter_} steps")
        with warnings.catch_warnings(action="ignore"):
            seconds = timed(partial(rival.set_params(max_iter=100).fit, x[0, :, None]))[1]
        print(f"the same, stopped at its default of 100 steps: {seconds:.3f} s")
    long = DENSITIES["weak"].draw(np.random.default_rng(0), (1_200_000,))
    print(f"one series of {len(long):,}: {timed(partial(fit, long))[1]:.2f} s")


def main() -> None:
    global clock
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--quick", action="store_true", help="shorter runs for the rivals")
    parser.add_argument("--no-rivals", action="store_true", help="without JAX and scikit-learn")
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
    measure_defaults(fit, SCORED if on_cpu else 256)
    time_one_series(fit, rivals=on_cpu and not options.no_rivals)
    if not options.no_rivals:
        with start_engine(options.engine, threads) as engine:
            compare_samplers(engine, *((4, 5000) if options.quick else (8, 20_000)))


if __name__ == "__main__":
    main()
