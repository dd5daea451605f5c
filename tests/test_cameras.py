"""Each trap that an instrument sets, and the right answer under default settings."""

import numpy as np
import pytest
from scipy import stats
from support.data import BRIEF, filmed, flags, gammas

import gpumix
from gpumix import Status

N = 3636


def si(x):
    return x.var(0) / x.mean(0) ** 2


def dark_frames(*shape):
    return filmed(np.zeros((400, *shape)), seed=9)


@pytest.mark.parametrize("kind", ["stack", "frame", "number"])
def test_the_dark_is_subtracted_without_wrapping(kind):
    light = 60 * gammas(1.5, (N, 1, 2))
    dark = {"stack": dark_frames(1, 2), "frame": np.full((1, 2), 64, np.uint16), "number": 64}
    maps = gpumix.fit(filmed(light), dark=dark[kind]).maps
    assert (filmed(light) < 64).any()
    np.testing.assert_allclose(maps["si"], si(light), 0.02)
    np.testing.assert_allclose(maps["mean"], light.mean(0), 0.01)


def test_noise_is_taken_out_of_the_si():
    light = 14 * gammas(5, (N, 4))
    counted = np.random.default_rng(3).poisson(4 * light) / 4
    maps = gpumix.fit(filmed(counted), dark=dark_frames(4), gain=4).maps
    assert (maps["si_sample"] > 1.12 * si(light)).all()
    np.testing.assert_allclose(maps["si"], si(light), 0.05)


def test_dim_pixels_are_flagged_and_pure_noise_is_not_sampled():
    maps = gpumix.fit(filmed([0, 7, 200] * gammas(4, (N, 3))), dark=dark_frames(3)).maps
    assert maps["status"].values.tolist() == [Status.DARK, Status.DARK, 0]
    assert (maps["iterations"] > 0).values.tolist() == [False, True, True]
    assert maps["si"][1] == pytest.approx(0.25, 0.15)


def test_no_peak_grows_at_the_detection_limit(engine):
    counts, levels = np.round(4 * gammas(6, (30_000, 4))), np.arange(3, 8)
    fit = gpumix.fit(counts, detection_limit=3.5, keep=50, engine=engine.name)
    ratios = fit.pdf(levels).mean(0) / (counts[..., None] == levels).mean((0, 1))
    np.testing.assert_allclose(ratios[1:], 1, 0.02)
    assert ratios[0] == pytest.approx(1, 0.2)  # the first hidden level
    np.testing.assert_allclose(fit.cdf(3.5), (counts < 3.5).mean(0), atol=0.004)


def test_saturation_is_found_and_censored(engine):
    light = 900 * gammas(4, (N, 12)) * gammas(1.9, (N, 12), seed=1)
    maps = gpumix.fit(filmed(light), dark=64, engine=engine.name).maps
    assert (maps["saturation"] == 4095).all()
    assert (maps["status"] & Status.SATURATED).all()
    assert np.median(maps["si_sample"] / si(light)) < 0.9
    assert np.median(maps["si"] / si(light)) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("given", "found"), [(None, 1.6), (1.5, 1.5), (np.inf, np.inf)])
def test_a_given_saturation_wins(given, found):
    fit = gpumix.fit(np.minimum(gammas(6, N), 1.6), saturation=given, sampler=BRIEF)
    assert fit.maps["saturation"] == found


def test_clean_data_shows_no_ceiling_or_floor():
    x = np.round(np.geomspace(4, 3000, 200) * gammas(10, (N, 200))) + 1
    maps = gpumix.fit(x, sampler=BRIEF, keep=2).maps
    assert not maps["samples_above"].any()
    assert not maps["samples_below"].any()


@pytest.mark.parametrize(("step_db", "floor_db"), [(1, -6), (1, -12), (0.1, -2), (3, -9)])
def test_a_power_meters_floor_hides_what_lies_under_it(step_db, floor_db):
    light = gammas(4, (N, 8)) * gammas(2, (N, 8), seed=1)
    decibels = np.round(10 * np.log10(light) / step_db) * step_db
    fit = gpumix.fit(10 ** (np.maximum(decibels, floor_db) / 10), keep=200)
    maps = fit.maps.squeeze()
    np.testing.assert_array_equal(maps["samples_below"], (decibels < floor_db + 0.01).sum(0))
    assert (maps["si"] / si(light)).mean() == pytest.approx(1, 0.07)
    margin = -10 * np.log10(np.quantile(light, 0.01))
    assert ((maps["fade_margin_low"] < margin) & (margin < maps["fade_margin_high"])).all()
    assert maps["fade_margin_extrapolated"].all()
    later = fit.fade_probability(3)["fade_probability"].squeeze()
    np.testing.assert_allclose(later, maps["fade_probability"].sel(fade_db=3), 0.05)


