"""LARK's chains sample the posterior that they should, on every engine."""

import ctypes
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from scipy import integrate, stats
from support.builds import build, emulated_engine, mutated
from support.lark_worlds import World, blind_moves, joint_test, prior_test

from gpumix.engines import Schedule, start_engine
from gpumix.engines.cpu import CpuEngine
from gpumix.engines.cuda import kernel_source
from gpumix.lark.curve import chains as launching
from gpumix.lark.curve.chains import KERNELS, advance
from gpumix.lark.curve.model import EDGES
from gpumix.lark.curve.records import COUNTED_MOVES, HEIGHT, MOVES, TIME, WIDTH
from gpumix.lark.curve.reference import log_kernel
from gpumix.lark.curve.settings import NOISES
from gpumix.lark.curve.thinning import ladder

MIXING = ((0.8, 0.3, 0), (0.1, 0.6, 1))
# Every pair of measure and noise that is allowed, with the kernels shared out among them.
WORLDS = [
    World("symmetric-gamma", "gaussian", "gaussian", trend=True),
    World("cauchy", "gaussian", "box"),
    World("gamma", "gaussian", "cut-gaussian"),
    World("stable", "gaussian", "laplace", response=((1, 0), (0, 1))),
    World("gamma", "poisson", "exponential", trend=True),
    World("stable", "poisson", "gig"),
    World("gamma", "negative-binomial", "laplace"),
    World("stable", "negative-binomial", "norris", response=MIXING),
    World("gamma", "gamma", "norris"),
    World("stable", "gamma", "gaussian"),
]
PROBED = [replace(WORLDS[index], probes=1) for index in (0, 3, 4, 6, 9)]  # every kind of noise
REWIRED = World("cauchy", "gaussian", "box", trend=True, response=((1,), (0.5,)), rewires=2)
LIMIT = 4  # standard errors

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="the warp emulator needs Linux")


def worst(scores):
    return np.abs(list(scores.values())).max()


@pytest.mark.parametrize("world", WORLDS + PROBED[:1], ids=str)
def test_with_no_data_the_prior_comes_back(engine, world):
    scores = prior_test(engine, world, 1500, 20)
    assert worst(scores) < LIMIT, scores


@pytest.mark.parametrize("world", [*WORLDS, *PROBED, REWIRED], ids=str)
def test_the_joint_distribution_is_kept(engine, world):
    scores, ledgers = joint_test(engine, world, 800, 10)
    assert worst(scores) < LIMIT, scores
    accepted = dict(zip(MOVES, ledgers["accepted"].mean((0, 1, 2)), strict=True))
    moves = [*COUNTED_MOVES, *["probe", "withdraw"] * world.probes]
    moves += ["flight"] * (world.kernel not in EDGES) + ["rewire"] * world.rewires
    assert min(accepted[move] for move in moves) > 1, accepted


def rewiring_score(engine):
    """Of the changes in how many boxes there are, how tall, and which edges share a gap."""

    def describe(pulses):
        edges = np.c_[*(pulses[..., TIME] + side * pulses[..., WIDTH] for side in (-1, 1))]
        gaps = np.where(abs(edges) < 0.5, np.searchsorted(REWIRED.axis.times, edges), np.nan)
        shared = (gaps[:, None] == gaps[..., None]).sum(2) > 1
        found = np.isfinite(edges), np.isfinite(gaps), shared, abs(pulses[..., HEIGHT])
        return np.array([np.nansum(each, 1) for each in found])

    old, new = map(describe, blind_moves(engine, replace(REWIRED, rewires=100), 10_000, 1))
    return abs(stats.ttest_rel(new, old, 1).statistic).max()


def exponential_edge_score(engine):
    """Reversed, a slide has the same length and the opposite growth, so the two are unrelated."""
    world = World(kernel="exponential")
    world.record["slide_share"], world.record["group_limit"] = 1, 1
    old, new = blind_moves(engine, world, 50_000, 2)
    slid = abs(new - old)[..., TIME] > 0
    old, new = old[slid], new[slid]
    length = np.log((new - old)[:, TIME] ** 2 / (old * new)[:, WIDTH])
    growth = np.log(new[:, WIDTH] / old[:, WIDTH])
    return abs(stats.ttest_1samp(growth * (length - length.mean()), 0).statistic)


def test_rewiring_boxes_keeps_the_prior(engine):
    assert rewiring_score(engine) < LIMIT


def test_the_slide_of_an_exponentials_edge_is_reversible(engine):
    assert exponential_edge_score(engine) < LIMIT


SMOOTH = [world for world in WORLDS if world.kernel not in EDGES]


