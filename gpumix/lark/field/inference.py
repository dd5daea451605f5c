"""From a study to posterior draws: choosing the lattice, and running until the chains agree."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumix.lark.field.bases import Lattice, Regions
from gpumix.lark.field.hamiltonian import Chains
from gpumix.lark.field.layers import Layer
from gpumix.lark.field.posterior import Posterior
from gpumix.lark.field.priors import median_width, posterior_of
from gpumix.lark.field.raster import sides
from gpumix.lark.field.roaming import RoamingGaussian
from gpumix.lark.field.settings import KERNELS, FieldPrior, FieldSampler, RiskPrior
from gpumix.lark.field.smoothers import Adjacency, Gaussian, Matrix, Smoother
from gpumix.lark.field.study import Study
from gpumix.rows import Array
from gpumix.sampling.diagnostics import converged, rhat_and_ess

MAX_DRAW_BYTES = 2**31
CELLS = {1: (64, 2048), 2: (16, 96)}  # the least and most along the longer side, by dimensions
MARGIN_WIDTHS = 4  # opposite edges of the window then correlate by 2%
MAX_PILOTS, PILOT_ITERATIONS, PILOT_STEPS = 9, 80, 64
STICKY_SHAPE, ROAMING_SHAPE, BUSY_SHARE = 0.08, 0.12, 0.45
SHORTAGE = 2.5  # of roaming sources, as a factor, at which a run starts again with more
MAX_STEPS = 256  # in a mean trajectory
PROBES = 12
LOST_RHAT = 1.2
FLOOD_ROUNDS = 12  # of a fifth of the warm-up each
FLOOD_SURPLUS = 4  # weighted draws for each one that is kept


@dataclass(frozen=True)
class Draws:
    """Arrays begin with (chain, draw)."""

    posterior: Posterior
    values: dict[str, Array]
    rhat: float
    ess: float
    unresolved: bool

    def flat(self, name: str) -> Array:
        chains, draws, *others = self.values[name].shape
        return self.values[name].reshape(chains * draws, *others)


def needs_regions(kernel: Any, regions: object) -> bool:
    if isinstance(kernel, str) and kernel not in KERNELS:
        raise ValueError(f"kernel must be {', '.join(KERNELS)} or a matrix, not {kernel!r}")
    gaussian = isinstance(kernel, str) and kernel == "gaussian"
    if regions is not None and (gaussian or not isinstance(regions, Layer)):
        raise ValueError("regions are Points, a Grid or Areas, for an adjacency or matrix kernel")
    return not gaussian


def infer(
    study: Study,
    kernel: Any,
    prior: FieldPrior | RiskPrior,
    sampler: FieldSampler,
    rng: np.random.Generator,
    tick: Callable[[], object] = lambda: None,
) -> Draws:
    def start(smoother: Smoother, around: Array | None = None) -> Chains[Posterior]:
        _check_size(smoother, sampler)
        posterior = posterior_of(study, smoother, prior)
        around = posterior.scattered(sampler.chains, rng) if around is None else around
        position = posterior.start(around, rng)
        return Chains(posterior, position, posterior.first_root(), rng, MAX_STEPS, tick)

    if study.regions is None:
        return _on_fitting_lattice(start, study, median_width(study, prior), sampler)
    regions = Regions(study.regions)
    smoother = Adjacency(regions) if isinstance(kernel, str) else Matrix(regions, kernel)
    return _run(start(smoother), sampler)


def _check_size(smoother: Smoother, sampler: FieldSampler) -> None:
    size = 4 * sampler.chains * sampler.draws * smoother.basis.size
    if size > MAX_DRAW_BYTES:
        raise ValueError(
            f"{sampler.chains} chains of {sampler.draws:,} draws need {size / 2**30:.1f} GiB for "
            f"one field; the limit is {MAX_DRAW_BYTES // 2**30} GiB"
        )


def _on_fitting_lattice(
    start: Callable[..., Chains[Posterior]], study: Study, width: float, sampler: FieldSampler
) -> Draws:
    """Short runs on ever finer lattices, until one is fine enough for the field that they find."""
    coarsest, finest = (study.side / (sampler.cells or each) for each in CELLS[len(study.bounds)])

    def restarted(chains: Chains[Posterior], smoother: Smoother) -> Chains[Posterior]:
        return start(smoother, chains.position[:, : chains.target.globals].astype(float))

    margin = min(MARGIN_WIDTHS * width, study.side)
    chains = start(Gaussian(Lattice.over(study.bounds, coarsest, margin)))
    for _ in range(MAX_PILOTS):
        pilot = chains.target
        visited = chains.warm_up(PILOT_ITERATIONS, PILOT_STEPS)[PILOT_ITERATIONS // 2 :]
        values = _record(pilot, np.concatenate(visited))
        chains = restarted(chains, _suitable_smoother(pilot, values, finest, study.side))
        # Chains that were stuck cannot have told how few sources the field needs.
        free = pilot.smoother.shifts or np.median(values["shape"]) > STICKY_SHAPE / 3
        if free and _spacing(chains.target) > _spacing(pilot) / 1.5:
            break
    draws, refined = _run(chains, sampler), False
    while True:  # the pilots may have misjudged the field
        values, old = _pooled(draws.values), _gaussian(chains.target)
        if draws.unresolved and not refined and old.basis.spacing > finest:
            smoother, refined = _suitable_smoother(chains.target, values, finest, study.side), True
        elif _lacks_sources(chains.target, values):  # and so overstates their shape
            smoother = _roaming(old.basis, old.columns / old.sources / SHORTAGE, values)
        else:
            return draws
        chains = restarted(chains, smoother)
        draws = _run(chains, sampler)


def _gaussian(posterior: Posterior) -> Gaussian:
    assert isinstance(posterior.smoother, Gaussian)
    return posterior.smoother


def _spacing(posterior: Posterior) -> float:
    return _gaussian(posterior).basis.spacing


def _pooled(values: dict[str, Array]) -> dict[str, Array]:
    return {name: np.concatenate(chains) for name, chains in values.items()}


def _suitable_smoother(
    posterior: Posterior, values: dict[str, Array], finest: float, widest_margin: float
) -> Gaussian:
    """For the field that some draws show. Its lattice is no coarser than theirs."""
    old = _gaussian(posterior)
    spacing = min(max(_wanted_spacing(posterior, values), finest), old.basis.spacing)
    margin = MARGIN_WIDTHS * np.quantile(old.axis_widths(values["kernel"])[1], 0.75)
    lattice = Lattice.over(old.basis.bounds, spacing, min(margin, widest_margin))
    shape = float(np.median(values["shape"])) * (spacing ** len(lattice.shape) / old.source_size)
    if shape >= STICKY_SHAPE:
        return Gaussian(lattice)
    return _roaming(lattice, _roaming_shape(posterior, values) / shape, values)


def _roaming(lattice: Lattice, cells_per_source: float, values: dict[str, Array]) -> Gaussian:
    return RoamingGaussian(lattice, cells_per_source, math.exp(np.median(values["kernel"][:, 0])))


def _roaming_shape(posterior: Posterior, values: dict[str, Array]) -> float:
    """About shape x log(cluster size) of the sources hold a case, and the rest are spare.

    With none to spare, clusters fetch them from afar, which distorts the prior and stalls chains.
    """
    return min(ROAMING_SHAPE, BUSY_SHARE / math.log1p(_cluster_size(posterior, values)))


def _lacks_sources(posterior: Posterior, values: dict[str, Array]) -> bool:
    smoother = posterior.smoother
    return (
        smoother.shifts > 0
        and smoother.sources < smoother.columns
        and (np.quantile(values["shape"], 0.75) > SHORTAGE * _roaming_shape(posterior, values))
    )


def _cluster_size(posterior: Posterior, values: dict[str, Array]) -> float:
    """The cases for each unit of gamma shape in the window."""
    smoother = _gaussian(posterior)
    sources = _cells(smoother.basis) * smoother.sources / smoother.columns
    return float(np.median(values["cases"][:, 0] / values["shape"]) / sources)


def _cells(lattice: Lattice) -> float:
    return math.prod(np.maximum(sides(lattice.bounds) / lattice.spacing, 1).tolist())


def _wanted_spacing(posterior: Posterior, values: dict[str, Array]) -> float:
    """The kernel's narrow width, or infinity where a finer lattice would show nothing more."""
    smoother = _gaussian(posterior)
    lattice, cluster_size = smoother.basis, _cluster_size(posterior, values)
    if cluster_size < 0.5:
        return math.inf
    cells_each = _cells(lattice) / posterior.design.resolved
    observation = lattice.spacing * cells_each ** (1 / len(lattice.shape))
    narrow = float(np.median(smoother.axis_widths(values["kernel"])[0]))
    if narrow < lattice.spacing / 2.5:  # all that this lattice can tell is that it is too coarse
        return max(lattice.spacing / 2, observation / 2)
    # Large clusters are located more precisely, and so show the lattice sooner.
    widths = np.clip(1.5 * cluster_size**-0.1, 0.8, 1.3)
    return max(widths * math.hypot(narrow, smoother.blur), observation / 2)