@pytest.mark.parametrize("off", [16, 60])
def test_a_steady_off_level_is_not_taken_for_a_floor(off):
    x = np.round(150 * gammas(30, (N, 4)))
    x[np.random.default_rng(0).random(x.shape) < 0.4] = off
    maps = gpumix.fit(x).maps
    np.testing.assert_allclose(maps["mean"], x.mean(0), 0.01)
    np.testing.assert_allclose(maps["si"], si(x), 0.03)


def test_a_margin_under_the_first_count_is_left_open():
    maps = gpumix.fit(np.round(2 * gammas(4, (N, 8))), dark=0).maps
    margin = -10 * np.log10(stats.gamma.ppf(0.01, 4, scale=1 / 4))
    assert ((maps["fade_margin_low"] < margin) & (margin < maps["fade_margin_high"])).all()


@pytest.mark.parametrize("marker", [0, -1, -999])
def test_dropouts_count_as_deep_fades(marker):
    x = gammas(50, N)
    x[::20] = 0
    maps = gpumix.fit(np.where(x == 0, marker, x)).maps
    assert maps["si"] == pytest.approx(si(x), 0.03)
    assert maps["fade_probability"].sel(fade_db=10) == pytest.approx(0.05, 0.1)


@pytest.mark.parametrize(
    ("recorded", "shape", "step"),
    [
        (lambda x: np.round(8 * x) / 8, 6, {"step": 1 / 8, "step_db": 0}),
        (lambda x: 10 ** (np.round(20 * np.log10(x)) / 20), 30, {"step": 0, "step_db": 0.5}),
    ],
    ids=["8 counts", "0.5 dB"],
)
def test_quantised_data_gives_a_smooth_density(recorded, shape, step):
    light = gammas(shape, N)
    fit, x = gpumix.fit(recorded(light)), np.linspace(0.01, 4, 1500)
    assert {name: fit.maps[name] for name in step} == pytest.approx(step)
    assert np.trapezoid(np.abs(fit.pdf(x) - stats.gamma.pdf(x, shape, scale=1 / shape)), x) < 0.06
    assert fit.maps["si"] == pytest.approx(si(light), 0.02)
    assert flags(fit) == 0


def test_a_coarse_step_that_is_given_is_obeyed():
    assert flags(gpumix.fit(gammas(100, 500), step=0.5)) == Status.COARSE


def test_the_papers_minimum_subtraction():
    x = gammas(12, N)
    maps = gpumix.fit(x, subtract_minimum=True).maps
    assert maps["si_sample"] == pytest.approx(si(x - x.min()), 1e-6)
    assert maps["si"] == pytest.approx(maps["si_sample"].item(), 0.02)


def test_missing_samples_are_left_out_and_counted():
    x = gammas(8, (1000, 2))
    x[::10], x[1::2, 1], x[1, 0] = np.nan, np.nan, np.inf
    maps = gpumix.fit(x).maps
    assert maps["samples_missing"].values.tolist() == [101, 600]
    assert maps["status"].values.tolist() == [0, Status.TOO_FEW_SAMPLES]
    np.testing.assert_allclose(maps["si"], 1 / 8, 0.15)


@pytest.mark.parametrize(("side", "dark"), [(8, None), (1, 64)])
def test_dropped_frames_are_not_fades(side, dark):
    frames = filmed(500 * gammas(20, (300, side, side)))
    frames[[5, 6, 200]] = 0
    maps = gpumix.fit(frames, dark=dark, sampler=BRIEF).maps
    assert (maps["samples_missing"] == 3).all()
    assert not maps["samples_below"].any()