@pytest.mark.parametrize("world", SMOOTH, ids=str)
def test_flights_follow_the_slopes(engine, world):
    """A wrong slope would bias nothing, but with data this good few flights would land."""
    world, rng = replace(world, weight=30, points=64), np.random.default_rng(0)
    world.record["flight_steps"] = 50
    chains = world.draw_chains(rng, 200)
    chains.ledgers["moves"] = 0
    values = world.observe(rng, world.means(chains), world.precisions(chains))
    ledgers = world.run(engine, world.problems(rng, values), chains, 2)[0].ledgers
    assert ledgers["accepted"][..., MOVES.index("flight")].mean() / 2 > 0.85


@pytest.mark.parametrize("world", [SMOOTH[0], SMOOTH[2], SMOOTH[4]], ids=str)
def test_flights_alone_keep_the_joint_distribution(engine, world):
    scores, _ = joint_test(engine, world, 800, 40, moves=0)
    assert worst(scores) < LIMIT, scores


FAULTS = {
    "birth": ("-log_f(chain.state.count + 1)", "0"),
    "split": ("log_f(fabsf(parent[HEIGHT]))", "0"),
    "slide": (
        "near.log_density(change.after, change.before, stride)",
        "near.log_density(change.after, change.after, stride)",
    ),
    "probe": ("log_f(odds)", "0"),
    "flight": ("blur * luck.normal()", "blur * (luck.normal() + 1)"),
    "hinge": ("log_f(choices) + to.log_size() - from.log_size()", "0"),
    "cut": ("log_f(jacobian * back / there)", "log_f(back / there)"),
    "stretch": ("log_normal_density(step.deviate, stretch)", "log_normal_density(step.deviate, 1)"),
    "swap": ("log_likelihood_ratio(cold, c, falling, rising)", "0"),
}


def faulty_engine(fault):
    """One build holds every fault, and a variable switches between them."""
    source = kernel_source(KERNELS.entry)
    for number, (right, wrong) in enumerate(FAULTS.values()):
        assert source.count(right) == 1
        source = source.replace(right, f"(fault == {number} ? {wrong} : {right})")
    library = build(f"int fault;\n{source}", "-std=c++17")
    ctypes.c_int.in_dll(library, "fault").value = list(FAULTS).index(fault)
    return CpuEngine(library=library)


@pytest.mark.parametrize("fault", ["birth", "split", "slide", "probe"])
def test_a_wrong_ratio_trips_both_tests(fault):
    world = World(probes=int(fault == "probe"))
    with faulty_engine(fault) as broken:
        assert worst(prior_test(broken, world, 1500, 20)) > LIMIT
        assert worst(joint_test(broken, world, 800, 10)[0]) > LIMIT


def test_a_wrong_flight_is_caught():
    with faulty_engine("flight") as broken:
        assert worst(joint_test(broken, World(), 800, 40, moves=0)[0]) > LIMIT


@pytest.mark.parametrize(
    ("fault", "score"),
    [("hinge", rewiring_score), ("cut", rewiring_score), ("stretch", exponential_edge_score)],
)
def test_a_wrong_move_of_an_edge_is_caught(fault, score):
    with faulty_engine(fault) as broken:
        assert score(broken) > LIMIT


def settled(engine, world, chains, rungs=1):
    """One series with three pulses, and chains that have forgotten their start."""
    rng = np.random.default_rng(11)
    truth = world.draw_chains(rng, 40)
    truth = truth[np.flatnonzero(truth.states["count"] == 3)[:1]]
    problems = world.problems(
        rng, world.observe(rng, world.means(truth), world.precisions(truth)), rungs
    )
    problems.models["key"] += chains + rungs
    return problems, world.run(engine, problems, world.draw_chains(rng, 1, chains, rungs), 50)[0]


def chain_means(engine, world, problems, chains, draws):
    ended, kept = advance(engine, problems, world.axis, chains, Schedule(1000, 0, draws))
    found = world.statistics(kept.states[0], kept.backgrounds[0], kept.pulses[0])
    return {name: own.mean(1) for name, own in found.items() if name != "empty"}, ended.ledgers[0]


def differences(first, second):
    return {n: stats.ttest_ind(first[n], second[n], equal_var=False).statistic for n in first}


@pytest.mark.parametrize("world", [WORLDS[0], WORLDS[7]], ids=str)
def test_the_engine_agrees_with_the_reference(engine, world):
    problems, chains = settled(engine, world, 30)
    found, _ = chain_means(engine, world, problems, chains, 100)
    chains.ledgers["moves"] = 20
    with start_engine("reference") as reference:
        expected, ledgers = chain_means(reference, world, problems, chains, 16)
    assert (ledgers["tried"] > chains.ledgers["tried"]).any()
    scores = differences(found, expected)
    assert worst(scores) < LIMIT, scores


