"""Held-out comparisons, against the same scores worked out by hand."""

import json
from dataclasses import fields
from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from support.rival_cases import comb, simulate

import gpumix
from gpumix import Status, rivals
from gpumix.calibration.calibrate import calibrate
from gpumix.calibration.pixels import Pixels
from gpumix.cli import main
from gpumix.comparison import scoring
from gpumix.comparison.folds import assign_folds, hold_out
from gpumix.comparison.job import CompareJob
from gpumix.comparison.verdict import NO_CLEAR_WINNER, NOT_COMPARED, judge
from gpumix.sampling.figures import Figure
from gpumix.settings import Camera
from gpumix.settings.comparison import Folding

SHORT = gpumix.Sampler(warmup=40, draws=60, extensions=0)
PAIR = ["gamma", "lognormal"]
compare = partial(gpumix.compare, sampler=SHORT, threads=1, progress=False)


def test_scores_are_scipys_in_the_datas_units():
    x = 1e-12 * simulate("k", 1, 1001)[0]
    fold = np.arange(1001) * 4 // 1001
    scores = compare(x, models=PAIR, folds=4)["log_likelihood"]
    for name, peer in {"gamma": stats.gamma, "lognormal": stats.lognorm}.items():
        fits = [peer.fit(x[fold != i], floc=0) for i in range(4)]
        expected = [peer.logpdf(x[fold == i], *fit).sum() for i, fit in enumerate(fits)]
        np.testing.assert_allclose(scores.sel(model=name), expected, rtol=0, atol=0.02)


def test_censored_samples_score_their_tail():
    x = np.minimum(simulate("gamma", 1, 600)[0], 1.4)
    result = compare(x, models=PAIR, folds=2, detection_limit=0.6)
    held, rest = np.split(x, 2)
    data = stats.CensoredData(
        rest[(rest > 0.6) & (rest < 1.4)],
        left=np.full((rest <= 0.6).sum(), 0.6),
        right=rest[rest == 1.4],
    )
    peer = stats.gamma(*stats.gamma.fit(data, floc=0))
    tails = peer.logcdf(0.6), peer.logsf(1.4)
    expected = np.select([held <= 0.6, held == 1.4], tails, peer.logpdf(held)).sum()
    assert result["log_likelihood"][0, 0] == pytest.approx(expected, abs=0.02)


def test_the_mixture_scores_as_a_fit_to_the_other_folds_does():
    x = 50 * simulate("three", 1, 1500)[0]
    copies = np.tile(x[:, None], 8)  # one chain's score has a Monte Carlo error near half a nat
    result = compare(copies, models=["mixture", "gamma"], folds=3, sampler=None)
    result = result.sel(model="mixture").mean("series")
    fit = gpumix.fit(copies[500:], keep=100, threads=1, progress=False)
    draws = {name: fit.draws[name].values for name in ("weight", "shape", "mean")}
    each_draw = rivals.build("gamma_mixture", **draws).logpdf(x[:500]).sum(-1)
    assert result["log_likelihood"][0] == pytest.approx(fit.logpdf(x[:500]).sum() / 8, abs=1)
    assert result["paper_log_likelihood"][0] == pytest.approx(each_draw.mean(), abs=1)
    assert (result["paper_log_likelihood"] < result["log_likelihood"]).all()


def test_the_chain_of_a_fold_finds_every_mode():
    brief, patient = (
        compare(comb(7), models=["mixture", "gamma"], sampler=gpumix.Sampler(warmup=warmup))
        for warmup in (gpumix.Sampler().warmup, 1500)
    )
    assert abs((brief - patient)["log_likelihood"][0].sum()) < 4


def test_splines_through_a_few_samples_stand_for_them_all(monkeypatch):
    interpolated, errors = scoring._log_densities, []

    def checked(predictive, split):
        found = interpolated(predictive, split)
        points = np.where(split.uncensored, split.held_out, 1)
        exact = predictive.log_averages(Figure.LOG_DENSITY, points)
        errors.append(np.abs(np.where(split.uncensored, found - exact, 0).sum(2)).max())
        return found

    monkeypatch.setattr(scoring, "_log_densities", checked)
    x = [simulate(name, 1, 1200)[0] for name in ("bimodal", "dropout", "k", "narrow")]
    compare(np.transpose([*x, np.rint(20 * x[2])]), models=["mixture", "gamma"], folds=2)
    compare(comb(4), models=["mixture", "gamma"])
    assert max(errors) < 0.1


