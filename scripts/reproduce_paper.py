"""Make the paper's Figs. 1 to 7 and Table 1 from simulated stand-ins; its data is not public."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import optimize

import gpumix
from gpumix import rivals
from gpumix.rows import Array
from gpumix.simulation import autoregression

FRAMES, MEAN_COUNTS = 3636, 1500
PUBLISHED_SI = (0.0799, 0.0842, 0.1075)  # after subtracting the minimum
# Weight, shape and mean of each stand-in's components. The paper reports three, three and four.
COMPONENTS = (
    [(0.05, 40, 0.50), (0.70, 60, 0.97), (0.25, 70, 1.25)],
    [(0.06, 40, 0.55), (0.74, 55, 0.98), (0.20, 50, 1.25)],
    [(0.04, 40, 0.50), (0.30, 60, 0.82), (0.50, 60, 1.05), (0.16, 50, 1.35)],
)
MARITIME_SAMPLES = 1_200_000  # two minutes at 10 kHz
LABELS = {"gamma_gamma": "GG", "gamma": "G", "lognormal": "LN", "mixture": "DP-GaMM"}
STYLES = {"gamma_gamma": "C0-", "gamma": "C1--", "lognormal": "C2-.", "mixture": "k-"}
CLASSIC = [name for name in LABELS if name != "mixture"]
PARTS = ("weight", "shape", "mean")


def scintillation(x: Array) -> float:
    return float(x.var() / x.mean() ** 2)


def stand_in(components: list[tuple[float, ...]], si: float, rng: np.random.Generator) -> Array:
    """Camera counts from a gamma mixture, raised to the power that gives the published SI."""
    parts = dict(zip(PARTS, np.transpose(components), strict=True))
    light = rivals.build("gamma_mixture", **parts).draw(FRAMES, rng)
    power = optimize.brentq(lambda p: scintillation(light**p - light.min() ** p) - si, 0.05, 5)
    return np.rint(MEAN_COUNTS * light**power / np.mean(light**power))


def maritime_stand_in(rng: np.random.Generator) -> Array:
    """Volts from a photodetector: log-normal, with a correlation time of 2 ms."""
    return 1.2 * np.exp(0.2 * autoregression(rng.normal(size=MARITIME_SAMPLES), np.exp(-1 / 20)))


@dataclass(frozen=True)
class Study:
    """One pass through the paper."""

    folder: Path
    subtract_minimum: bool
    options: dict[str, Any]

    def floored(self, raw: Array) -> Array:
        return raw - raw.min() * self.subtract_minimum

    def normalised(self, raw: Array) -> Array:
        return self.floored(raw) / self.floored(raw).mean()

    def fit(self, x: Array) -> gpumix.Fit:
        return gpumix.fit(x, keep=500, **self.options)

    def compare(self, raw: Array) -> xr.Dataset:
        """Each fold's fit finds the minimum for itself, so only the scale is taken out here."""
        return gpumix.compare(
            raw / self.floored(raw).mean(),
            models=list(LABELS),
            split="random",
            subtract_minimum=self.subtract_minimum,
            **self.options,
        )

    def save(self, number: int, figure: Figure, title: str) -> None:
        floor = "minimum subtracted" if self.subtract_minimum else "minimum kept"
        figure.suptitle(f"Fig. {number}. {title}\n(simulated stand-in, {floor})", fontsize=11)
        figure.savefig(self.folder / f"fig{number}.png", dpi=110)


