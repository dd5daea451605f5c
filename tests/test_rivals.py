"""The rival models as distributions, against arbitrary-precision references."""

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, stats
from support.rival_cases import DENSITIES, simulate

from gpumix import rivals

POINTS = [1e-6, 0.1, 0.9, 1.0, 1.1, 10.0]


@pytest.fixture(autouse=True)
def precision():
    with mp.workdps(40):
        yield


def log(value):
    return float(mp.log(value))


@pytest.mark.parametrize(
    ("alpha", "beta"), [(2.1, 0.6), (1, 0.5), (0.3, 0.1), (4, 2), (25, 25), (150, 14.5), (1.4, 90)]
)
def test_gamma_gamma_matches_its_closed_forms(alpha, beta):
    model = rivals.build("gamma_gamma", alpha=alpha, beta=beta, mean=1)
    a, b = mp.mpf(alpha), mp.mpf(beta)
    for x in POINTS:
        y, norm = a * b * x, mp.gamma(a) * mp.gamma(b)
        pdf = 2 * y ** ((a + b) / 2) * mp.besselk(a - b, 2 * mp.sqrt(y)) / (norm * x)
        assert model.logpdf(x) == pytest.approx(log(pdf), abs=1e-9)
        if x < 10:
            cdf = mp.meijerg([[1], []], [[a, b], [0]], y) / norm
            assert model.logcdf(x) == pytest.approx(log(cdf), abs=1e-9)
            assert model.logsf(x) == pytest.approx(log(1 - cdf), abs=1e-9)


@pytest.mark.parametrize("alpha", [0.5, 3.7, 2000])
def test_k_matches_its_survival_function(alpha):
    model, a = rivals.build("k", alpha=alpha, mean=1), mp.mpf(alpha)
    for x in [*POINTS, 50]:
        sf = 2 * (a * x) ** (a / 2) * mp.besselk(a, 2 * mp.sqrt(a * x)) / mp.gamma(a)
        assert model.logsf(x) == pytest.approx(log(sf), abs=1e-9)
        assert model.logcdf(x) == pytest.approx(log(1 - sf), abs=1e-9)


@pytest.mark.parametrize("shape", [0.3, 12, 1e5])
def test_gamma_gamma_tends_to_a_gamma(shape):
    x = np.exp(np.linspace(-3, 2, 7) / np.sqrt(shape))
    model = rivals.build("gamma_gamma", alpha=1e12 * shape, beta=shape, mean=1)
    peer = stats.gamma(shape, scale=1 / shape)
    np.testing.assert_allclose(model.pdf(x), peer.pdf(x), rtol=1e-7)
    np.testing.assert_allclose(model.cdf(x), peer.cdf(x), rtol=1e-7)


def test_gamma_tails_go_on_past_underflow():
    model = rivals.build("gamma", shape=2000, mean=1)
    below, above = (mp.gammainc(2000, *span, regularized=True) for span in [(0, 200), (1e4,)])
    assert model.logcdf(0.1) == pytest.approx(log(below), abs=1e-8)
    assert model.logsf(5) == pytest.approx(log(above), abs=1e-8)


@pytest.mark.parametrize(("alpha", "beta"), [(3.2, 2.2), (0.7, 1.3), (5.8, 0.55), (2, 25)])
def test_exponentiated_weibull_matches_its_closed_forms(alpha, beta):
    model = rivals.build("exponentiated_weibull", alpha=alpha, beta=beta, eta=0.8)
    for x in POINTS:
        t = (mp.mpf(x) / 0.8) ** beta
        below = mp.log1p(-mp.exp(-t)) if t > 1 else mp.log(-mp.expm1(-t))
        logpdf = mp.log(alpha * beta * t / x) - t + (alpha - 1) * below
        assert model.logpdf(x) == pytest.approx(float(logpdf), rel=1e-10)
        assert model.logcdf(x) == pytest.approx(float(alpha * below), rel=1e-10)
        assert model.logsf(x) == pytest.approx(log(-mp.expm1(alpha * below)), rel=1e-10)


def test_lognormal_matches_scipy():
    model, peer = rivals.build("lognormal", sigma=0.3, median=2), stats.lognorm(0.3, scale=2)
    for figure in ("logpdf", "logcdf", "logsf"):
        np.testing.assert_allclose(getattr(model, figure)(POINTS), getattr(peer, figure)(POINTS))


@pytest.mark.parametrize("name", rivals.MODELS)
def test_tails_moments_and_fades_follow_from_the_density(name):
    model = rivals.fit(name, 40 * simulate("weak", 1)[0])
    x = np.geomspace(1e-8, 4000, 20001)
    pdf, probes = model.pdf(x), slice(15000, 18000, 250)
    cdf = integrate.cumulative_simpson(pdf * x, x=np.log(x), initial=0)
    first, second = (integrate.simpson(pdf * x ** (n + 1), x=np.log(x)) for n in (1, 2))
    np.testing.assert_allclose(model.cdf(x[probes]), cdf[probes], atol=1e-6)
    np.testing.assert_allclose(model.sf(x[probes]), 1 - cdf[probes], atol=1e-6)
    assert (model.mean, model.si) == pytest.approx((first, second / first**2 - 1), rel=1e-6)
    assert model.fade_probability(3) == pytest.approx(np.interp(first / 10**0.3, x, cdf), abs=1e-5)
    assert model.mean == pytest.approx(40, rel=0.03)


@pytest.mark.parametrize("name", DENSITIES)
def test_draws_follow_the_cdf(name):
    model = DENSITIES[name]
    assert stats.kstest(model.draw(4000, seed=1), model.cdf).pvalue > 0.001


@pytest.mark.parametrize("name", rivals.MODELS)
def test_limits_of_the_support(name):
    model = rivals.fit(name, simulate("weak", 1, 200)[0])
    x = [-1, 0, np.inf, np.nan]
    np.testing.assert_array_equal(model.pdf(x), [0, 0, 0, np.nan])
    np.testing.assert_array_equal(model.cdf(x), [0, 0, 1, np.nan])
    np.testing.assert_array_equal(model.sf(x), [1, 1, 0, np.nan])
    np.testing.assert_allclose(model.cdf([1e-300, 1e300]), [0, 1], atol=1e-12)
    assert model.pdf([]).shape == (0,)


def test_parameters_broadcast():
    model = rivals.build("gamma_gamma", alpha=[[4], [5]], beta=[1, 2, 3], mean=2)
    assert model.cdf(POINTS).shape == (2, 3, len(POINTS))
    assert model.draw(5).shape == (2, 3, 5)
    assert model.si[1, 2] == pytest.approx(1 / 5 + 1 / 3 + 1 / 15)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("rice", {}, "unknown model 'rice'"),
        ("gamma", {"shape": 1}, "takes shape, mean"),
        ("gamma", {"shape": -1, "mean": 1}, "shape must be positive"),
        ("gamma", {"shape": np.inf, "mean": 1}, "shape must hold finite"),
        ("gamma", {"shape": "wide", "mean": 1}, "shape must be real numbers"),
        ("gamma", {"shape": [1, 2], "mean": [1, 2, 3]}, "do not match"),
        ("gamma_mixture", {"weight": [1, 1], "shape": 1, "mean": 1}, "sum to 1"),
        ("gamma_mixture", {"weight": 1, "shape": [1, 2], "mean": 1}, "sum to 1"),
    ],
)
def test_bad_parameters_are_named(name, parameters, message):
    with pytest.raises(ValueError, match=message):
        rivals.build(name, **parameters)
