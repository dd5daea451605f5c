"""The samplers target the right posterior, and these tests would notice if they did not."""

import numpy as np
import pytest
from scipy import stats
from support.builds import broken_engine
from support.worlds import World, joint_test

import gpumix
from gpumix.engines import Schedule, start_engine
from gpumix.sampling import reference

LIMIT = 4  # on z scores
PLAIN = {"pair_moves": 0, "swap_passes": 0}
WORLDS = {
    "default": World(),
    "many samples": World(samples=120),
    "censored": World(low=0.4, high=1.4),
    "narrow": World(
        shape_rate=5e-4,
        max_shape=6000,
        min_deviation=0.008,
        mean_shape=(400, 1),
        mean_scale=(400, 1),
    ),
    "light tail": World(components=12, concentration=0.7, samples=120),
    "paper's prior": World(shape_tail=0, wide_share=0),
    "paper": World(shape_proposal=10, shape_tail=0, wide_share=0, **PLAIN),
    "own concentrations": World(concentration_prior=(3, 2), **PLAIN),
}


def worst(scores):
    return np.abs(list(scores.values())).max()


@pytest.mark.parametrize(("components", "concentration"), [(4, 1), (8, 3), (30, 1)])
def test_with_no_data_the_prior_is_recovered(engine, components, concentration):
    world = World(samples=0, components=components, concentration=concentration, pair_moves=96)
    rng = np.random.default_rng(1)
    start = np.repeat(world.draw_states(rng, 1), 4000, 0)
    x = world.observe(rng, start)
    run = engine.advance(world.problems(rng, x), start[:, None], Schedule(0, 4, 1))
    found = world.statistics(run.states[:, 0], x)
    for name, truth in world.statistics(world.draw_states(rng, 4000), x).items():
        error = np.sqrt((truth.var() + found[name].var()) / 4000)
        assert abs(found[name].mean() - truth.mean()) < LIMIT * error, name
    assert run.accepted.mean((0, 1)).min() > 5


@pytest.mark.parametrize("name", WORLDS)
def test_kernels_keep_the_joint_distribution(engine, name):
    scores, run = joint_test(engine, WORLDS[name], 10_000, 12)
    assert worst(scores) < LIMIT, scores
    assert (run.accepted.mean((0, 1)) > 10).all() == bool(WORLDS[name].pair_moves)


@pytest.mark.parametrize("name", ["default", "censored", "paper", "own concentrations"])
def test_reference_keeps_the_joint_distribution(name):
    with start_engine("reference") as engine:
        scores, _ = joint_test(engine, WORLDS[name], 2000, 8)
    assert worst(scores) < LIMIT, scores


MISTAKES = {
    "Eq. 15 as printed": (
        "default",
        "double shape = components.shape[k], old",
        "double shape = 1, old",
    ),
    "Eq. 17 as printed": ("paper", "log_ratio + log_hastings", "log_ratio - log_hastings"),
    "no Jacobian": (
        "default",
        "allowed ? ratio : 0",
        "allowed",
    ),
    "no stick prior": ("default", "between(l) ? change : 0", "0.0f"),
    "stale proposals": ("default", "if (moved & (bit(j) | bit(k))) break;", ""),
    "free swaps": ("default", "at_least(swapped, onward[k + 1])", "onward[k + 1]"),
    "ceiling ignored": ("censored", "censored(tallies.above[k], NODE_ABOVE)", "0"),
    "rates ignore their shapes": ("default", "return tail + seen(k);", "return tail;"),
    "no logit Jacobian": ("default", "- rough_log_f(own) -", "-"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_in_the_kernels_is_caught(mistake):
    world, old, new = MISTAKES[mistake]
    with broken_engine(old, new) as engine:
        scores, _ = joint_test(engine, WORLDS[world], 3000, 12)
    assert worst(scores) > LIMIT


def test_eq_15_as_printed_is_caught_in_the_reference(monkeypatch):
    right = reference.draw_means
    monkeypatch.setattr(
        reference, "draw_means", lambda rng, shape, *rest: right(rng, shape**0, *rest)
    )
    with start_engine("reference") as engine:
        scores, _ = joint_test(engine, WORLDS["default"], 500, 8)
    assert worst(scores) > LIMIT


def summaries(fit):
    """The posterior mean of a few smooth functions of the mixture, and its standard error."""
    weight, shape, mean = (fit.draws[name].values for name in ("weight", "shape", "mean"))
    mean = mean / 100
    transforms = [(weight * (1 + s * mean / shape) ** -shape).sum(-1) for s in (0.3, 1, 3, 10)]
    # Plain Gibbs has a faint slow mode, which an ESS misses and the scatter of chains does not.
    by_chain = np.stack([*transforms, (weight**2).sum(-1)]).mean(2)
    return by_chain.mean(1), stats.sem(by_chain, 1)


def comparison_case(name):
    rng = np.random.default_rng(5)
    x = 100 * np.r_[rng.gamma(4, 0.5 / 4, 100), rng.gamma(30, 1.25 / 30, 200)]
    prior = gpumix.Prior(components=6)
    if name == "censored counts":
        return np.clip(np.round(x / 5 - 4), 0, 28) * 5, {"saturation": 140, "prior": prior}
    return x, {"prior": prior}


@pytest.mark.parametrize("case", ["continuous", "censored counts"])
def test_engine_agrees_with_the_reference(engine, case):
    x, options = comparison_case(case)
    # Plain Gibbs takes 2,000 sweeps to shed the components that it starts with.
    options["sampler"] = gpumix.Sampler(warmup=2000, draws=2500, chains=14, extensions=0)
    expected, expected_error = summaries(gpumix.fit(x, engine="reference", **options))
    found, found_error = summaries(gpumix.fit(x, engine=engine.name, **options))
    assert (np.abs(found - expected) < LIMIT * np.hypot(found_error, expected_error)).all()
    assert (expected_error[:4] < 0.005 * expected[:4]).all()


@pytest.mark.parametrize("name", ["censored", "narrow"])
def test_recorded_likelihoods_are_those_of_the_draws(engine, name):
    rng, world = np.random.default_rng(3), WORLDS[name]
    start = world.draw_states(rng, 500)
    x = world.observe(rng, start)
    run = engine.advance(world.problems(rng, x), start[:, None], Schedule(0, 2, 1))
    expected = world.statistics(engine.to_host(run.draws)[:, 0, 0].astype(float), x)
    np.testing.assert_allclose(run.log_likelihood.ravel(), expected["log likelihood"], atol=1e-3)


@pytest.mark.sanitize
def test_where_a_run_is_cut_does_not_change_it(engine):
    rng, world = np.random.default_rng(2), WORLDS["censored"]
    start = world.draw_states(rng, 5)
    problems = world.problems(rng, world.observe(rng, start))
    whole = engine.advance(problems, start[:, None], Schedule(0, 0, 250))
    first = engine.advance(problems, start[:, None], Schedule(0, 30, 7))
    second = engine.advance(problems, first.states, Schedule(37, 3, 70, thin=3))
    np.testing.assert_array_equal(second.states, whole.states)
    expected = engine.to_host(whole.draws)[:, :, 42::3]
    np.testing.assert_array_equal(engine.to_host(second.draws), expected)