def _record(posterior: Posterior, position: Array) -> dict[str, Array]:
    """Expected `cases` by term, and `spared` were each relative factor without effect."""
    state = posterior.state(position)
    design, everyone = posterior.design, posterior.design.everyone
    latent = (design.latent[everyone] @ state.field.T).T
    relative, excess = design.relative[everyone], posterior.excess[everyone]
    at_zero = state.coefficients * np.exp(-state.log_ratios @ posterior.relative_mean)[:, None]
    multipliers = np.exp(state.log_ratios @ relative.T)
    exposures = np.column_stack([np.vecdot(multipliers, latent), multipliers @ excess])
    rows = multipliers * (at_zero[:, :1] * latent + at_zero[:, 1:] @ excess.T)
    spared = -np.einsum("br,brf->bf", rows, np.expm1(-state.log_ratios[:, None] * relative))
    return {
        "cases": at_zero * exposures,
        "spared": spared,
        "coefficients": at_zero / design.people,
        "log_ratios": state.log_ratios,
        "shape": np.exp(state.log_shape),
        "kernel": state.kernel,
        "kernel_scores": position[:, posterior.kernel_scores].copy(),
        "field": (state.field * state.coefficients[:, :1] / design.people).astype(np.float32),
    }


def _run(chains: Chains[Posterior], sampler: FieldSampler) -> Draws:
    """Each extension doubles the run, of which `sampler.draws` evenly spaced draws are kept."""
    posterior = chains.target
    chains.warm_up(sampler.warmup)
    values = weighted = _draw(chains, sampler.draws, sampler.draws)
    rhat, ess = _diagnose(posterior, values)
    for extension in range(sampler.extensions):
        if converged(np.array(rhat), np.array(ess)) or _lacks_sources(posterior, _pooled(values)):
            break
        iterations = sampler.draws * 2**extension
        if rhat <= LOST_RHAT:
            more = _draw(chains, weighted["shape"].shape[1], iterations)
            weighted = {name: np.hstack([weighted[name], more[name]])[:, 1::2] for name in more}
        elif posterior.smoother.shifts:  # the chains have cut the field into different kernels
            _flood(chains, weighted["kernel_scores"], sampler.warmup)
            weighted = _draw(chains, FLOOD_SURPLUS * sampler.draws, 2 * iterations)
        else:  # more likely an unfinished warm-up than slow mixing
            chains.warm_up(2 * sampler.warmup)
            weighted = _draw(chains, sampler.draws, iterations)
        values = _unweighted(chains, weighted, sampler.draws)
        rhat, ess = _diagnose(posterior, values)

    unresolved = isinstance(posterior.smoother, Gaussian) and (
        _wanted_spacing(posterior, _pooled(values)) < _spacing(posterior) / 1.9
    )
    return Draws(posterior, values, rhat, ess, unresolved)


