"""Fitting the rival models."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from support.rival_cases import DENSITIES, TRUTHS, prepare, simulate

from gpumix import rivals
from gpumix.rivals.optimise import maximise

SCORED = [name for name, family in rivals.MODELS.items() if family.scored]
PEERS = {"gamma": stats.gamma, "lognormal": stats.lognorm, "exponentiated_weibull": stats.exponweib}


def raw_likelihood(model, series):
    """Of a one-row series, sample by sample."""
    total = model.logpdf(series.values[:, series.below[0] : series.stop[0]]).sum()
    total += series.below[0] * model.logcdf(series.low[:, None]).item()
    return total + (series.above[0] and series.above[0] * model.logsf(series.high[:, None]).item())


@pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy")
@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize("name", PEERS)
def test_likelihood_reaches_scipys(name, density):
    x, peer = simulate(density, 1)[0], PEERS[name]
    assert rivals.fit(name, x).logpdf(x).sum() >= peer.logpdf(x, *peer.fit(x, floc=0)).sum() - 0.01


@pytest.mark.parametrize("name", TRUTHS)
def test_censored_fit_is_the_maximum_on_the_raw_samples(name):
    series, table = prepare(np.rint(6 * simulate("k", 1, 1000)), saturation=20)
    assert min(series.below[0], series.above[0]) > 20
    model = rivals.lookup(name).fit(series, table)

    def loss(logs):
        moved = dict(zip(model.parameters, np.exp(logs)[:, None], strict=True))
        return -raw_likelihood(replace(model, **moved), series)

    start = np.log(np.concatenate(list(model.parameters.values())))
    polished = optimize.minimize(loss, start, method="Nelder-Mead", options={"maxfev": 150})
    assert loss(start) - polished.fun < 0.01


def test_gamma_gamma_finds_the_higher_of_two_peaks():
    shapes = np.arange(6, 9, 0.1)
    for x in simulate("bimodal", 4):
        equal = rivals.build("gamma_gamma", alpha=shapes, beta=shapes, mean=x.mean())
        peaks = equal.logpdf(x).sum(1).max(), rivals.fit("gamma", x).logpdf(x).sum()
        assert rivals.fit("gamma_gamma", x).logpdf(x).sum() > max(peaks) - 0.01


def test_k_finds_the_peak_that_explains_dropouts():
    x = simulate("gamma", 1, 200)[0]
    x[:40], x[40] = 0, 1e-6
    series, table = prepare(x[None])
    fitted = rivals.lookup("k").fit(series, table)
    deep = replace(fitted, alpha=np.array([0.2]), mean=np.array([1.0]))
    assert raw_likelihood(fitted, series) >= raw_likelihood(deep, series)


@pytest.mark.parametrize("name", TRUTHS)
def test_likelihood_recovers_the_truth_in_the_datas_units(name):
    x = 1e-15 * simulate(name, 1, 400_000)[0]
    family = rivals.lookup(name)
    truth = TRUTHS[name] | {family.unit: 1e-15 * TRUTHS[name][family.unit]}
    assert rivals.fit(name, x).parameters == pytest.approx(truth, rel=0.05, abs=0)


@pytest.mark.parametrize("name", ["gamma", "lognormal", "gamma_gamma", "k"])
def test_moments_are_matched(name):
    x = simulate("k", 1)[0]
    model = rivals.fit(name, x, "moments")
    assert (model.mean, model.si) == pytest.approx((x.mean(), x.var() / x.mean() ** 2), rel=1e-6)


def test_gamma_gamma_matches_the_third_moment_too():
    x = simulate("gamma_gamma", 1, 400_000)[0]
    alpha, beta, mean = rivals.fit("gamma_gamma", x, "moments").parameters.values()
    third = stats.gamma.moment(3, alpha, scale=mean / alpha) * stats.gamma.moment(3, beta) / beta**3
    assert third == pytest.approx(np.mean(x**3), rel=1e-4)


def test_em_separates_components():
    fitted = rivals.fit("gamma_mixture", simulate("bimodal", 1)[0], components=2).parameters
    for key, truth in DENSITIES["bimodal"].parameters.items():
        np.testing.assert_allclose(fitted[key], truth, rtol=0.1)


def test_em_with_one_component_is_the_censored_gamma():
    x = np.rint(6 * simulate("k", 1)[0])
    em = rivals.fit("gamma_mixture", x, components=1, saturation=20)
    gamma = rivals.fit("gamma", x, saturation=20)
    assert (em.mean, em.si) == pytest.approx((gamma.mean, gamma.si), rel=2e-3)


def test_kde_on_the_table_is_the_kde_of_the_samples():
    x = simulate("weak", 1)[0]
    model, points = rivals.fit("kde", x), np.linspace(0.6, 1.6, 9)
    logs = np.log(x)
    bandwidth = 0.9 * min(logs.std(), stats.iqr(logs) / 1.34) * len(x) ** -0.2
    exact = stats.norm.pdf(np.log(points)[:, None], logs, bandwidth).mean(1) / points
    np.testing.assert_allclose(model.pdf(points), exact, rtol=2e-3)


def test_kde_keeps_censored_mass_beyond_the_limits():
    x = np.rint(20 * simulate("k", 1)[0])
    model = rivals.fit("kde", x, saturation=50)
    assert model.cdf(0.5) > 0.99 * np.mean(x == 0) > 0
    assert model.sf(49.5) > 0.99 * np.mean(x >= 50) > 0


def test_laguerre_series_matches_moments_and_can_be_negative():
    x = simulate("three", 1)[0]
    model, grid = rivals.fit("gamma_laguerre", x, degree=5), np.linspace(0, 8, 4001)
    for order in range(6):
        moment = np.trapezoid(model.pdf(grid) * grid**order, grid)
        assert moment == pytest.approx(np.mean(x**order), rel=1e-5)
    assert model.pdf(grid).min() < 0
    with pytest.raises(ValueError, match="no random draws"):
        model.draw(1)


@pytest.mark.parametrize("name", rivals.MODELS)
def test_a_row_ignores_its_batch_and_bad_rows_give_nan(name):
    good = [simulate(density, 1, 300)[0] for density in ("k", "narrow", "three", "bimodal")]
    good.append(np.rint(5 * good[0]))
    data = np.stack([*good, np.zeros(300), np.full(300, np.nan), np.ones(300)], 1)
    together, points = rivals.fit(name, data.reshape(300, 2, 4), saturation=12), [0.01, 1, 3]
    assert np.isnan(together.cdf(points)[1, 1:]).all()
    for i in range(8):
        alone, pixel = rivals.fit(name, data[:, i], saturation=12), divmod(i, 4)
        for figure in ("logpdf", "logcdf", "logsf", "fade_probability"):
            expected = getattr(together, figure)(points)[pixel]
            np.testing.assert_array_equal(getattr(alone, figure)(points), expected)
        assert np.isfinite(alone.mean) == (i < len(good))


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    log_shape=st.floats(-2, 12),
    log_scale=st.floats(-40, 40),
    outlier=st.floats(0, 1000),
    zeros=st.integers(0, 30),
    samples=st.integers(50, 300),
)
def test_no_model_scores_nan_or_infinity(log_shape, log_scale, outlier, zeros, samples):
    shape = np.exp(log_shape)
    x = np.random.default_rng(samples).gamma(shape, 1 / shape, samples)
    x[:zeros], x[-1] = 0, outlier
    series, table = prepare(np.exp(log_scale) * x[None])
    points = np.geomspace(1e-9, 1e4, 14)[None]
    for name in SCORED:
        model = rivals.lookup(name).fit(series, table)
        assert np.isfinite(raw_likelihood(model, series)), name
        assert (model.logpdf(points) < np.inf).all(), name
        np.testing.assert_allclose(model.cdf(points) + model.sf(points), 1, rtol=1e-9, err_msg=name)


def test_optimiser_respects_its_box_and_isolates_broken_rows():
    peaks = np.array([[0.5, 0.2], [0.5, 3], [np.nan, 0], [0, 0]])

    def objective(rows, points):
        assert (np.abs(points) <= 1).all()
        x, y = (points - peaks[rows]).T
        cliff = np.where((rows == 3) & points.any(1), -1e308, 0)
        return cliff - 100 * (x**2 + y**2 + 0.2 * x * y)

    box = np.ones((4, 2))
    with np.errstate(all="ignore"):
        found, _ = maximise(objective, 0 * box, -box, box)
    np.testing.assert_allclose(found, [[0.5, 0.2], [0.7, 1], [np.nan] * 2, [0, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("gamma", np.ones(3), {}, "at least 10 times"),
        ("gamma", ["a"] * 20, {}, "real numbers"),
        ("exponentiated_weibull", np.arange(20), {"method": "moments"}, "must be likelihood"),
        ("gamma", np.arange(20), {"components": 2}, "no option 'components'"),
        ("gamma", np.arange(20), {"saturation": np.nan}, "saturation must be"),
        ("gamma_mixture", np.arange(20), {"components": 0}, "components must be"),
        ("gamma_laguerre", np.arange(20), {"degree": 2}, "degree must be"),
    ],
)
def test_bad_input_is_named(name, data, options, message):
    with pytest.raises(ValueError, match=message):
        rivals.fit(name, data, **options)
