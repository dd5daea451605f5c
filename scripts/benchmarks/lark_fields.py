"""The figures of docs/lark-fields.md that come from simulated data. Times are CPU seconds."""

import argparse
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np

from gpumix import lark
from gpumix.lark.field.bases import Lattice
from gpumix.lark.field.priors import posterior_of
from gpumix.lark.field.smoothers import Gaussian
from gpumix.lark.field.study import Study

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.field_worlds import UNIT, gamma_field, pixel_centres, scatter, town


def coverage(seeds: range) -> None:
    """How often 90% intervals hold the true shares and risk ratio."""
    print("seed baseline fumes latent ratio status seconds")
    hits = []
    for seed in seeds:
        truth, began = town(np.random.default_rng(seed)), time.process_time()
        maps = lark.fit_risk(
            truth.cases, truth.population, maps={"fumes": truth.fumes}, excess="fumes",
            relative="boy", seed=seed, progress=False,
        ).maps  # fmt: skip
        low, high = (
            np.append(maps[f"share_{e}"], maps[f"risk_ratio_{e}"]) for e in ("low", "high")
        )
        true = np.append(truth.shares, truth.ratio)
        hits.append((low <= true) & (true <= high))
        seconds = time.process_time() - began
        print(seed, *hits[-1].astype(int), int(maps["status"]), f"{seconds:.1f}", flush=True)
    print("coverage", np.mean(hits, 0).round(3))


def scaling(seeds: range, counts: list[int]) -> None:
    """Time, accuracy and memory against the number of points, for a field of width 0.05."""
    print("seed points seconds ess status width error coverage peak_MB")
    brief = lark.FieldSampler(warmup=20, draws=4, extensions=0)
    for seed in seeds:
        for count in counts:
            field = gamma_field(rng := np.random.default_rng(seed), width=0.05, contrast=0.7)
            truth = count * field / field.mean()
            points, began = scatter(rng, truth / truth.size), time.process_time()
            fit = lark.fit_field(points, window=UNIT, pixels=len(truth), progress=False)
            seconds, maps = time.process_time() - began, fit.maps
            error = np.abs(fit.at(pixel_centres()) - truth.ravel()).mean() / count
            held = ((maps["intensity_low"] <= truth) & (truth <= maps["intensity_high"])).mean()
            tracemalloc.start()  # which slows a fit down, so this is a separate, brief one
            lark.fit_field(points, window=UNIT, sampler=brief, progress=False)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(
                f"{seed} {count} {seconds:.1f} {maps['ess']:.0f} {maps['status']:d} "
                f"{maps['width']:.4f} {error:.3f} {held:.2f} {peak:.0f}",
                flush=True,
            )


def plain(seeds: range, counts: list[int]) -> None:
    """Time and convergence for uniform points, and for one smooth hill."""
    print("pattern points converged seconds")
    for name, (a, b) in {"uniform": (1, 1), "hill": (2, 3)}.items():
        for count in counts:
            seconds, converged = [], 0
            for seed in seeds:
                points = np.random.default_rng(seed).beta(a, b, (count, 2))
                began = time.process_time()
                converged += not lark.fit_field(points, seed=seed, progress=False).maps["status"]
                seconds.append(time.process_time() - began)
            print(name, count, f"{converged}/{len(seeds)}", *np.round(seconds, 1), flush=True)


def gradient() -> None:
    """One step of a trajectory, for the default chains."""
    rng = np.random.default_rng(0)
    study = Study([lark.Points(rng.random((1000, 2)))], [lark.Grid([[1.0]], UNIT)])
    for cells in (16, 32, 96):
        lattice = Lattice.over(study.bounds, 1 / cells, 0.25)
        posterior = posterior_of(study, Gaussian(lattice), lark.FieldPrior())
        position = posterior.start(
            posterior.scattered(lark.FieldSampler().chains, rng), rng
        ).astype(np.float32)
        still, began = np.zeros_like(position), time.process_time()
        posterior.leapfrog(position, still.copy(), still, posterior.first_root(), 1000)
        print(f"{cells} cells: {(time.process_time() - began) * 1000:.0f} microseconds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "scaling", "plain", "gradient"])
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 1), metavar=("FIRST", "STOP"))
    parser.add_argument("--points", type=int, nargs="+", default=[1000, 10_000, 100_000])
    options = parser.parse_args()
    if options.part == "coverage":
        coverage(range(*options.seeds))
    elif options.part == "scaling":
        scaling(range(*options.seeds), options.points)
    elif options.part == "plain":
        plain(range(*options.seeds), options.points)
    else:
        gradient()
