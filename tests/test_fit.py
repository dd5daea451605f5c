"""gpumix.fit, for one series, a batch and a stack."""

import re
import sys

import dask.array
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from support.data import BRIEF, flags, gammas

import gpumix
from gpumix import Prior, Sampler, Status
from gpumix.sampling.diagnostics import converged

STACK = 50 * gammas(6, (120, 3, 4))


@pytest.fixture(scope="module")
def stack_fit():
    return gpumix.fit(STACK, sampler=BRIEF)


def test_the_predictive_density_finds_the_truth(engine):
    rng = np.random.default_rng(1)
    weight, shape, mean = np.array([[0.05, 0.75, 0.2], [8, 30, 40], [35, 95, 140]])
    label = rng.choice(3, 3636, p=weight)
    fit = gpumix.fit(rng.gamma(shape[label], (mean / shape)[label]), engine=engine.name)
    x = np.linspace(1, 300, 600)
    truth = stats.gamma.pdf(x[:, None], shape, scale=mean / shape) @ weight
    assert np.trapezoid(truth * (np.log(truth) - fit.logpdf(x)), x) < 0.003
    assert np.trapezoid(fit.pdf(x), x) == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(np.gradient(fit.cdf(x), x), fit.pdf(x), atol=1e-5)
    np.testing.assert_allclose(fit.cdf(x) + fit.sf(x), 1, atol=1e-6)
    assert flags(fit) == 0
    assert fit.maps["si_low"] < fit.maps["si_sample"] < fit.maps["si_high"]
    assert fit.maps["mean_low"] < weight @ mean < fit.maps["mean_high"]
    assert fit.maps.attrs["engine"] == engine.name


@pytest.mark.parametrize(("peaks", "shape"), [(3, 20_000), (7, 2000), (12, 2000)])
def test_narrow_peaks_are_neither_widened_nor_merged(engine, peaks, shape):
    rng, mean = np.random.default_rng(peaks), np.arange(1, peaks + 1)
    x = rng.gamma(shape, rng.choice(mean, (3636, 4)) / shape)
    fit = gpumix.fit(x, engine=engine.name, keep=10)
    fresh = rng.gamma(shape, rng.choice(mean, 4000) / shape)
    truth = stats.gamma.pdf(fresh[:, None], shape, scale=mean / shape).mean(1)
    # Estimating each parameter costs about half a nat in all.
    assert ((np.log(truth) - fit.logpdf(fresh)).mean(1) < 3 * (3 * peaks / 2) / 3636).all()
    np.testing.assert_array_equal(fit.maps["components"], peaks)
    assert not fit.maps["status"].any()


@pytest.mark.parametrize(("components", "on"), [(1, 0.8), (1, 0.4), (2, 0.4)])
def test_few_components_on_a_keyed_beam_find_their_best_fit(components, on):
    x = gammas(20, (3000, 6)) * np.where(np.random.default_rng(0).random((3000, 6)) < on, 1, 0.01)
    maps = gpumix.fit(x, prior=Prior(components=components)).maps
    one_gamma = [1 / stats.gamma.fit(own, floc=0)[0] for own in x.T]
    np.testing.assert_allclose(maps["mean"], x.mean(0), 0.02)
    np.testing.assert_allclose(
        maps["si"], one_gamma if components == 1 else maps["si_sample"], 0.03
    )


def test_the_best_draw_has_the_highest_likelihood():
    x = gammas(3, 100)
    fit = gpumix.fit(x, sampler=BRIEF)

    def log_likelihood(group):
        weight, shape, mean = (group[n].values[..., None, :] for n in ("weight", "shape", "mean"))
        return np.log(
            (weight * stats.gamma.pdf(x[:, None], shape, scale=mean / shape)).sum(-1)
        ).sum(-1)

    assert log_likelihood(fit.best) == pytest.approx(log_likelihood(fit.draws).max(), abs=1e-3)