@pytest.mark.parametrize("camera", [Camera(), Camera(subtract_minimum=True)])
def test_nothing_in_a_fold_informs_its_fit(camera):
    raw = np.rint(40 * simulate("gamma", 1, 600)).repeat(4, 0)
    held = np.tile(np.arange(600) < 200, (4, 1))
    raw[1, :200] *= 30.123  # another mean, and no steps
    raw[2, :100] = 4095
    raw[3, :200] -= 40
    pixels = Pixels.bare(raw)
    split = hold_out(pixels, calibrate(pixels, camera), held, camera)
    for field in fields(split.training):
        values = getattr(split.training, field.name)
        np.testing.assert_array_equal(values, values[[0] * 4], field.name)
    assert not split.refusal.any()
    assert split.above[2].sum() == 100
    assert (split.low > 0).all()


def test_folds_share_out_the_frames_that_are_present():
    signal, keys = np.ones((2, 90)), np.array([1, 2])
    signal[:, :30] = np.nan
    contiguous = assign_folds(signal, keys, Folding(3))
    assert contiguous[0].tolist() == [-1] * 30 + [0] * 20 + [1] * 20 + [2] * 20
    shuffled = assign_folds(signal, keys, Folding(3, "random"))
    np.testing.assert_array_equal(np.sort(shuffled), contiguous)
    assert (shuffled[:, :30] == -1).all()
    assert (np.diff(shuffled) != 0).sum() > 40


def test_the_mixture_wins_only_where_it_should():
    x = np.vstack([simulate(name, 2) for name in ("gamma", "three", "dropout")])
    result = compare(x.T)
    assert result["winner"].values.tolist() == [NO_CLEAR_WINNER] * 2 + [0] * 4
    assert (result["ks_p_value"][2:, 1:] < 0.01).all()
    assert (result["ks_p_value"][:, 0] > 0.001).all()
    assert (result["histogram_rms"][2:].argmin("model") == 0).all()
    assert result.summary()["models"]["mixture"]["wins"] == 4 / 6
    assert "No clear winner in 2 of 6 series" in repr(result)
    assert "Winner: mixture" in repr(result.isel(series=3))


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_errors_match_the_scatter_of_the_difference(correlation):
    x = simulate("weak", 100, 1500, correlation)
    result = compare(x.T, models=["gamma", "k"], folds=3).sel(model="k")
    reported = np.sqrt((result["difference_error"] ** 2).mean())
    assert 0.85 < reported / result["difference"].std() < 1.4


@pytest.mark.parametrize(("elsewhere", "winner"), [(0.5, 0), (0.0, NO_CLEAR_WINNER)])
def test_one_impossible_sample_neither_saves_nor_sinks_a_model(elsewhere, winner):
    scores = np.random.default_rng(0).normal(0, 0.1, (1, 2, 600))
    scores[0, 1] -= elsewhere
    scores[0, 1, 7] = -np.inf
    found = judge(scores, np.ones((1, 600), bool), scores.reshape(1, 2, 6, -1).sum(3))
    assert found["winner"] == winner


def test_samples_beyond_a_fitted_cliff_leave_the_scores_finite():
    x = np.sort(simulate("gamma", 1, 90)[0])  # so that the last fold lies above all the others
    result = compare(x, models=["lognormal", "exponentiated_weibull"], folds=2)
    assert result["log_likelihood"][1, 1] < -10_000
    for name in "log_likelihood", "difference", "difference_error":
        assert np.isfinite(result[name]).all()


