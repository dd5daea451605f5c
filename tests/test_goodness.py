"""The KS test's size and power, and the histogram error."""

import numpy as np
import pytest
from scipy import special, stats
from support.rival_cases import TRUTHS, p_values, prepare, simulate

from gpumix import rivals
from gpumix.rivals import goodness

ROWS = 500  # 2% and 8% lie three standard errors from 5%


def rejected(p_value):
    assert np.isfinite(p_value).all()
    return np.mean(p_value <= 0.05)


@pytest.mark.parametrize("name", TRUTHS)
def test_true_models_are_rejected_at_the_stated_rate(name):
    assert 0.02 <= rejected(p_values(name, simulate(name, ROWS, 1000))) <= 0.08


@pytest.mark.parametrize(
    ("density", "camera", "saturation"),
    [
        ("gamma", lambda x: np.rint(5 * x), None),
        ("k", lambda x: np.minimum(np.rint(10 * x), 30), 30),
        ("gamma", lambda x: np.rint(20 * x + 0.3) - 0.3, None),
        ("lognormal", lambda x: 10 ** np.round(np.log10(x), 1), None),
        ("lognormal", lambda x: np.minimum(x, 1.3), 1.3),
    ],
    ids=["coarse", "censored", "fractional dark", "decibels", "clipped"],
)
def test_rounding_and_censoring_keep_the_rate(density, camera, saturation):
    raw = camera(simulate(density, ROWS, 2000))
    assert 0.02 <= rejected(p_values(density, raw, saturation)) <= 0.08


def test_correlation_and_moment_fits_keep_the_rate():
    raw = simulate("gamma", ROWS, correlation=0.95)
    assert 0.02 <= rejected(p_values("gamma", raw, method="moments")) <= 0.08


@pytest.mark.parametrize(
    ("name", "density"),
    [
        ("gamma", "lognormal"),
        ("k", "gamma"),
        ("gamma_gamma", "three"),
        ("exponentiated_weibull", "bimodal"),
        ("lognormal", "dropout"),
    ],
)
def test_wrong_models_are_rejected(name, density):
    assert rejected(p_values(name, simulate(density, 20))) >= 0.9


def test_distance_is_close_under_the_textbook_statistic():
    raw = simulate("three", 1)
    series, table = prepare(raw)
    model = rivals.lookup("gamma").fit(series, table)
    distance = goodness.ks_test(model, goodness.tally(series, raw), [0]).distance[0]
    textbook = stats.kstest(raw[0], rivals.fit("gamma", raw[0]).cdf).statistic
    assert 0.95 * textbook < distance <= textbook


def test_a_row_depends_on_its_key_and_not_on_its_batch():
    raw = simulate("gamma_gamma", 5, 500)
    raw[1, ::7] = np.nan
    series, table = prepare(raw)
    model, keys = rivals.lookup("gamma_gamma").fit(series, table), np.arange(5)
    model.alpha[2] = np.nan
    data = goodness.tally(series, raw)
    together = goodness.ks_test(model, data, keys)
    np.testing.assert_array_equal(np.isnan(together.p_value), keys == 2)
    for row in keys[:, None]:
        alone = goodness.ks_test(model[row], goodness.tally(series[row], raw[row]), row)
        np.testing.assert_array_equal(alone.p_value, together.p_value[row])
        np.testing.assert_array_equal(alone.distance, together.distance[row])
    assert goodness.ks_test(model, data, keys + 9).p_value[0] != together.p_value[0]


def test_too_few_levels_give_no_p_value():
    raw = np.random.default_rng(0).choice([1, 2, 3], (1, 500))
    assert np.isnan(p_values("gamma", raw)).all()


def lognormal_posterior_p_values(raw):
    """Under the conjugate posterior, which is exact."""
    rng, (series, _) = np.random.default_rng(0), prepare(raw)
    data, logs, n = goodness.tally(series, raw), np.log(series.values), raw.shape[1]
    sigma = logs.std(1)[:, None] * np.sqrt(n / rng.chisquare(n - 1, (len(raw), 100)))
    centre = rng.normal(logs.mean(1)[:, None], sigma / np.sqrt(n))
    cdfs = special.ndtr((np.log(data.cuts)[:, None] - centre[..., None]) / sigma[..., None])
    return goodness.ks_test_posterior(cdfs, data, np.arange(len(raw))).p_value


def test_posterior_test_has_its_size_and_power():
    assert 0.02 <= rejected(lognormal_posterior_p_values(simulate("lognormal", ROWS, 1000))) <= 0.08
    assert rejected(lognormal_posterior_p_values(simulate("three", 20))) >= 0.9


def test_histogram_error_matches_numpys_histogram():
    series, table = prepare(simulate("three", 1))
    heights, edges = np.histogram(series.values[0], 50, density=True)
    model = rivals.lookup("gamma").fit(series, table)
    expected = np.diff(stats.gamma.cdf(edges, model.shape, scale=model.mean / model.shape))
    error = np.sqrt(np.mean((heights - expected / np.diff(edges)) ** 2))
    assert goodness.histogram_rms(model.cdf, series) == pytest.approx(error)


@pytest.mark.parametrize(
    "camera",
    [lambda x: np.minimum(np.rint(20 * x), 30), lambda x: 10 ** (np.rint(40 * np.log10(x)) / 40)],
)
def test_rounding_and_clipping_add_no_histogram_error(camera):
    series, table = prepare(camera(simulate("gamma", 1, 100_000)), 30)
    assert goodness.histogram_rms(rivals.lookup("gamma").fit(series, table).cdf, series) < 0.02


def test_bad_input_is_named():
    raw = simulate("gamma", 2, 100)
    series, table = prepare(raw)
    model, data = rivals.lookup("gamma").fit(series, table), goodness.tally(series, raw)
    for message, call in {
        "raw must have": lambda: goodness.tally(series, raw.T),
        "keys must be": lambda: goodness.ks_test(model, data, [0]),
        "replicates must be": lambda: goodness.ks_test(model, data, [0, 1], 5),
        "classic": lambda: goodness.ks_test(rivals.lookup("kde").fit(series, table), data, [0, 1]),
        "cdfs must be": lambda: goodness.ks_test_posterior(np.ones((2, 5, 48)), data, [0, 1]),
        "bins must be": lambda: goodness.histogram_rms(model.cdf, series, 0),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
