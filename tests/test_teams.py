"""The GPU build, and the CUDA engine that launches it, on an emulated warp."""

import sys

import numpy as np
import pytest
from support.builds import emulated_cupy, emulated_engine, mutated
from support.worlds import World, joint_test

import gpumix
from gpumix.engines import Schedule
from gpumix.sampling.diagnostics import diagnose, rhat_and_ess

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the warp emulator needs Linux")

WORLD = World(samples=100, components=30, low=0.3, high=1.6)


def short_run(engine):
    rng = np.random.default_rng(3)
    start = WORLD.draw_states(rng, 21)  # the last crew is not full
    problems = WORLD.problems(rng, WORLD.observe(rng, start))
    problems.table.counts[::2] *= 90  # these need the rejection sampler for binomials
    problems.models["samples"] = problems.table.counts.sum(1)
    return engine.advance(problems, start[:, None], Schedule(0, 1, 2))


def test_a_team_does_what_one_lane_does(cpu):
    team = emulated_engine()
    found, expected = short_run(team), short_run(cpu)
    # Sums round differently, which now and then flips a decision and parts the chains.
    same = np.isclose(team.to_host(found.draws), expected.draws, rtol=1e-3).all((1, 2, 3, 4))
    assert same.mean() > 0.8
    np.testing.assert_array_equal(found.accepted[same], expected.accepted[same])
    np.testing.assert_allclose(found.log_likelihood[same], expected.log_likelihood[same], 1e-4)

    reversed_lanes = short_run(emulated_engine(reverse=True))
    np.testing.assert_array_equal(reversed_lanes.states, found.states)


def test_a_missing_sync_is_caught():
    source = mutated("team_sync();\n    describe(BLOCK", "describe(BLOCK")
    forward = short_run(emulated_engine(source=source))
    with pytest.raises(AssertionError):  # a deadlock or a different answer
        np.testing.assert_array_equal(
            short_run(emulated_engine(source=source, reverse=True)).states, forward.states
        )


def test_teams_keep_the_joint_distribution():
    scores, run = joint_test(emulated_engine(), World(low=0.4, high=1.4), 1500, 6)
    assert np.abs(list(scores.values())).max() < 4
    assert run.accepted.mean((0, 1)).min() > 5


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(1, 4), (3, 7), (40, 5), (2, 500)])
def test_a_team_diagnoses_chains_as_one_lane_does(shape, reverse):
    draws = np.random.default_rng(5).normal(size=(7, *shape))
    draws[0], draws[1], draws[2] = draws[0].cumsum(1), draws[1].round(), 3
    draws[3, 0, 0], draws[4, 0, :3] = np.nan, -np.inf
    team = emulated_engine(reverse=reverse)
    team.batch_series = 3  # so that teams reuse their scratch
    np.testing.assert_allclose(diagnose(team, team.to_device(draws)), rhat_and_ess(draws), 1e-9)


def test_a_whole_fit_runs_through_the_cuda_engine():
    rng = np.random.default_rng(4)
    spread_out = np.r_[rng.gamma(3000, 1 / 3000, 250), 10 ** rng.uniform(-8, 0, 250)]  # 512 nodes
    x = np.c_[rng.gamma(5, size=500), spread_out, np.zeros(500)]
    sampler = gpumix.Sampler(warmup=10, draws=10, extensions=1, pair_moves=32)
    with emulated_cupy():
        found = gpumix.fit(x, sampler=sampler, keep=4)
    expected = gpumix.fit(x, sampler=sampler, engine="cpu")
    assert found.maps.attrs["engine"] == "cuda"
    np.testing.assert_allclose(found.maps["si"], expected.maps["si"], rtol=0.15)
    np.testing.assert_allclose(found.draws["weight"].sum("component")[:2], 1, rtol=1e-5)