def test_a_pedestal_is_flagged_when_no_dark_is_given():
    light = np.pad(np.full((6, 6), 300.0), 3) * gammas(8, (200, 12, 12))
    fit = gpumix.fit(filmed(light), sampler=BRIEF)
    status, lit = fit.maps["status"].values, light[0] > 0
    assert (status & Status.PEDESTAL).all()
    assert (status[~lit] & Status.DARK).all()
    assert not fit.maps["iterations"].values[~lit].any()
    assert "give a dark" in repr(fit)
    no_offset = gpumix.fit(filmed(light, offset=0), sampler=BRIEF).maps["status"]
    assert not (no_offset & Status.PEDESTAL).any()


def test_histograms_hold_every_uncensored_sample_in_whole_levels():
    x = np.round([10, 300, 300] * np.c_[gammas(20, (N, 2)), gammas(0.8, N)])
    fit = gpumix.fit(x, sampler=BRIEF)
    edges, count = fit.histogram["edges"].values, fit.histogram["count"].values
    np.testing.assert_array_equal(count.sum(1), N - fit.maps["samples_below"])
    np.testing.assert_allclose(edges % 1, 0.5, atol=1e-6)
    np.testing.assert_array_equal(count[1], np.histogram(x[:, 1], edges[1])[0])


def test_a_faint_dark_does_not_turn_deep_fades_into_dropped_frames():
    counts = np.random.default_rng(0).poisson(5 * gammas(1.5, N) + 0.05)
    maps = gpumix.fit(counts, dark=0.05, sampler=BRIEF).maps
    assert (maps["samples_missing"], maps["samples_below"]) == (0, (counts == 0).sum())


@pytest.mark.parametrize("noise", [0.5, 2])
def test_clipping_before_the_noise_is_found(noise):
    light = 3000 * gammas(12, N)
    fit = gpumix.fit(np.minimum(light, 4500) + np.random.default_rng(1).normal(0, noise, N))
    assert flags(fit) == Status.SATURATED
    assert fit.maps["si"] == pytest.approx(si(light), 0.06)


def test_two_steady_levels_are_not_clipping():
    keyed = np.where(gammas(1, N) < 1, 100.0, 1000) + np.random.default_rng(1).normal(0, 0.5, N)
    assert gpumix.fit(keyed, sampler=BRIEF).maps["samples_above"] == 0


def test_two_white_frames_are_flagged_with_a_sane_interval():
    fit = gpumix.fit(np.r_[np.rint(300 * gammas(12, N)), 4095, 4095])
    assert flags(fit) & Status.SATURATED
    assert 0.05 < fit.maps["si_low"] < fit.maps["si_high"] < 3


def test_a_dark_that_is_clipped_at_zero():
    light = 40 * gammas(12, (N, 4))
    dark = filmed(np.zeros((1000, 4)), seed=2, offset=0, noise=4)
    maps = gpumix.fit(filmed(light, offset=0, noise=4), dark=dark).maps
    np.testing.assert_allclose(maps["read_noise"], 4, 0.15)
    np.testing.assert_allclose(maps["si"], si(light), 0.07)


@pytest.mark.parametrize("stray", [0, 400])
def test_a_stray_frame_in_the_dark_is_left_out(stray):
    dark = dark_frames(2, 2)[:64]
    dark[3] = stray
    fit = gpumix.fit(filmed(60 * gammas(8, (200, 2, 2))), dark=dark, sampler=BRIEF)
    np.testing.assert_allclose(fit.maps["read_noise"], 2, 0.25)
    assert "Another 1 stood out" in repr(fit)


def test_an_instruments_overrange_marker_is_missing():
    x = gammas(12, 500)
    x[5] = 9.9e37
    assert gpumix.fit(x, sampler=BRIEF).maps["samples_missing"] == 1


def test_a_log_in_dbm_is_turned_into_power(tmp_path):
    power = 5 * gammas(12, 500)
    np.savetxt(tmp_path / "log.csv", 10 * np.log10(power), header="Power (dBm)", comments="")
    maps = gpumix.fit(tmp_path / "log.csv", sampler=BRIEF).maps
    assert maps["si_sample"] == pytest.approx(si(power), 1e-6)
    assert maps["mean"].attrs["units"] == "mW"
    assert "--units dBm" in repr(gpumix.fit(10 * np.log10(power) - 30))
    with pytest.raises(ValueError, match="convert it first"):
        gpumix.fit(power, units="dBuV")
