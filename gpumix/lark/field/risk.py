"""gpumix.lark.fit_risk: how many cases each source of risk accounts for."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpumix.lark.field import outputs
from gpumix.lark.field.inference import Draws, infer, needs_regions
from gpumix.lark.field.layers import Layer, Points, Tiling
from gpumix.lark.field.raster import OUTSIDE, Raster, sides
from gpumix.lark.field.result import RiskFit
from gpumix.lark.field.settings import FieldSampler, RiskPrior
from gpumix.lark.field.study import Study
from gpumix.pipeline.layout import Variable
from gpumix.pipeline.store import Groups
from gpumix.settings import Execution

MAX_FACTORS = 30


def fit_risk(
    cases: Layer | Sequence[Layer],
    population: Layer | Sequence[Layer],
    *,
    maps: Mapping[str, Layer] | None = None,
    excess: str | Sequence[str] = (),
    relative: str | Sequence[str] = (),
    kernel: Any = "gaussian",
    regions: Layer | None = None,
    pixels: int | None = None,
    prior: RiskPrior | None = None,
    sampler: FieldSampler | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    seed: int = 0,
    progress: bool | None = None,
) -> RiskFit:
    """Split cases among a baseline, risk factors and an unexplained spatial term.

    risk = (baseline + sum of b x excess factor + latent field) x exp(sum of d x relative factor)

    cases, population: Points, a Grid or Areas of counts, each on its own partition. A list
        holds strata, such as one layer for boys and one for girls.
    maps: exposures by name, each as Points, a Grid or Areas.
    excess, relative: the factors that add to the risk, and those that multiply it. Each names a
        map, or an attribute of the population. Cases give that attribute too, where it is known.
    kernel: "gaussian", "adjacency", or a matrix of weights over (region, source).
    regions: the partition for those last two. By default that of the cases or, if they are
        points, that of the population.
    pixels: along the longer side of the latent map.
    """
    prior, sampler = prior or RiskPrior(), sampler or FieldSampler()
    execution = Execution(out=out, overwrite=overwrite, seed=seed, progress=progress)
    cases, population = _strata("cases", cases), _strata("population", population)
    if needs_regions(kernel, regions) and regions is None:
        regions = cases[0] if isinstance(cases[0], Tiling) else population[0]
    study = Study(cases, population, maps or {}, _names(excess), _names(relative), regions)
    _check_layers(study)
    _check_factors(study)
    like = population[0].raster if isinstance(population[0], Tiling) else None
    raster = outputs.map_raster(study.bounds, pixels, like)

    with outputs.running(execution) as tick:
        fit = infer(study, kernel, prior, sampler, np.random.default_rng(execution.seed), tick)
    settings = {"prior": prior, "sampler": sampler, "kernel": kernel}
    totals = {"cases": study.case_count, "population": fit.posterior.design.people}
    groups = _groups(study, fit, raster)
    return RiskFit.from_groups(
        outputs.finish(groups, raster, execution, settings, kind="risk", **totals)
    )


def _names(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))


def _strata(name: str, given: Any) -> list[Layer]:
    layers = list(given) if isinstance(given, list | tuple) else [given]
    if not layers or not all(isinstance(layer, Layer) for layer in layers):
        raise ValueError(f"{name} must be Points, a Grid or Areas, or a list of one of these")
    if len({type(layer) for layer in layers}) > 1:
        raise ValueError(f"the strata of the {name} must be all Points, all Grids or all Areas")
    return layers


def _check_layers(study: Study) -> None:
    for name, layer in study.maps.items():
        if not isinstance(layer, Layer):
            raise ValueError(f"the map {name!r} must be Points, a Grid or Areas")
    if len({len(layer.bounds) for layer in study.layers}) > 1:
        raise ValueError("some layers lie on a line and others in a plane")
    if not sides(study.bounds).all():
        raise ValueError("the population does not span a region")
    first = study.cases[0]
    for layer in study.cases:
        layer.require_counts("cases")
        if isinstance(layer, Tiling) and not layer.has_units_of(first):
            raise ValueError("the strata of the cases must share their cells or areas, and gaps")
    for layer in study.population:
        layer.require_amounts("populations")
    if not study.case_count:
        raise ValueError("there are no cases")


def _check_factors(study: Study) -> None:
    if len(study.factors) > MAX_FACTORS:
        raise ValueError(f"there are {len(study.factors)} factors; the limit is {MAX_FACTORS}")
    for name in {"baseline", "latent"}.intersection(study.excess):
        raise ValueError(f"{name!r} is the name of a source of its own; rename the factor")
    for name in sorted(study.maps.keys() - study.factors):
        raise ValueError(f"the map {name!r} is in neither `excess` nor `relative`")
    for name in study.factors:
        if name in study.maps:
            layer = study.maps[name]
            holders = [(layer, layer.values, ~np.isnan(layer.values))]
        elif not all(name in layer.attributes for layer in study.population):
            raise ValueError(f"the factor {name!r} is neither a map nor a population's attribute")
        elif len({name in layer.attributes for layer in study.cases}) > 1:
            raise ValueError(f"only some strata of the cases have the attribute {name!r}")
        else:
            layers = [each for each in (*study.population, *study.cases) if name in each.attributes]
            holders = [(each, each.attributes[name], each.values > 0) for each in layers]
        for layer, values, used in holders:
            layer.refuse(used & ~np.isfinite(values), f"{name!r} is missing or infinite")
            if name in study.excess:
                layer.refuse(used & (values < 0), f"the exposure {name!r} is negative")


def _groups(study: Study, fit: Draws, raster: Raster) -> Groups:
    # The sampler has the latent term first, and tables have it last.
    cases = np.roll(fit.values["cases"], -1, 2)
    total, source = cases.sum(2, keepdims=True), ("source",)
    own = {
        "share": (Variable("share of the cases", dims=source), cases / total),
        "rate": (
            Variable("cases per unit of population", dims=source),
            cases / fit.posterior.design.people,
        ),
    }
    coords = {"source": ["baseline", *study.excess, "latent"]}
    if study.excess:
        coords["excess"] = list(study.excess)
        words = "risk added by one unit of the factor, where relative factors are 0"
        own["slope"] = Variable(words, dims=("excess",)), fit.values["coefficients"][..., 2:]
    if study.relative:
        coords["factor"], factor = list(study.relative), ("factor",)
        words = "risk ratio for one unit of the factor"
        own["risk_ratio"] = Variable(words, dims=factor), np.exp(fit.values["log_ratios"])
        words = "share of the cases that would go, were the factor 0"
        own["factor_share"] = Variable(words, dims=factor), fit.values["spared"] / total
    groups: Groups = {k: v.assign_coords(coords) for k, v in outputs.parameters(fit, own).items()}

    centres = raster.centres()
    inside = np.any([layer.at(centres) >= 0 for layer in study.population], 0)
    if study.regions is not None:
        inside &= study.regions.locate(centres) != OUTSIDE
    words = "latent cases per unit of population, at the mean relative factors"
    latent = Variable(words, dims=outputs.axes_of(raster))
    summary = outputs.mapped([fit], raster, inside)[:, 0]
    groups[""] = groups[""].assign(outputs.estimates("latent", latent, summary))
    located = [layer for layer in study.cases if isinstance(layer, Points)]
    return groups | {"points": outputs.point_group(located)}
