import numpy as np
import pytest
from arviz_stats.base import array_stats

from gpumix.sampling.diagnostics import converged, diagnose, rhat_and_ess
from gpumix.simulation import autoregression


def chains(correlation, shape=(8, 4, 501)):
    noise = np.random.default_rng(0).normal(size=shape)
    return np.exp(autoregression(noise.T, correlation).T)


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.6, 0.9])
@pytest.mark.parametrize("tied", [False, True])
def test_diagnostics_match_arviz(engine, correlation, tied):
    draws = np.floor(chains(correlation)) if tied else chains(correlation)
    rhat, ess = diagnose(engine, engine.to_device(draws))
    np.testing.assert_allclose(rhat, array_stats.rhat(draws), 1e-9)
    np.testing.assert_allclose(ess, array_stats.ess(draws), 1e-9)


@pytest.mark.parametrize("shape", [(3, 2, 4), (3, 256, 5), (2, 3, 33), (2, 2, 5000), (1100, 2, 16)])
def test_any_shape_of_chains_is_ranked_as_arviz_does(engine, shape):
    draws = chains(0.5, shape)
    rhat, _ = diagnose(engine, engine.to_device(draws))
    np.testing.assert_allclose(rhat, array_stats.rhat(draws), 1e-9)


def test_thinning_the_lags_of_long_stuck_chains_hardly_changes_their_ess():
    draws = chains(0.9999, (1, 2, 60_000))
    np.testing.assert_allclose(rhat_and_ess(draws)[1], array_stats.ess(draws), 1e-3)


def test_chains_that_differ_in_place_or_spread_have_not_converged():
    draws = np.log(chains(0))
    draws[0, 0] += 1
    draws[1, 0] *= 4
    assert converged(*rhat_and_ess(draws)).tolist() == [False] * 2 + [True] * 6


def test_a_nan_draw_is_unconverged_and_a_constant_says_nothing():
    draws = chains(0)[:2]
    draws[0, 0, 0], draws[1] = np.nan, 3
    np.testing.assert_array_equal(rhat_and_ess(draws), [[np.inf, np.nan], [0, np.nan]])