def panels(rows: int, columns: int) -> tuple[Figure, Array]:
    figure = Figure((3 + 3.2 * columns, 1.6 + 2.8 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def draw_histogram(axes: Axes, x: Array, title: str, label: str = "normalised intensity") -> Array:
    """Returns the points at which to draw densities over it."""
    axes.hist(x, 50, density=True, color="0.8")
    axes.set(title=title, xlabel=label, ylabel="density")
    return np.linspace(max(x.min() - x.std() / 2, x.mean() / 50), x.max() + x.std() / 2, 500)


def draw_mixture(axes: Axes, points: Array, weight: Array, shape: Array, mean: Array) -> None:
    curves = weight[:, None] * rivals.build("gamma", shape=shape, mean=mean).pdf(points)
    first, *_ = axes.plot(points, curves.T, "r--", linewidth=0.8)
    (total,) = axes.plot(points, curves.sum(0), "k")
    axes.legend([total, first], ["mixture", "components"])


def em_mixtures(x: Array) -> Figure:
    figure, grid = panels(2, 2)
    for axes, count in zip(grid, (2, 5, 20, 10), strict=True):
        model = rivals.fit("gamma_mixture", x, components=count)
        draw_mixture(axes, draw_histogram(axes, x, f"K = {count}"), **model.parameters)
    return figure


def likeliest_draws(runs: list[Array], fits: list[gpumix.Fit]) -> Figure:
    figure, grid = panels(1, 3)
    for number, (axes, x, fit) in enumerate(zip(grid, runs, fits, strict=True), 1):
        points = draw_histogram(axes, x, f"Run {number}, SI = {scintillation(x):.4f}")
        draw_mixture(axes, points, *(fit.best[part].values for part in PARTS))
    return figure


def recoveries(study: Study, x: Array, rng: np.random.Generator) -> Figure:
    figure, grid = panels(1, 3)
    for axes, name in zip(grid, CLASSIC, strict=True):
        truth = rivals.fit(name, x)
        drawn = truth.draw(10_000, rng)
        points = draw_histogram(axes, drawn, LABELS[name])
        axes.plot(points, truth.pdf(points), "r", linewidth=2.5, label="truth")
        axes.plot(points, study.fit(drawn).pdf(points), "k", linewidth=1, label=LABELS["mixture"])
        axes.legend()
    return figure


def all_models(x: Array, fit: gpumix.Fit) -> Figure:
    figure, (axes,) = panels(1, 1)
    points = draw_histogram(axes, x, f"SI = {scintillation(x):.4f}")
    for name, label in LABELS.items():
        model = fit if name == "mixture" else rivals.fit(name, x)
        axes.plot(points, model.pdf(points), STYLES[name], label=label)
    axes.legend()
    return figure


def posterior_samples(volts: Array, fit: gpumix.Fit) -> Figure:
    figure, (whole, peak) = panels(1, 2)
    points = draw_histogram(whole, volts, "all of it", "volts")
    some = fit.draws.isel(draw=slice(None, None, fit.draws["weight"][..., 0].size // 100))
    drawn, best = (
        rivals.build("gamma_mixture", **{part: own[part].values for part in PARTS}).pdf(points)
        for own in (some, fit.best)
    )
    for axes in whole, peak:
        first, *_ = axes.plot(points, drawn.reshape(-1, len(points)).T, "r", linewidth=0.3)
        (likeliest,) = axes.plot(points, best, "b")
    whole.legend([first, likeliest], ["100 draws", "likeliest draw"])
    near = points[best > 0.98 * best.max()]
    limits = {"xlim": near[[0, -1]], "ylim": best.max() * np.array([0.975, 1.01])}
    peak.set(title="the peak", xlabel="volts", **limits)
    return figure


def table(comparisons: list[xr.Dataset]) -> pd.DataFrame:
    """The paper's columns, then the predictive score and the verdict."""
    rows = []
    for comparison in comparisons:
        summary = comparison.summary()
        scores = summary["models"]
        rows.append(
            {label: scores[name]["paper_log_likelihood"] for name, label in LABELS.items()}
            | {"DP-GaMM, predictive": scores["mixture"]["log_likelihood"]}
            | {"winner": LABELS.get(summary["winner"], "none clear")}
        )
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="run")).round(1)


def reproduce(study: Study, raw_runs: list[Array], volts: Array, rng: np.random.Generator) -> None:
    study.folder.mkdir(parents=True, exist_ok=True)
    runs = [study.normalised(raw) for raw in raw_runs]
    fits = [study.fit(x) for x in runs]
    study.save(1, em_mixtures(runs[0]), "EM gamma mixtures for Run 1")
    study.save(2, likeliest_draws(runs, fits), "The DP-GaMM's likeliest draws")
    study.save(3, recoveries(study, runs[0], rng), "The DP-GaMM on draws from models of Run 1")
    for number, (x, fit) in enumerate(zip(runs, fits, strict=True), 1):
        study.save(3 + number, all_models(x, fit), f"Four models of Run {number}")
    volts = study.floored(volts)
    study.save(7, posterior_samples(volts, study.fit(volts)), "Posterior draws, maritime link")

    scores = table([study.compare(raw) for raw in raw_runs])
    scores.to_csv(study.folder / "table1.csv")
    print(f"Table 1 on simulated stand-ins, in {study.folder}\n{scores}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the figures and tables go")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, help="to run (default: all cores)")
    arguments = parser.parse_args()

    rng = np.random.default_rng(arguments.seed)
    runs = [stand_in(*recipe, rng) for recipe in zip(COMPONENTS, PUBLISHED_SI, strict=True)]
    volts = maritime_stand_in(rng)
    options = {
        "prior": gpumix.Prior.paper(),
        "sampler": gpumix.Sampler.paper(),
        "seed": arguments.seed,
        "threads": arguments.threads,
        "progress": False,
    }
    for name, subtract_minimum in {"minimum_subtracted": True, "minimum_kept": False}.items():
        reproduce(Study(arguments.folder / name, subtract_minimum, options), runs, volts, rng)


if __name__ == "__main__":
    main()
