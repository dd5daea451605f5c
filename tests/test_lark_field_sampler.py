"""Joint-distribution tests of the sampler that fields and risks share.

Parameters come from the prior, written here from the model's definition, and counts from them.
Alternating the sampler with fresh counts must then leave the prior as it is.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.interpolate import BSpline
from scipy.linalg import block_diag, helmert
from scipy.ndimage import convolve1d

from gpumix.lark import Areas, FieldPrior, FieldSampler, Grid, Points, RiskPrior
from gpumix.lark.field import inference, sources
from gpumix.lark.field.bases import Lattice, Regions
from gpumix.lark.field.flooding import Flood
from gpumix.lark.field.hamiltonian import Chains
from gpumix.lark.field.posterior import Posterior, Sizes
from gpumix.lark.field.priors import posterior_of
from gpumix.lark.field.roaming import RoamingGaussian
from gpumix.lark.field.smoothers import FLOOR, Adjacency, Gaussian, Matrix
from gpumix.lark.field.study import Study

WORLDS, ROUNDS = 1500, 12
ROWS, COLUMNS = 3, 4
CELLS = ROWS * COLUMNS
BOUNDS = np.array([[0.0, ROWS], [0.0, COLUMNS]])
PEOPLE = np.linspace(0.5, 2, CELLS)
FUMES, BOYS = np.arange(CELLS) % 5.0, np.arange(CELLS) % 2.0
DISTRICT = np.arange(CELLS) // 2
WEIGHTS = np.random.default_rng(0).random((CELLS, 5)) ** 3
SPLINE = BSpline.basis_element([-1.5, -0.5, 0.5, 1.5], extrapolate=False)
LATTICE = Lattice(BOUNDS, 1.0, (6, 9))
SPREADS = {"width": 0.8, "width_spread": 0.3, "contrast": 1.0, "contrast_spread": 0.3}


def wrapped(offsets, length):
    return (offsets + length // 2) % length - length // 2


def gaussian_means(masses, kernel):
    """Each cell's mean of a field that is smoothed node by node, and joined by splines."""
    y, x = np.indices(LATTICE.shape).reshape(2, -1)
    dy, dx = (wrapped(v[:, None] - v, n) for v, n in zip((y, x), LATTICE.shape, strict=True))
    log_width, p, q = kernel.T
    s = np.sqrt(1 + p**2 + q**2)
    covariance = np.exp(2 * log_width) * np.array([[s + p, q], [q, s - p]])
    precision = np.linalg.inv(covariance.transpose(2, 0, 1))
    offsets = np.array([dx, dy])
    weights = np.exp(-np.tensordot(precision, offsets[:, None] * offsets, 2) / 2)
    weights = weights / weights.sum(1, keepdims=True) + FLOOR / LATTICE.size
    over_cell = {k: SPLINE.integrate(k, k + 1) for k in range(-8, 9)}
    along = [
        np.vectorize(over_cell.get)(wrapped(np.arange(cells)[:, None] - np.arange(n), n))
        for cells, n in zip((ROWS, COLUMNS), LATTICE.shape, strict=True)
    ]
    return np.einsum("wij,wj->wi", weights, masses) @ np.kron(*along).T


def roaming_masses(values, shifts):
    homes = (np.indices((6, 6)).reshape(2, -1) + 0.5 + shifts.reshape(-1, 2, 36)) / 6
    y, x = (
        np.nan_to_num(SPLINE(wrapped(homes[:, axis, :, None] * n - np.arange(n), n)))
        for axis, n in enumerate(LATTICE.shape)
    )
    masses = (y * values[..., None]).transpose(0, 2, 1) @ x
    return masses.reshape(len(values), -1) * LATTICE.size / 36


def adjacent_means(values, kernel):
    cells = np.indices((ROWS, COLUMNS)).reshape(2, -1).T
    touching = np.abs(cells[:, None] - cells).sum(2) == 1
    return values + np.exp(kernel) * (values @ touching.T) / touching.sum(1)


