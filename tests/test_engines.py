"""Each engine through the API, in the sizes and jobs that a GPU launches differently."""

import numpy as np
import pytest
from scipy import stats

import gpumix


def two_gammas(size):
    rng = np.random.default_rng(8)
    return np.where(rng.random(size) < 0.3, rng.gamma(4, 0.5 / 4, size), rng.gamma(30, 0.04, size))


def true_density(x):
    return 0.3 * stats.gamma.pdf(x, 4, scale=0.5 / 4) + 0.7 * stats.gamma.pdf(x, 30, scale=0.04)


@pytest.mark.parametrize(
    ("samples", "components"), [(3000, 2), (3000, 33), (3000, 100), (1_000_000, 30)]
)
def test_the_density_is_found_at_any_size(engine, samples, components):
    prior = gpumix.Prior(components=components)
    fit = gpumix.fit(two_gammas(samples), prior=prior, engine=engine.name)
    x = np.array([0.4, 1.0, 1.2, 1.4])
    np.testing.assert_allclose(fit.pdf(x), true_density(x), 8 / samples**0.5)


@pytest.mark.sanitize
def test_a_narrow_peak_is_found_on_the_fine_table(engine):
    rng = np.random.default_rng(9)
    x = np.r_[rng.gamma(300, 1 / 300, 500), 10 ** rng.uniform(-3, -0.3, 500)]
    sampler = gpumix.Sampler(draws=100, extensions=0)
    fit = gpumix.fit(x, sampler=sampler, engine=engine.name)
    peak = stats.gamma.pdf(1, 300, scale=1 / 300) / 2  # the usual table would halve it
    np.testing.assert_allclose(fit.pdf([1.0]), peak, 0.15)


def test_a_comparison_prefers_the_mixture_for_two_gammas(engine):
    result = gpumix.compare(two_gammas(1200), models=["mixture", "gamma"], engine=engine.name)
    mixture = result["log_likelihood"].sel(model="mixture").sum()
    assert abs(mixture - np.log(true_density(two_gammas(1200))).sum()) < 20
    assert mixture > result["log_likelihood"].sel(model="gamma").sum() + 100


def test_a_sweep_gives_what_single_fits_give(engine):
    x = np.c_[two_gammas(400), two_gammas(400) ** 2]
    swept = gpumix.sweep(x, {"concentration": [0.3, 3]}, engine=engine.name)
    alone = gpumix.fit(x, prior=gpumix.Prior(concentration=3), engine=engine.name)
    np.testing.assert_array_equal(swept["si"].sel(concentration=3), alone.maps["si"])