def test_a_stack_has_the_documented_layout(stack_fit):
    assert stack_fit.maps["fade_probability"].dims == ("y", "x", "fade_db")
    assert stack_fit.draws["mean"].dims == ("y", "x", "chain", "draw", "component")
    assert all({"long_name", "units"} <= set(v.attrs) for v in stack_fit.maps.values())
    x = [-1, 0, 50, np.inf, np.nan]
    cdf = stack_fit.cdf(x)
    np.testing.assert_array_equal(cdf[1, 2], stack_fit[1, 2].cdf(x))
    np.testing.assert_allclose(cdf[1, 2], [0, 0, 0.55, 1, np.nan], atol=0.1)
    assert stack_fit[1].pdf(50.0).shape == (4,)
    with pytest.raises(IndexError):
        stack_fit[0, 0, 0]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: dask.array.from_array(x, (7, 2, 3)),
        lambda x: zarr.array(x, chunks=(1, 3, 4)),
        lambda x: x.astype(">f8"),
        lambda x: xr.DataArray(x, dims=("time", "y", "x")).transpose("x", "time", "y"),
    ],
    ids=["dask", "zarr", "big-endian", "named dimensions"],
)
def test_every_kind_of_array_gives_the_same_maps(stack_fit, wrap):
    xr.testing.assert_equal(gpumix.fit(wrap(STACK), sampler=BRIEF).maps, stack_fit.maps)


@pytest.mark.sanitize
def test_tiling_and_threads_change_nothing_but_the_seed_does(engine):
    options = {"sampler": BRIEF, "engine": engine.name}
    first = gpumix.fit(STACK, tile=1, threads=1, **options)
    xr.testing.assert_identical(gpumix.fit(STACK, tile=6, threads=3, **options).maps, first.maps)
    assert (gpumix.fit(STACK, seed=1, **options).maps["si"] != first.maps["si"]).all()


@pytest.mark.parametrize("factor", [2.0**50, 2.0**-50])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scaling_the_data_changes_only_the_units(factor, dtype):
    x = np.c_[gammas(5, 300), np.clip(np.round(9 * gammas(2, 300)) - 2, 0, 15)].astype(dtype)
    plain = gpumix.fit(xr.DataArray(x, attrs={"units": "W"}), sampler=BRIEF)
    scaled = gpumix.fit(x * dtype(factor), sampler=BRIEF)
    for group in ("maps", "draws", "histogram"):
        for name, values in getattr(plain, group).items():
            expected = values * (factor if values.attrs["units"] == "W" else 1)
            np.testing.assert_allclose(getattr(scaled, group)[name], expected, 1e-13, err_msg=name)
    np.testing.assert_allclose(scaled.pdf(2 * factor) * factor, plain.pdf(2), 1e-12)


def test_keep_changes_the_draws_and_not_the_maps(stack_fit):
    few = gpumix.fit(STACK, sampler=BRIEF, keep=4)
    xr.testing.assert_equal(few.maps, stack_fit.maps)
    xr.testing.assert_equal(few.draws, stack_fit.draws.sel(draw=[4, 9]))


def test_a_stored_result_opens_with_and_without_gpumix(stack_fit, tmp_path):
    gpumix.fit(STACK, sampler=BRIEF, out=tmp_path / "maps.zarr")
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "maps.zarr"), stack_fit.maps)
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "maps.zarr", group="draws"), stack_fit.draws)
    again = gpumix.open(tmp_path / "maps.zarr")
    np.testing.assert_array_equal(again.pdf([30, 60]), stack_fit.pdf([30, 60]))
    assert repr(again) == repr(stack_fit)


def test_bad_pixels_get_a_status_and_leave_the_others_alone():
    good = gammas(8, 400)
    columns = {
        Status.CONSTANT: np.full(400, 7.0),
        Status.CONSTANT | Status.DARK: np.zeros(400),
        Status.TOO_FEW_SAMPLES: np.full(400, np.nan),
        Status.DARK: np.where(np.arange(400) % 20, 0, good),
        Status.COARSE: np.where(np.arange(400) % 20, 200.0, 201.0),
    }
    fit = gpumix.fit(np.c_[good, *columns.values()])
    assert fit.maps["status"].values.tolist() == [0, *columns]
    assert np.isnan(fit.maps["si"][1:]).all()
    assert np.isnan(fit.pdf([0, 1])[1:]).all()
    assert not fit.maps["iterations"][1:].any()
    assert fit.maps["si"][0] == gpumix.fit(good).maps["si"]