def _flood(chains: Chains[Posterior], kernel_scores: Array, warmup: int) -> None:
    if not chains.target.flood.heights.size:
        chains.warm_up(warmup)
    for _ in range(FLOOD_ROUNDS):
        chains.target.raise_flood(kernel_scores)
        kernel_scores = _draw(chains, warmup // 5, warmup // 5)["kernel_scores"]


def _draw(chains: Chains[Posterior], most: int, iterations: int) -> dict[str, Array]:
    records = []
    for _ in range(min(most, iterations)):
        for _ in range(max(iterations // most, 1)):
            chains.advance()
        records.append(_record(chains.target, chains.position))
    return {name: np.stack([record[name] for record in records], 1) for name in records[0]}


def _unweighted(
    chains: Chains[Posterior], values: dict[str, Array], draws: int
) -> dict[str, Array]:
    kept = chains.target.flood.resampled(values["kernel_scores"], draws, chains.rng)
    return {name: each[np.arange(len(kept))[:, None], kept] for name, each in values.items()}


def _diagnose(posterior: Posterior, values: dict[str, Array]) -> tuple[float, float]:
    """The worst over every parameter, and over the field at nodes spread through the cases."""
    design = posterior.design
    crowding = np.cumsum(design.latent[: design.everyone.start].sum(0))
    probes = np.searchsorted(crowding, crowding[-1] * (np.arange(PROBES) + 0.5) / PROBES)
    watched = [values[name] for name in ("cases", "log_ratios", "kernel")]
    watched += [values["shape"][..., None], values["field"][..., probes]]
    rhat, ess = rhat_and_ess(np.moveaxis(np.concatenate(watched, 2), 2, 0))
    if np.isnan(rhat).all():  # no chain ever moved
        return math.inf, 0.0
    return float(np.nanmax(rhat)), float(np.nanmin(ess))
