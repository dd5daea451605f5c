"""Link figures, correlation and drift."""

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats
from support.data import BRIEF, correlated_gammas, gammas
from test_figures import figure_of

import gpumix
from gpumix import Status
from gpumix.sampling.figures import Figure

N = 3636
TRUTH = stats.gamma(4, scale=50 / 4)
ASKED = {"snr_db": [12], "probability": [0.1], "order": [3]}


@pytest.fixture(scope="module")
def fit():
    return gpumix.fit(50 * gammas(4, N, seed=2), **ASKED)


@pytest.mark.parametrize("shape", [0.0625, 1, 3.5, 12.5, 2000])
@pytest.mark.parametrize("snr", [0.1, 2, 10, 100, 10**4])
def test_bit_error_rates_match_brute_force(engine, shape, snr):
    t, step = np.linspace(-600, 8, 400_001, retstep=True)
    logs = stats.loggamma.logpdf(t + np.log(shape), shape) + special.log_ndtr(-snr * np.exp(t) / 2)
    found = figure_of(engine, [[1, shape, 3, 1]], Figure.BIT_ERROR_RATE, snr)
    np.testing.assert_allclose(found, np.exp(logs).sum() * step, 1e-7, 1e-300)


def test_quantiles_and_moments_of_an_awkward_mixture(engine):
    parts = np.float32([[0.5, 4e4, 1, 9], [0.49, 400, 30, 9], [0.01, 0.2, 0.01, 1]])
    weight, shape, mean, _ = parts.T.astype(float)
    levels = np.array([1e-9, 1e-3, 0.0099, 0.02, 0.4, 0.52, 0.9, 0.9999])
    x = figure_of(engine, parts, Figure.QUANTILE, levels) * (weight @ mean)
    each = stats.gamma(shape, scale=mean / shape)
    np.testing.assert_allclose(each.cdf(x[:, None]) @ weight, levels, 1e-5)
    third = weight @ each.moment(3) / (weight @ mean) ** 3
    np.testing.assert_allclose(figure_of(engine, parts, Figure.MOMENT, [1, 3]), [1, third], 1e-6)


CASES = {
    "fade_probability": ("fade_probability", 6, TRUTH.cdf(50 * 10**-0.6)),
    "surge_probability": ("surge_probability", 3, TRUTH.sf(50 * 10**0.3)),
    "fade_margin": ("fade_margin", 0.01, -10 * np.log10(TRUTH.ppf(0.01) / 50)),
    "bit_error_rate": (
        "bit_error_rate",
        12,
        TRUTH.expect(lambda x: special.ndtr(-x * 10**0.6 / 100)),
    ),
    "quantile": ("intensity_quantile", 0.1, TRUTH.ppf(0.1)),
    "moment": ("moment", 3, TRUTH.moment(3) / 50**3),
}


@pytest.mark.parametrize("method", CASES)
def test_a_figure_is_right_and_equals_its_map(fit, method):
    name, argument, truth = CASES[method]
    found = getattr(fit, method)(argument)
    value, low, high = (found[name + end].item() for end in ("", "_low", "_high"))
    assert low < value < high
    assert abs(value - truth) < high - low < 0.4 * truth
    assert not found[f"{name}_extrapolated"]
    mapped = fit.maps[list(found)].sel({fit.maps[name].dims[0]: argument})
    xr.testing.assert_allclose(found.astype(float), mapped.astype(float), 1e-4)


def test_estimates_beyond_the_data_are_marked_and_wide(fit):
    deep = fit.fade_probability(20)
    assert deep["fade_probability_extrapolated"]
    assert deep["fade_probability_low"] < TRUTH.cdf(0.5)
    assert deep["fade_probability_high"] > 2.9 / N  # all that no such fade in N frames can show
    assert fit.fade_margin(1e-6)["fade_margin_extrapolated"]
    assert fit.bit_error_rate(40)["bit_error_rate_extrapolated"]
    assert fit.moment([2, 15])["moment_extrapolated"].values.tolist() == [False, True]