@given(
    arrays(
        float,
        (24, 4),
        elements=st.floats() | st.floats(0, 3) | st.sampled_from([0.0, -0.0, 1.0, 2.0]),
        fill=st.nothing(),
    )
)
def test_no_values_sink_a_frame(x):
    maps = gpumix.fit(x, sampler=BRIEF).maps
    assert (np.isfinite(maps["si"]) | (maps["status"] != 0)).all()


def test_an_unconverged_series_runs_longer_and_is_then_flagged(engine):
    x, options = gammas(4, (500, 6)) * gammas(2, (500, 6), seed=1), {"engine": engine.name}
    hurried = gpumix.fit(x, sampler=Sampler(warmup=0, draws=20, extensions=2), **options).maps
    assert (hurried["iterations"] == 20 + 40 + 80).all()
    assert (hurried["status"] & Status.UNCONVERGED).all()
    patient = gpumix.fit(x, sampler=Sampler(draws=80, extensions=5), **options).maps
    assert converged(patient["rhat"], patient["ess"]).all()
    assert len(np.unique(patient["iterations"])) > 1


@pytest.mark.parametrize(("samples", "extensions"), [(20_000, 3), (20_001, 4), (600_000, 6)])
def test_a_longer_series_may_run_on_more_often(samples, extensions):
    never_enough = Sampler(warmup=0, draws=4)
    fit = gpumix.fit(gammas(4, samples), sampler=never_enough)
    assert fit.maps["iterations"] == 4 * (2 ** (extensions + 1) - 1)


def test_a_steady_signal_is_printed_with_enough_digits():
    text = repr(gpumix.fit(1000 * gammas(1e6, 2000), sampler=BRIEF))
    value, low, high = map(float, re.search(r"mean +(\S+) +\((\S+) to (\S+)\)", text).groups())
    assert 999.9 < low < value < high < 1000.1


def test_a_narrow_peak_among_wide_outliers_gets_a_finer_table(engine):
    x = np.r_[gammas(400, 3000), 10 ** np.random.default_rng(0).uniform(-4, 0, 200)]
    fit = gpumix.fit(np.random.default_rng(0).permutation(x), engine=engine.name)
    assert fit.pdf(1.0) == pytest.approx(stats.gamma.pdf(1, 400, scale=1 / 400) * 30 / 32, 0.05)
    assert not flags(fit) & Status.SPIKE


def test_one_tied_value_is_flagged():
    x = gammas(8, 2000)
    x[::5] = 1
    assert flags(gpumix.fit(x, sampler=BRIEF)) & Status.SPIKE


@pytest.mark.parametrize("own_concentrations", [None, (1e-6, 1e-6)])
def test_the_published_settings_run(engine, own_concentrations):
    prior = Prior(0.01, 2, 1, concentration_prior=own_concentrations)
    fit = gpumix.fit(gammas(12, 3636), prior=prior, sampler=Sampler.paper(), engine=engine.name)
    assert fit.draws.sizes == {"chain": 2, "draw": 5000, "component": 30}
    assert fit.maps["si"] == pytest.approx(fit.maps["si_sample"].item(), 0.02)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.ones((9, 9, 9, 9)), {}, "shape"),
        (np.ones((3, 500)), {}, "at least 10 frames"),
        (np.ones(50, complex), {}, "real numbers"),
        (STACK, {"engine": "tpu"}, "engine must be one of"),
        (STACK, {"seed": -1}, "seed must be"),
        (STACK, {"keep": "some"}, "keep"),
        (STACK, {"fade_db": [3, np.nan]}, "fade_db"),
        (STACK, {"dark": np.ones((4, 3))}, r"dark has shape \(4, 3\)"),
        (STACK, {"sampler": Sampler(chains=200, draws=10**6)}, "the limit is 2 GiB"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(ValueError, match=message):
        gpumix.fit(data, **options)


def test_a_mistyped_option_gets_a_suggestion():
    with pytest.raises(TypeError, match="did you mean 'saturation'"):
        gpumix.fit(STACK, saturaton=9)


def test_asking_for_a_missing_gpu_says_why(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ValueError, match="cuda12 or cuda13 extra"):
        gpumix.fit(STACK, engine="cuda")
    assert gpumix.fit(STACK[:, 0, 0], sampler=BRIEF).maps.attrs["engine"] == "cpu"
