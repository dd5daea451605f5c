import numpy as np
import pytest
from scipy import special, stats

from gpumix.engines.base import Per, Sizes
from gpumix.sampling import reference
from gpumix.sampling.model import MODEL

DRAWS = 100_000
RARE = 1e-4  # p-values under this fail; the draws are seeded


def draw(engine, kernel, *args, shape=(DRAWS,), dtype=np.float64, per=Per.THREAD):
    out = engine.empty(shape, dtype)
    args = [engine.to_device(a) if isinstance(a, np.ndarray) else a for a in args]
    engine.launch(kernel, shape[0], *args, out, sizes=Sizes(), per=per)
    return engine.to_host(out)


def test_philox_gives_the_published_answers(engine):
    ones = 0xFFFFFFFF
    counters = np.array([[0] * 4, [ones] * 4, [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344]])
    keys = np.array([0, 2**64 - 1, 0x299F31D0_A4093822], np.uint64)
    words = draw(engine, "draw_words", counters.astype("u4"), keys, shape=(3, 4), dtype=np.uint32)
    assert words.tolist() == [
        [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8],
        [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ]


@pytest.mark.parametrize("shape", [1e-6, 0.01, 0.5, 1.0, 1.01, 2.0, 7.0, 40.0, 1e5, 1e11])
def test_gamma_draws(engine, shape):
    logs = draw(
        engine, "draw_log_gammas", 1, 25, shape, shape=(DRAWS // 5, 25), per=Per.TEAM
    ).ravel()
    tiny = np.exp(np.minimum(shape * logs - special.gammaln(shape + 1), 0))
    levels = np.where(logs < -50, tiny, special.gammainc(shape, np.exp(logs)))
    assert stats.kstest(levels, "uniform").pvalue > RARE


def chances(engine, shape, step, limits):
    size = len(limits), 2
    return draw(engine, "censored_chances", shape, step, limits, shape=size, dtype="f4")


@pytest.mark.parametrize("shape", [0.3, 1.0, 2.5, 8.0, 40.0, 900.0, 1e5])
def test_the_chains_chances_beyond_a_limit(engine, shape):
    truth = stats.gamma(shape, scale=1 / shape)
    levels = np.r_[np.geomspace(1e-8, 0.01, 40), np.linspace(0.01, 0.99, 99)]
    for side, limits in enumerate([truth.ppf(levels), truth.isf(levels)]):
        np.testing.assert_allclose(chances(engine, shape, 0.0, limits)[:, side], levels, 5e-6)


@pytest.mark.parametrize(("shape", "step"), [(8.0, 0.2), (50.0, 0.2), (200.0, 0.1), (2000.0, 0.03)])
def test_no_component_gains_by_standing_at_a_limit(engine, shape, step):
    levels = step * np.arange(1, 200)
    masses, limits = step * stats.gamma.pdf(levels, shape, scale=1 / shape), levels - step / 2
    inside = np.c_[masses[::-1].cumsum()[::-1], masses.cumsum() - masses]
    exact, adjusted = (chances(engine, shape, own, limits) for own in (0.0, step))
    assert (exact + inside).max() > 1.003
    assert 0.985 < (adjusted + inside).min() <= (adjusted + inside).max() < 1.001

    model, likely = np.zeros((), MODEL), exact.min(1) > 1e-6
    for limit, found in zip(limits[likely], adjusted[likely], strict=True):
        model["low"] = model["high"] = limit
        model["coarseness"], model["is_linear"] = (step / limit) ** 2 / 24, 1
        expected = reference.tails(np.array([shape]), np.ones(1), model)
        np.testing.assert_allclose(found, np.ravel(expected), 1e-4, 1e-12)


def test_binomial_draws(engine):
    # Both sides of the switch between inversion and rejection, at a mean of 32, are here.
    all_trials = [0, 1, 2, 5, 20, 63, 64, 65, 100, 320, 3199, 3636, 10**5, 10**6, 10**7, 5 * 10**7]
    chances = [0, 1e-20, 3e-7, 1e-4, 0.01, 0.1, 0.33, 0.5]
    trials, chance = (grid.ravel() for grid in np.meshgrid(np.int32(all_trials), chances))
    shape = 30_000, 128
    drawn = draw(
        engine, "draw_binomial_rows", 3, 128, trials, chance, shape=shape, dtype="i4", per=Per.TEAM
    )
    assert ((drawn >= 0) & (drawn <= trials)).all()
    truth = stats.binom(trials, chance)
    assert (np.abs(drawn.mean(0) - truth.mean()) <= 4.5 * truth.std() / shape[0] ** 0.5).all()
    assert (drawn.max(0) <= truth.isf(1e-11)).all()
    jitter = np.random.default_rng(0).random(shape)
    levels = truth.cdf(drawn) - jitter * truth.pmf(drawn)
    assert stats.kstest(levels, "uniform").pvalue.min() > RARE / 10
    assert np.abs(np.corrcoef(levels.T) - np.eye(128)).max() < 5 / shape[0] ** 0.5
