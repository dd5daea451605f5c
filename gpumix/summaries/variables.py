"""The variables of a fit, with their names and units. Stored results depend on these."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpumix.pipeline.layout import STATUS, Outputs, Variable, with_limits
from gpumix.rows import Array
from gpumix.summaries.histogram import BINS
from gpumix.summaries.link import FIGURES
from gpumix.summaries.temporal import LEVELS

if TYPE_CHECKING:
    from gpumix.fitting import FitJob

PARTS = ("weight", "shape", "mean", "count")  # the last axis of an engine's draws


def evenly_spaced(total: int, count: int) -> Array:
    return np.arange(1, count + 1) * total // count - 1


def fit_outputs(job: FitJob) -> Outputs:
    def intensity(long_name: str, *dims: str) -> Variable:
        return Variable(long_name, job.units, dims, job.dtype)

    def count(long_name: str, *dims: str) -> Variable:
        return Variable(long_name, "1", dims, np.int32)

    time = "s" if job.frame_rate else "frame"
    estimates = {
        "mean": intensity("mean intensity"),
        "si": Variable("scintillation index"),
        "components": Variable("components with at least 1% of the weight"),
    }
    variables = {"status": STATUS, **with_limits(estimates)}
    coords = {
        "level": (np.array(LEVELS), Variable("quantile level")),
        "chain": (np.arange(job.sampler.chains), Variable("chain")),
        "draw": (evenly_spaced(job.sampler.draws, job.kept), Variable("draw")),
        "component": (np.arange(job.prior.components), Variable("component")),
        "bin": (np.arange(BINS), Variable("bin")),
        "edge": (np.arange(BINS + 1), Variable("bin edge")),
    }
    for figure in FIGURES.values():
        if arguments := getattr(job.maps, figure.dim):
            variables |= figure.variables(job.units, job.dtype)
            coords[figure.dim] = np.array(arguments), figure.axis
    if job.maps.fade_db:
        variables["fade_rate"] = Variable("rate of fades", f"1/{time}", ("fade_db",))
        variables["fade_time"] = Variable("mean length of a fade", time, ("fade_db",))
    variables |= {
        "correlation_time": Variable("lag at which the correlation falls to 1/e", time),
        "si_sample": Variable("scintillation index of the samples"),
        "n_eff": Variable("effective number of independent frames"),
        "n_eff_si": Variable("n_eff for the scintillation index"),
        "n_eff_level": Variable("n_eff for the share of samples under a quantile", dims=("level",)),
        "rhat": Variable("worst rank-normalised split R-hat"),
        "ess": Variable("worst bulk effective sample size"),
        "iterations": count("iterations of each chain"),
        "samples": count("samples used"),
        "samples_missing": count("samples missing"),
        "samples_below": count("samples under the detection limit"),
        "samples_above": count("samples saturated"),
        "read_noise": intensity("read noise"),
        "saturation": intensity("raw level of saturation"),
        "detection_limit": intensity("intensity under which samples are censored"),
        "saturation_limit": intensity("intensity over which samples are censored"),
        "mean_below": intensity("mean of the samples under the detection limit"),
        "rms_below": intensity("root mean square of the samples under the detection limit"),
        "step": intensity("quantisation step"),
        "step_db": Variable("quantisation step in decibels", "dB"),
        "histogram/edges": intensity("bin edge", "edge"),
        "histogram/count": count("uncensored samples in the bin", "bin"),
    }
    for group, dims in {"draws": ("chain", "draw", "component"), "best": ("component",)}.items():
        variables |= {
            f"{group}/weight": Variable("component weight", dims=dims),
            f"{group}/shape": Variable("component shape", dims=dims),
            f"{group}/mean": intensity("component mean", *dims),
            f"{group}/count": count("samples in the component", *dims),
        }
    return Outputs(variables, coords)
