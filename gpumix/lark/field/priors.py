"""From the prior that a user states to the one on the sampler's coordinates."""

import math

import numpy as np

from gpumix.lark.field.design import Design
from gpumix.lark.field.posterior import Posterior, Priors, Sizes
from gpumix.lark.field.settings import FieldPrior, LatentPrior, RiskPrior
from gpumix.lark.field.smoothers import Adjacency, Gaussian, Smoother
from gpumix.lark.field.study import Study
from gpumix.rows import Array

WIDTHS_PER_SIDE = 10


def median_width(study: Study, prior: LatentPrior) -> float:
    return prior.width or study.side / WIDTHS_PER_SIDE


def posterior_of(study: Study, smoother: Smoother, prior: FieldPrior | RiskPrior) -> Posterior:
    design = Design.of(study, smoother.basis)
    kernel = _kernel_prior(study, smoother, prior)
    ratios = []
    if isinstance(prior, RiskPrior):
        ratios = [(0.0, prior.ratio_spread / span) for span in _spans(design)]
    centre, spreads = np.array([_shape_prior(smoother, prior), *kernel, *ratios]).T
    mixing = np.diag(spreads)
    if isinstance(smoother, Gaussian) and prior.shape is None:
        # A wider kernel averages more sources, so the same contrast takes spikier ones.
        dimensions = len(study.bounds)
        centre[0] -= dimensions * centre[1]
        mixing[0] -= dimensions * mixing[1]

    field = smoother.flat_field(centre[1 : 1 + len(kernel)])
    latent = (design.latent[design.everyone] @ field).sum()
    exposures = np.append(latent, design.excess[design.everyone].sum(0))
    cases = design.counts.sum()
    if isinstance(prior, RiskPrior):
        sizes = Sizes(gamma_shape=prior.source_shape, gamma_mean=cases / len(exposures))
        return Posterior(design, smoother, Priors(centre, mixing, sizes, exposures))
    median, power = cases, 0
    if prior.scale is not None:
        median, power = prior.scale * design.people * latent / smoother.source_size, 1
    sizes = Sizes(log_median=math.log(median), precision=prior.scale_spread**-2, power=power)
    return Posterior(design, smoother, Priors(centre, mixing, sizes, exposures[:1]))


def _shape_prior(smoother: Smoother, prior: LatentPrior) -> tuple[float, float]:
    if prior.shape is not None:
        return math.log(prior.shape * smoother.source_size), prior.shape_spread
    return math.log(smoother.roughness / prior.contrast**2), 2 * prior.contrast_spread


def _kernel_prior(
    study: Study, smoother: Smoother, prior: LatentPrior
) -> list[tuple[float, float]]:
    if isinstance(smoother, Gaussian):
        stretch = [(0.0, prior.stretch_spread)] * (2 * len(study.bounds) - 2)
        return [(math.log(median_width(study, prior)), prior.width_spread), *stretch]
    if isinstance(smoother, Adjacency):
        return [(math.log(prior.neighbour_weight), prior.neighbour_weight_spread)]
    return []


def _spans(design: Design) -> Array:
    """A typical difference in each relative factor: two standard deviations, or yes against no."""
    values, people = design.relative[design.everyone], design.excess[design.everyone, 0]
    deviations = np.sqrt(people @ (values - people @ values) ** 2)
    two_valued = ((values == values.min(0)) | (values == values.max(0))).all(0)
    return np.where(two_valued, np.ptp(values, axis=0), 2 * deviations)