def thinned_against_plain(engine, world):
    plain, _ = chain_means(engine, world, *settled(engine, world, 30), 100)
    thinned, ledgers = chain_means(engine, world, *settled(engine, world, 30, rungs=3), 100)
    assert ledgers["accepted"][:, :2, MOVES.index("swap")].mean(0).min() > 5
    return differences(thinned, plain)


@pytest.mark.parametrize("noise", NOISES)
def test_thinned_and_plain_chains_agree(engine, noise):
    scores = thinned_against_plain(engine, World("stable", noise))
    assert worst(scores) < LIMIT, scores


def test_a_wrong_swap_is_caught():
    with faulty_engine("swap") as broken:
        assert worst(thinned_against_plain(broken, World("stable"))) > LIMIT


@pytest.mark.parametrize("noise", NOISES)
def test_a_thinned_rung_is_the_same_source_seen_fainter(noise):
    rng, world = np.random.default_rng(0), World("stable", noise, points=40_000)
    means, precision = np.full((1, world.points), 2.0), np.exp(1)
    values = world.observe(rng, means, precision)
    thinned, weights = ladder(values, world.weights, world.record, np.array([1, 0.5, 0.25]))
    faint = World("stable", noise, points=40_000, weight=world.weight / 4)
    np.testing.assert_allclose(weights[2], faint.weights)
    alike = world.weights == world.weight
    direct = faint.observe(rng, means, precision)[alike]
    assert stats.ks_2samp(thinned[2][alike].round(9), direct.round(9)).pvalue > 1e-3


@pytest.mark.parametrize("skew", [-3, 0, 3])
def test_a_norris_pulse_peaks_at_zero_and_is_one_wide_at_one_over_e(skew):
    z, step = np.linspace(-2, 14, 160_001, retstep=True)
    log = log_kernel("norris", z, np.array([1, 0, 1, skew, 0]))
    assert (z[log.argmax()], log.max()) == pytest.approx((0, 0), abs=1e-6)
    assert (log > -1).sum() * step == pytest.approx(1, abs=1e-3)
    assert 0.886 < integrate.trapezoid(np.exp(log), z) < 1


def short_run(engine, world=WORLDS[7], series=15):
    """The last warp is not full."""
    rng = np.random.default_rng(3)
    world = replace(world, points=64, weight=0.3, probes=1)
    before = world.draw_chains(rng, series, rungs=2)
    values = world.observe(rng, world.means(before), world.precisions(before))
    before.ledgers["moves"] = 20
    return advance(engine, world.problems(rng, values, 2), world.axis, before, Schedule(0, 0, 3))


@pytest.mark.sanitize
def test_where_a_run_is_cut_changes_nothing(engine, monkeypatch):
    _, whole = short_run(engine)
    monkeypatch.setattr(launching, "MOVES_PER_LAUNCH", 1)
    np.testing.assert_array_equal(short_run(engine)[1].pulses, whole.pulses)


@needs_linux
@pytest.mark.parametrize(
    ("world", "unused"),
    [(WORLDS[7], {"rewire"}), (REWIRED, {"flight", "narrowing"})],
    ids=["norris", "box"],
)
def test_a_team_does_what_one_lane_does(cpu, world, unused):
    (ended, found), (alone, expected) = (short_run(own, world) for own in (emulated_engine(), cpu))
    # Sums round differently, which now and then flips a decision and parts the chains.
    same = (ended.ledgers["accepted"] == alone.ledgers["accepted"]).all((1, 2, 3))
    assert same.mean() > 0.7
    accepted = ended.ledgers["accepted"][same].sum((0, 1, 2))
    assert {move for move, times in zip(MOVES, accepted, strict=True) if not times} == unused
    np.testing.assert_allclose(found.pulses[same], expected.pulses[same], 0.02, 0.02)
    np.testing.assert_allclose(found.log_likelihood[same], expected.log_likelihood[same], 0.01)

    _, backwards = short_run(emulated_engine(reverse=True), world)
    np.testing.assert_array_equal(backwards.pulses, found.pulses)


@needs_linux
def test_a_missing_sync_is_caught():
    source = mutated("= pivot;\n      team_sync();", "= pivot;", KERNELS.entry)
    engines = [emulated_engine(reverse=reverse) for reverse in (False, True)]
    with (
        mock.patch("gpumix.engines.cuda.kernel_source", return_value=source),
        pytest.raises(AssertionError),  # a deadlock or a different answer
    ):
        np.testing.assert_array_equal(*(short_run(own)[1].pulses for own in engines))
