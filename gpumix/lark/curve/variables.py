"""The variables of a result of `fit_curve`."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpumix.fitting import evenly_spaced
from gpumix.lark.curve.design import Design
from gpumix.lark.curve.model import capacity, free_coordinates
from gpumix.lark.curve.pulses import INTERVALS
from gpumix.lark.curve.records import LAG, MOVES, SKEW, TAIL
from gpumix.lark.curve.settings import CurveModel, CurveSampler
from gpumix.pipeline.layout import STATUS, Outputs, Variable, with_limits

NOISE_NAMES = {
    "gaussian": "standard deviation of the noise, at a weight of 1",
    "negative-binomial": "r, where the variance is mean + mean^2 / r",
    "gamma": "shape of the noise, at a weight of 1",
}


def curve_outputs(
    design: Design, model: CurveModel, sampler: CurveSampler, kept: int, units: str, dtype: Any
) -> Outputs:
    def level(long_name: str, *dims: str) -> Variable:
        return Variable(long_name, units, dims, dtype)

    pulse = {
        "time": Variable("time of the peak", dtype=np.float64),
        "height": level("height, summed over the bands"),
        "width": Variable("width"),
    }
    free = free_coordinates(model.kernel, design.detector.bands)
    if SKEW in free:
        pulse["asymmetry"] = Variable("asymmetry, from 0 (Gaussian) to 1 (exponential)")
    if TAIL in free:
        pulse["tail"] = Variable("lightness of the tail, from -1 to 1; Norris's is 0")
    whole = {"baseline": level("baseline at the first and the last x", "end", "channel")}
    if LAG in free:
        pulse["lag"] = Variable("how much earlier the peak comes at e times the energy")
        pulse["share"] = Variable("share of the height", dims=("band",))
        whole["narrowing"] = Variable("widths go as the energy to minus this power")
    noise = {}
    if model.noise in NOISE_NAMES:
        own_units = units if model.noise == "gaussian" else "1"
        noise["noise"] = Variable(NOISE_NAMES[model.noise], own_units, ("channel",), dtype)

    table = pulse | with_limits({name: pulse[name] for name in INTERVALS})
    table["probability"] = Variable("share of the draws that have this pulse")
    curve = {
        "observed": level("the data"),
        "mean": level("posterior mean of the curve"),
        "low": level("lower 95% limit of the curve"),
        "high": level("upper 95% limit of the curve"),
    }
    given = {}
    if design.bin_width.any():
        given["bin_width"] = Variable("width of the bin", dtype=np.float64)
    if (design.weight != 1).any():
        given["weight"] = Variable("exposure" if model.counts else "weight", dtype=np.float64)
    variables = {
        "status": STATUS,
        "count": Variable("most probable number of pulses of at least count_height"),
        "count_height": level("height from which pulses are counted and listed"),
        "count_rhat": Variable("R-hat of that number"),
        "min_height": level("height at which the Levy measure is cut off"),
        "correlation": Variable("points for each independent sample of the noise"),
        "baseline": level("mean baseline", "channel"),
        **noise,
        "rhat": Variable("worst rank-normalised split R-hat"),
        "ess": Variable("worst bulk effective sample size"),
        "moves": Variable("moves of each chain"),
        "acceptance": Variable("share of the moves that were accepted", dims=("move",)),
        "pulses/count_probability": Variable("probability of so many pulses", dims=("count",)),
        **_grouped("pulses", table, "pulse"),
        **_grouped("curve", curve, "channel", "time"),
        **_grouped("curve", given, "time"),
        **_grouped("draws", pulse, "chain", "draw", "pulse"),
        **_grouped("draws", whole | noise, "chain", "draw"),
    }
    room = capacity(model, design)
    sizes = {"chain": sampler.chains, "pulse": room, "count": room + 1}
    sizes |= {"channel": design.detector.channels, "band": design.detector.bands}
    labels = {dim: np.arange(size) for dim, size in sizes.items()} | {
        "time": design.x,
        "end": np.array([design.x.min(), design.x.max()]),
        "draw": evenly_spaced(sampler.draws, kept),
        "move": np.array(MOVES),
    }
    return Outputs(variables, {dim: (values, Variable(dim)) for dim, values in labels.items()})


def _grouped(group: str, variables: dict[str, Variable], *dims: str) -> dict[str, Variable]:
    return {f"{group}/{name}": replace(v, dims=dims + v.dims) for name, v in variables.items()}