def build(model, kernel):
    grid = Grid(PEOPLE.reshape(ROWS, COLUMNS))
    regions = None if kernel in ("gaussian", "roaming") else grid
    smoother = {
        "gaussian": lambda: Gaussian(LATTICE),
        "roaming": lambda: RoamingGaussian(LATTICE, 10),
        "adjacency": lambda: Adjacency(Regions(grid)),
        "matrix": lambda: Matrix(Regions(grid), WEIGHTS),
    }[kernel]()
    if model == "field":
        study = Study([Grid(np.ones((ROWS, COLUMNS)))], [grid], regions=regions)
        scale = {"shape": 0.8, "shape_spread": 0.5, "scale": 0.5} if kernel == "adjacency" else {}
        return posterior_of(study, smoother, FieldPrior(**SPREADS, **scale, scale_spread=0.5))
    maps = {"fumes": Grid(FUMES.reshape(ROWS, -1)), "boy": Grid(BOYS.reshape(ROWS, -1))}
    cases = Areas(DISTRICT.reshape(ROWS, -1), np.full(CELLS // 2, 2))
    study = Study([cases], [grid], maps, ["fumes"], ["boy"], regions)
    return posterior_of(study, smoother, RiskPrior(**SPREADS, source_shape=1.5, ratio_spread=0.6))


def draw_prior(posterior, rng):
    """Positions, from the gamma and normal variates that the model is stated in."""
    priors, smoother = posterior.priors, posterior.smoother
    scores = rng.normal(size=(WORLDS, len(priors.centre)))
    shape = np.exp(priors.centre[0] + scores @ priors.mixing[0])[:, None]
    size = WORLDS, smoother.sources
    log_gammas = np.log(rng.gamma(shape + 1, size=size)) - rng.exponential(size=size) / shape
    position = np.hstack(
        [
            np.zeros((WORLDS, posterior.terms)),
            scores,
            *sources.coordinates(log_gammas, shape, rng),
            rng.normal(size=(WORLDS, smoother.shifts)),
        ]
    )
    if (sizes := priors.sizes).gamma_shape:
        wanted = np.log(
            rng.gamma(sizes.gamma_shape, sizes.gamma_mean / sizes.gamma_shape, (WORLDS, 3))
        )
    else:
        wanted = rng.normal(sizes.log_median + sizes.power * np.log(shape), sizes.precision**-0.5)
    realised = wanted - posterior.state(position).log_sizes
    position[:, 0] = np.logaddexp.reduce(realised, 1) - np.log(posterior.terms)
    position[:, 1 : posterior.terms] = realised @ helmert(posterior.terms).T
    np.testing.assert_allclose(posterior.state(position).log_sizes, wanted, atol=1e-9)
    return position


def expected_counts(posterior, kernel, position):
    state = posterior.state(position)
    values = state.sources
    if kernel == "roaming":
        values = roaming_masses(values, position[:, -72:].astype(float))
    if kernel in ("gaussian", "roaming"):
        latent = gaussian_means(values, state.kernel)
    else:
        latent = values @ WEIGHTS.T if kernel == "matrix" else adjacent_means(values, state.kernel)
    people = PEOPLE / PEOPLE.sum()
    if posterior.terms == 1:
        return state.coefficients * latent * people
    spatial, baseline, slope = state.coefficients.T[..., None]
    multiplier = np.exp(state.log_ratios * (BOYS - people @ BOYS))
    means = (spatial * latent + baseline + slope * FUMES) * multiplier * people
    return means.reshape(WORLDS, -1, 2).sum(2)


def features(posterior, position):
    state = posterior.state(position)
    values = np.log(state.sources)
    parts = [state.log_sizes, state.log_shape, state.kernel, state.log_ratios, position[:, -1]]
    return np.column_stack([*parts, values[:, 1], values.max(1), state.field[:, 9]])


def smallest_p_value(model, kernel, distort=lambda counts: counts):
    rng, posterior = np.random.default_rng(5), build(model, kernel)
    start = draw_prior(posterior, rng)
    chains = Chains(posterior, start, 0.3 * np.eye(posterior.globals), rng, max_steps=6)
    chains.step = 0.15
    for _ in range(ROUNDS):
        counts = rng.poisson(expected_counts(posterior, kernel, chains.position))
        posterior.design = replace(posterior.design, counts=distort(counts))
        assert chains.advance() > 0.5
    found, fresh = (features(posterior, p) for p in (chains.position, draw_prior(posterior, rng)))
    return stats.ks_2samp(found, fresh, method="asymp").pvalue.min()


MODELS = [
    *(("field", kernel) for kernel in ("gaussian", "roaming", "adjacency")),
    *(("risk", kernel) for kernel in ("gaussian", "matrix")),
]


@pytest.mark.parametrize(("model", "kernel"), MODELS)
def test_the_joint_distribution_is_kept(model, kernel):
    assert smallest_p_value(model, kernel) > 1e-3


def test_the_joint_test_catches_counts_that_miss_one_point():
    def miss_one(counts):
        return counts - (counts.cumsum(1) == counts) * (counts > 0)

    assert smallest_p_value("risk", "matrix", miss_one) < 1e-6


def test_the_joint_test_catches_a_wrong_prior(monkeypatch):
    right = Posterior.log_density
    monkeypatch.setattr(Posterior, "log_density", lambda self, x: right(self, x) + x[:, 1])
    assert smallest_p_value("field", "adjacency") < 1e-6


@pytest.mark.parametrize(("model", "kernel"), [*MODELS, ("risk", "roaming"), ("field", "matrix")])
def test_the_gradient_is_that_of_the_density(model, kernel):
    rng, posterior = np.random.default_rng(1), build(model, kernel)
    position = posterior.start(posterior.scattered(3, rng), rng)
    numeric = [
        (posterior.log_density(position + step) - posterior.log_density(position - step)) / 2e-6
        for step in 1e-6 * np.eye(position.shape[1])
    ]
    np.testing.assert_allclose(posterior.gradient(position), np.transpose(numeric), atol=1e-5)


@pytest.mark.parametrize(("model", "kernel"), [("risk", "roaming"), ("field", "adjacency")])
def test_a_flooded_trajectory_keeps_its_energy_and_retraces_itself(model, kernel):
    rng, posterior = np.random.default_rng(3), build(model, kernel)
    start = posterior.start(posterior.scattered(3, rng), rng).astype(np.float32)
    scores = start[:, None, posterior.kernel_scores]
    posterior.raise_flood(rng.normal(scores, 0.2, (3, 20, scores.shape[2])))
    position, momentum = start.copy(), rng.standard_normal(start.shape, np.float32)
    root = np.tril(rng.uniform(0.3, 1, (posterior.globals,) * 2))
    route = rng.uniform(0.001, 0.003, start.shape), root, 200

    def energy():
        return (momentum**2).sum(1) / 2 - posterior.log_density(position)

    before = energy()
    posterior.leapfrog(position, momentum, *route)
    np.testing.assert_allclose(energy(), before, atol=0.01)
    assert np.abs(position - start).mean() > 0.1
    posterior.leapfrog(position, -momentum, *route)
    np.testing.assert_allclose(position, start, atol=1e-3)


@pytest.mark.parametrize(("model", "kernel"), [*MODELS, ("risk", "roaming")])
@pytest.mark.parametrize("wild", [np.nan, 1e30, -1e30])
def test_a_diverging_chain_leaves_nothing_behind(model, kernel, wild):
    rng, posterior = np.random.default_rng(1), build(model, kernel)
    position = posterior.start(posterior.scattered(1, rng), rng)
    spoilt = np.where(np.eye(position.size), wild, position)
    gradients = posterior.gradient(np.vstack([position, spoilt, position]))
    np.testing.assert_array_equal(gradients[0], gradients[-1])


def kernel_moments_after_a_flood(monkeypatch):
    """Of the standardised kernel parameters, which these data leave as their prior has them."""
    monkeypatch.setattr(inference, "LOST_RHAT", 0)
    monkeypatch.setattr(inference, "converged", lambda *_: False)
    rng, study = np.random.default_rng(4), Study([Points([[0, 0]])], [Grid([[1.0]], (0, 1e-3) * 2)])
    smoother = RoamingGaussian(Lattice(study.bounds, 1.0, (4, 4)), 1)
    prior = FieldPrior(width=1, width_spread=0.01, stretch_spread=0.01, contrast=0.1)
    posterior = posterior_of(study, smoother, prior)
    start = posterior.start(posterior.scattered(8, rng), rng)
    chains = Chains(posterior, start, posterior.first_root(), rng, max_steps=8)
    draws = inference._run(chains, FieldSampler(warmup=40, draws=200, extensions=1))
    assert posterior.flood.heights.size
    return draws.flat("kernel_scores").mean(), draws.flat("kernel_scores").var()


def test_flooded_chains_are_weighted_back_to_the_posterior(monkeypatch):
    assert kernel_moments_after_a_flood(monkeypatch) == pytest.approx((0, 1), abs=0.12)


def test_the_flood_test_catches_draws_that_are_not_weighted(monkeypatch):
    monkeypatch.setattr(Flood, "resampled", lambda *_: np.tile(np.arange(200), (8, 1)))
    assert kernel_moments_after_a_flood(monkeypatch)[1] > 1.5


@pytest.mark.parametrize("shape", [(5,), (48,), (250,), (3, 20), (45, 32)])
def test_every_size_of_lattice_is_smoothed_alike(shape):
    rng, axes = np.random.default_rng(6), len(shape)
    study = Study([Points(np.ones((1, axes)))], [Grid(np.ones((1,) * axes), (0, 1) * axes)])
    prior = FieldPrior(width=0.3, width_spread=0, stretch_spread=0)
    posterior = posterior_of(study, Gaussian(Lattice(study.bounds, 1.0, shape)), prior)
    state = posterior.state(rng.normal(size=(2, len(posterior.scales))))
    expected = state.sources.reshape(2, *shape)
    weights = np.exp(-((np.arange(-2, 3) / 0.3) ** 2) / 2)
    for axis in range(axes):
        expected = convolve1d(expected, weights / weights.sum(), axis + 1, mode="wrap")
    expected = expected.reshape(2, -1) + FLOOR * state.sources.mean(1, keepdims=True)
    np.testing.assert_allclose(state.field, expected, atol=1e-8 * expected.max())


class IndependentNormals:
    deviations, globals, scales, stiffness = np.array([0.1, 1, 0.02]), 2, np.ones(3), 100

    def log_density(self, position):
        return -((position / self.deviations) ** 2).sum(1) / 2

    def gradient(self, position):
        return -position / self.deviations**2

    def leapfrog(self, position, momentum, strides, root, steps):
        root = block_diag(root, 1)
        for _ in range(steps):
            momentum += strides * (self.gradient(position) @ root) / 2
            position += (strides * momentum) @ root.T
            momentum += strides * (self.gradient(position) @ root) / 2


def test_global_coordinates_keep_pace_with_a_step_that_stiff_sources_shorten():
    target, deviations = IndependentNormals(), IndependentNormals.deviations
    chains = Chains(target, np.zeros((8, 3)), np.diag(deviations[:2]), np.random.default_rng(0), 16)
    chains.warm_up(100)
    assert chains.step < 0.05
    assert (chains.step * np.diag(chains.root) > 0.1 * deviations[:2]).all()


def lone_source(shape):
    """Whose value neither the data nor the prior on the total depend on."""
    grid = Grid([[1.0]])
    study, smoother = Study([grid], [grid], regions=grid), Matrix(Regions(grid), [[1]])
    usual = posterior_of(study, smoother, FieldPrior(shape=shape))
    return Posterior(usual.design, smoother, replace(usual.priors, sizes=Sizes()))


@pytest.mark.parametrize("shape", [0.02, 1, 300])
def test_the_coordinates_give_a_gamma_of_mean_one(shape):
    body, gate = np.linspace(-9, 7, 150), np.linspace(-25, 25, 400)
    position = np.zeros((400, 150, 4))
    position[..., 2], position[..., 3] = np.meshgrid(body, gate)
    posterior, position = lone_source(shape), position.reshape(-1, 4)
    values = posterior.state(position).sources.reshape(400, -1)
    # One case where one is expected has the log-likelihood -1.
    density = np.exp(posterior.log_density(position) + 1).reshape(400, -1)
    moments = [
        integrate.trapezoid(integrate.trapezoid(density * values**k, body), gate) for k in range(3)
    ]
    np.testing.assert_allclose(moments, [1, 1, 1 + 1 / shape], rtol=1e-4)


def test_a_body_keeps_its_prior_at_a_shape_that_only_a_diverging_trajectory_reaches():
    centre, off = lone_source(1e35).log_density(np.array([[0, 0, 0, 0], [0, 0, 2, 0]]))
    assert centre - off == pytest.approx(2)


@pytest.mark.parametrize("shape", [0.1, 1, 10])
def test_a_thousand_sources_tell_the_shape_less_than_its_prior_does(shape):
    rng = np.random.default_rng(7)
    log_gammas = np.log(rng.gamma(shape, size=(4000, 1)))
    position = np.hstack([np.zeros((4000, 2)), *sources.coordinates(log_gammas, shape, rng)])
    assert 1000 * lone_source(shape).gradient(position)[:, 1].var() < 1


def test_the_contrast_is_the_fields_relative_deviation():
    rng = np.random.default_rng(2)
    study = Study([Points([[1, 1]])], [Grid([[1.0]], (0, 10, 0, 10))])
    prior = FieldPrior(
        width=1.2, width_spread=0.2, stretch_spread=0, contrast=0.4, contrast_spread=0
    )
    posterior = posterior_of(study, Gaussian(Lattice.over(study.bounds, 0.7, 5)), prior)
    field = posterior.state(draw_prior(posterior, rng)).field
    assert (field.mean(), field.std()) == pytest.approx((1, 0.4), rel=0.02)