def test_a_fade_under_the_detection_limit_is_marked():
    x = gammas(1, N)
    found = gpumix.fit(x, detection_limit=0.2).fade_probability([3, 10])
    assert found["fade_probability_extrapolated"].values.tolist() == [False, True]
    assert found["fade_probability_low"][1] == 0
    assert found["fade_probability_high"][1] >= (x < 0.2).mean()


def test_few_stored_draws_still_give_honest_widths():
    x = gammas(4, (N, 30))
    fit = gpumix.fit(np.c_[x, 0 * x[:, 0]], keep=12)
    later, mapped = fit.fade_probability(3), fit.maps.sel(fade_db=3)
    widths = [m["fade_probability_high"] - m["fade_probability_low"] for m in (later, mapped)]
    assert 0.95 < (widths[0] / widths[1]).mean() < 1.3
    assert np.isnan(later["fade_probability"][-1])


def test_intervals_cover_the_truth_despite_correlation():
    maps = gpumix.fit(correlated_gammas(4, 0.9, (N, 120)), keep=2).maps.sel(fade_db=3)
    assert np.median(maps["n_eff"]) == pytest.approx(N / 19, 0.15)
    assert np.median(maps["correlation_time"]) == pytest.approx(-1 / np.log(0.9), 0.1)
    assert (maps["status"] & Status.DRIFTING > 0).mean() <= 0.05
    for name, truth in {
        "mean": 1,
        "si": 0.25,
        "fade_probability": TRUTH.cdf(50 * 10**-0.3),
    }.items():
        covered = (maps[f"{name}_low"] < truth) & (truth < maps[f"{name}_high"])
        assert 0.8 < covered.mean() < 0.98, name


def test_a_heavy_tails_margin_is_covered():
    light = gammas(2, (3636, 200)) * gammas(1, (3636, 200), seed=1)
    maps = gpumix.fit(light, sampler=gpumix.Sampler(draws=150, extensions=0), keep=2).maps
    truth = -10 * np.log10(np.quantile(light, 0.01))
    assert (
        0.87
        < ((maps["fade_margin_low"] < truth) & (truth < maps["fade_margin_high"])).mean()
        < 0.98
    )


def test_drift_in_the_mean_or_the_spread_is_flagged():
    x, ramp = gammas(10, N), np.linspace(0, 1, N)
    drifting = np.c_[x, x * (1 + 0.3 * ramp), 1 + (x - 1) * (0.4 + 0.6 * ramp)]
    status = gpumix.fit(drifting, sampler=BRIEF).maps["status"]
    assert (status & Status.DRIFTING > 0).values.tolist() == [False, True, True]


def test_fades_are_counted_and_timed():
    x = gammas(400, 2000)
    x[np.arange(2000) % 100 >= 95] /= 5  # 20 fades of 5 frames, and 7 dB deep
    maps = gpumix.fit(x, frame_rate=1000, sampler=BRIEF).maps
    np.testing.assert_allclose(maps["fade_rate"], [10, 10, 0], 1e-3)
    np.testing.assert_allclose(maps["fade_time"], [0.005, 0.005, np.nan], 1e-6)
    assert maps["fade_time"].attrs["units"] == "s"


@pytest.mark.parametrize("damage", ["sentinel", "spike", "gaps"])
def test_correlation_survives_glitches_and_gaps(damage):
    x = correlated_gammas(10, 0.95, N)
    clean = gpumix.fit(x, sampler=BRIEF).maps
    where, value = {"sentinel": (7, -999), "spike": (7, 50), "gaps": (np.s_[::3], np.nan)}[damage]
    x[where] = value
    maps = gpumix.fit(x, sampler=BRIEF).maps
    for name in "n_eff", "correlation_time":
        assert maps[name] == pytest.approx(clean[name].item(), 0.1)


def test_a_known_mixture_has_the_kernels_bit_error_rate(engine):
    parts = np.array([[0.25, 2, 0.5, 1], [0.75, 2000, 3, 1]])
    model = gpumix.rivals.build(
        "gamma_mixture", weight=parts[:, 0], shape=parts[:, 1], mean=parts[:, 2]
    )
    expected = figure_of(engine, parts, Figure.BIT_ERROR_RATE, [1, 10, 100])
    np.testing.assert_allclose(model.bit_error_rate([0, 20, 40]), expected, 1e-6)