def test_curves_and_parameters_describe_the_whole_series():
    x = 300 * simulate("gamma_gamma", 1, 800)[0]
    result = compare(x, models="mixture,gamma,kde", folds=2, method="moments")
    assert result["gamma_shape"] == pytest.approx(x.mean() ** 2 / x.var())
    gamma = rivals.build("gamma", shape=result["gamma_shape"], mean=result["gamma_mean"])
    np.testing.assert_allclose(result["density"][1], gamma.pdf(result["intensity"]))
    np.testing.assert_allclose(np.trapezoid(result["density"], result["intensity"]), 1, atol=0.02)
    np.testing.assert_array_equal(np.histogram(x, result["edges"])[0], result["count"])


def test_bad_pixels_get_a_status_and_leave_the_others_alone():
    x = np.rint(50 * simulate("gamma", 7, 240)).T
    x[:, 1], x[:, 2], x[80:, 3], x[:100, 4], x[:80, 5] = 7, np.nan, 50, np.nan, 0
    x[:80, 6] = 50
    result = compare(x, folds=3)
    assert (result["winner"] == NOT_COMPARED).values.tolist() == [0, 1, 1, 1, 0, 0, 0]
    assert result["status"][3] & Status.CONSTANT  # only once the first fold is held out
    assert result["samples"][4] == 140
    assert np.isfinite(result["log_likelihood"][[0, 4, 5, 6]]).all()
    assert result["log_likelihood"][1:4].isnull().all()
    assert "Nothing could be compared" in repr(result.isel(series=1))
    alone = compare(x[:, 0], folds=3)
    np.testing.assert_array_equal(alone["log_likelihood"], result["log_likelihood"][0])


def test_an_interrupted_run_resumes_and_reopens(tmp_path, monkeypatch):
    x, mask = simulate("weak", 6, 200).T.reshape(200, 2, 3), np.arange(6).reshape(2, 3) > 0
    options = {"models": ["mixture", "gamma"], "folds": 2, "window": 100, "mask": mask}
    whole, calls = CompareJob.__call__, []

    def counted(job, engine, pixels):
        calls.append(len(pixels))
        if len(calls) == 4:
            raise KeyboardInterrupt
        return whole(job, engine, pixels)

    expected = compare(x, **options)
    monkeypatch.setattr(CompareJob, "__call__", counted)
    with pytest.raises(KeyboardInterrupt):
        compare(x, **options, tile=1, out=tmp_path / "c.zarr")
    compare(x, **options, tile=1, out=tmp_path / "c.zarr")
    assert len(calls) < 4 + 5
    opened = gpumix.open(tmp_path / "c.zarr")
    xr.testing.assert_equal(opened, expected)
    assert opened["log_likelihood"].dims == ("window", "y", "x", "model", "fold")
    assert repr(opened) == repr(expected)
    for derived in opened[["difference"]], opened.sel(model="gamma"), opened.mean("fold"):
        assert "Data variables" in repr(derived)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds must be"),
        ({"folds": 2, "frames": "0:15"}, "too few for 2 folds"),
        ({"models": ["gamma"]}, "at least two"),
        ({"models": ["gamma", "gamma_laguerre"]}, "not 'gamma_laguerre'"),
        ({"split": "shuffled"}, "split must be"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compare(simulate("gamma", 1, 100)[0], **options)


def test_the_command(tmp_path, capsys):
    np.save(tmp_path / "x.npy", simulate("lognormal", 1)[0])
    command = ["compare", str(tmp_path / "x.npy"), "--models", "gamma,lognormal", "--threads", "1"]
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["winner"] == "lognormal"
    assert main([*command, "-o", str(tmp_path / "c.zarr")]) == 0
    assert main(["info", str(tmp_path / "c.zarr")]) == 0
    assert capsys.readouterr().out.count("Winner: lognormal.") == 2


def test_absurd_values_do_not_sink_a_comparison():
    x = simulate("gamma", 5, 120).T
    x[7, 1], x[7, 2], x[:, 3], x[7, 4] = 1e300, 1e30, 1e-300 * x[:, 3], 1e-300
    result = compare(x, folds=3)
    compared = result["winner"].values != NOT_COMPARED
    assert compared[0]
    assert (result["log_likelihood"].values[compared] < np.inf).all()
    assert result["status"].values[~compared].all()
