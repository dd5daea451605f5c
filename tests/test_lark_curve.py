"""`fit_curve` and `gpumix lark curve`, as users call them."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from support.builds import emulated_cupy
from support.lark_cases import KERNELS, TIMES, bursts, donoho_johnstone, norris, observe

import gpumix
from gpumix import Status
from gpumix.cli import main
from gpumix.lark import fit_curve
from gpumix.lark.curve import job, sample
from gpumix.lark.curve.chains import advance
from gpumix.simulation import autoregression

QUICK = {"warmup": 100, "draws": 100, "max_moves": 0}
TINY = {"warmup": 10, "draws": 10, "max_moves": 0}
X = np.linspace(0, 10, 120)
TRUTH = 3 + 8 * np.exp(-((X - 3) ** 2) / 0.5) - 5 * np.exp(-((X - 7) ** 2) / 0.18)
Y = TRUTH + np.random.default_rng(0).normal(0, 0.4, len(X))


@pytest.fixture(scope="module")
def fit():
    return fit_curve(X, Y)


def test_x_and_y_alone_find_the_pulses_and_the_noise(fit):
    assert (fit.maps["status"], fit.maps["count"]) == (0, 2)
    table = fit.pulses().query("probability > 0.5")
    np.testing.assert_allclose(table["time"], [3, 7], atol=0.05)
    np.testing.assert_allclose(table[["height", "width"]], [[8, 0.5], [-5, 0.3]], 0.12)
    np.testing.assert_allclose(fit.maps["noise"], 0.4, 0.15)
    low, high = fit.band()
    assert np.mean((low < TRUTH) & (high > TRUTH)) > 0.85
    assert np.median(high - low) < 0.5


def test_stored_curves_are_those_of_the_draws(fit):
    np.testing.assert_allclose(fit.mean(X[::-1])[::-1], fit.mean(), atol=1e-4)
    np.testing.assert_allclose(np.flip(fit.band(X[::-1]), 1), fit.band(), atol=1e-4)
    last = fit.draws.isel(chain=-1, draw=-1)
    z = (xr.DataArray(X, dims="x") - last["time"]) / last["width"]
    by_hand = (last["height"] * np.exp(-(z**2) / 2)).sum("pulse") + last["baseline"][0, 0]
    np.testing.assert_allclose(fit.samples(count=3)[-1], by_hand, atol=1e-3)
    assert fit.mean(X[5]).shape == ()


def test_another_height_gives_another_count_and_table(fit):
    assert fit.count(6.5).argmax("count") == 1
    assert len(fit.pulses(6.5).query("probability > 0.5")) == 1
    assert fit.pulses(1000).empty
    np.testing.assert_allclose(fit.count(float(fit.maps["count_height"])), fit.count(), atol=2e-3)


def test_units_and_order_do_not_matter(fit):
    order = np.random.default_rng(1).permutation(len(X))
    moved = fit_curve(1.7e9 + 1e-3 * X[order], 1e-15 * Y[order] + 1e-12)
    np.testing.assert_allclose((moved.mean() - 1e-12) * 1e15, fit.mean()[order], atol=0.1)
    times = moved.pulses().query("probability > 0.5")["time"]
    np.testing.assert_allclose((times - 1.7e9) * 1e3, [3, 7], atol=0.05)


def test_repeated_times_gaps_weights_and_a_trend():
    rng = np.random.default_rng(2)
    x = np.repeat(np.r_[rng.uniform(0, 4, 60), rng.uniform(6, 10, 60)], 2)
    weights, truth = rng.choice([1, 100], len(x)), x + 6 * np.exp(-((x - 2) ** 2) / 0.2)
    y = np.where(rng.random(len(x)) < 0.1, np.nan, rng.normal(truth, 2 / np.sqrt(weights)))
    fit = fit_curve(x, y, weights=weights, trend=True, **QUICK)
    assert np.sqrt(np.mean((fit.mean() - truth) ** 2)) < 0.1
    np.testing.assert_allclose(fit.maps["noise"], 2, 0.15)
    assert np.ptp(fit.band([5.0]), 0) > np.ptp(fit.band([8.0]), 0)
    widths = np.ptp(fit.predictive(), 0)
    assert np.median(widths[weights == 1]) == pytest.approx(2 * 1.96 * 2, rel=0.2)


def test_a_pulse_narrower_than_its_bins_keeps_its_area():
    rng = np.random.default_rng(3)
    edges = np.r_[np.arange(0, 20), np.arange(20, 24, 0.125), 24]
    fine = np.linspace(0, 24, 24_001)
    rate = 200 + 3000 * np.exp(-((fine - 9.3) ** 2) / (2 * 0.2**2))
    counts = rng.poisson(np.diff(np.interp(edges, fine, rate.cumsum() / 1000)))
    fit = fit_curve(np.c_[edges[:-1], edges[1:]], counts, noise="poisson", **QUICK)
    np.testing.assert_allclose(fit.maps["baseline"], 200, 0.1)
    assert fit.mean()[9] == pytest.approx(counts[9], rel=0.05)
    area = (fit.mean(fine[8000:11_000:10]) - 200).sum() / 100
    assert area == pytest.approx(3000 * 0.2 * np.sqrt(2 * np.pi), rel=0.15)


def test_channels_share_a_pulse_with_its_lag_and_its_incident_spectrum():
    x, logs, shares = np.linspace(0, 20, 160), np.log([0.5, 1, 2]), np.array([0.5, 0.3, 0.2])
    response = np.array([[1, 0.4, 0.2], [0, 0.6, 0.3], [0, 0, 0.5]])
    bands = 3000 * shares * norris((x[:, None] + 0.4 * logs - 6) * np.exp(0.3 * logs), 0, 4, 1.5)
    counts = np.random.default_rng(4).poisson(100 + bands @ response.T)
    model = {"kernel": "norris", "levy": "stable", "noise": "poisson"}
    fit = fit_curve(x, counts, energies=[50, 100, 200], response=response, **model, **QUICK)
    (pulse,) = fit.pulses().query("probability > 0.5").to_dict("records")
    assert (pulse["time"], pulse["lag"]) == pytest.approx((6, 0.4), abs=0.05)
    np.testing.assert_allclose([pulse[f"share_{band}"] for band in range(3)], shares, atol=0.02)
    assert float(fit.draws["narrowing"].mean()) == pytest.approx(0.3, abs=0.05)
    assert np.std(fit.mean(x[::2]) - (100 + bands @ response.T)[::2]) < 5  # the noise is over 10


@pytest.mark.parametrize(
    ("pulses", "noise"), [(3, "poisson"), (0, "negative-binomial"), (3, "gamma")]
)
def test_bursts_are_counted_and_fresh_points_covered(engine, pulses, noise):
    rng = np.random.default_rng(5)
    x, rates = bursts(rng, 10, pulses, points=383)
    y, model = observe(rng, rates, noise), {"kernel": "norris", "levy": "stable", "noise": noise}
    fit = fit_curve(x[::2], y[::2], engine=engine.name, **model, **QUICK)
    assert np.mean(fit.maps["count"].values == pulses) >= 0.9
    low, high = fit.predictive(x[1::2])
    assert 0.92 < np.mean((low <= y[1::2].T) & (high >= y[1::2].T)) < 0.98


@pytest.mark.parametrize(
    ("name", "wavelets"),
    [("blocks", 0.096), ("bumps", 0.303), ("heavisine", 0.12), ("doppler", 0.205)],
)
def test_even_a_short_run_beats_the_published_wavelets(name, wavelets):
    truth = donoho_johnstone(name)
    y = truth + np.random.default_rng(1).normal(size=len(truth))
    fit = fit_curve(TIMES, y, kernel=KERNELS[name], warmup=200, draws=200, max_moves=0)
    assert np.mean((fit.mean() - truth) ** 2) < wavelets
    assert fit.maps["correlation"] == 1


def test_each_chain_pairs_the_same_steps_into_boxes_in_either_way():
    steps = 20 * (abs(X - 5) < 1) + 20 * (abs(X - 5) < 3)  # nested, or else 2 to 6 and 4 to 8
    draws = fit_curve(X, Y - TRUTH + steps, kernel="box", **QUICK).draws
    for time, width in (5, 3), (4, 2):
        found = (abs(draws["time"] - time) < 0.1) & (abs(draws["width"] - width) < 0.1)
        assert (found.any("pulse").mean("draw") > 0.1).all()


def test_a_narrowing_that_has_not_mixed_is_flagged(monkeypatch):
    def drifting(*arguments):
        chains, kept = advance(*arguments)
        kept.states["narrowing"].sort()
        return chains, kept

    y = np.random.default_rng(0).normal(size=(40, 2))  # with no pulse, no curve shows it
    options = {"channels": True, "expected_pulses": 0.1, "warmup": 20, "max_moves": 0}
    assert fit_curve(None, y, **options).maps["status"] == 0
    monkeypatch.setattr(sample, "advance", drifting)
    assert fit_curve(None, y, **options).maps["status"] == Status.UNCONVERGED


def test_correlated_noise_is_not_taken_for_pulses():
    rng, x = np.random.default_rng(6), np.arange(3000.0)
    noise = autoregression(rng.normal(size=len(x)), 0.9)
    y = noise + 10 * np.exp(-(((x - 1000) / 30) ** 2) / 2)
    fit = fit_curve(x, y, height=2, **QUICK)
    assert fit.maps["status"] & Status.CORRELATED
    assert fit.maps["correlation"] == pytest.approx(19, rel=0.4)
    assert fit.maps["count"] == 1
    assert (
        fit_curve(x, y, height=2, correlation=1, max_pulses=60, **TINY | {"warmup": 40}).maps[
            "count"
        ]
        > 3
    )


def test_an_unconverged_series_runs_on_until_its_moves_are_spent():
    short = fit_curve(X, Y, **TINY).maps
    longer = fit_curve(X, Y, **TINY | {"max_moves": 50_000}).maps
    assert short["status"] == longer["status"] == Status.UNCONVERGED  # 20 draws are too few
    assert short["moves"] < 25_000 < longer["moves"] <= 50_000


def test_an_unconverged_series_with_edges_is_cooled_again_within_its_moves():
    longer = fit_curve(X, Y, kernel="exponential", **TINY | {"chains": 1, "max_moves": 10**6}).maps
    assert 500_000 < longer["moves"] <= 10**6


def test_named_dimensions_give_the_times_and_the_channels():
    y = xr.DataArray([Y, Y / 2], {"time": X**2}, ("channel", "time"))
    fit = fit_curve(None, y, **TINY)
    np.testing.assert_array_equal(fit.curve["time"], X**2)
    assert (fit.shape, fit.mean().shape, fit.maps.attrs["frames"]) == ((), (len(X), 2), len(X))


def test_too_little_room_is_flagged():
    assert fit_curve(X, Y, max_pulses=2, **TINY).maps["status"] & Status.CROWDED


def test_a_bad_series_gets_a_status_and_sinks_no_other():
    good = np.random.default_rng(7).poisson(20, len(X)).astype(float)
    y = np.c_[good, 0 * good, good - 20, good + 0.5, np.where(X < 0.3, good, np.nan)]
    fit = fit_curve(X, y, noise="poisson", **TINY)
    wrong = [Status.CONSTANT, Status.INVALID, Status.INVALID, Status.TOO_FEW_SAMPLES]
    np.testing.assert_array_equal(fit.maps["status"][1:], wrong)
    assert np.isnan(fit.mean([1.0, 2.0])).any(1).tolist() == [False, True, True, True, True]
    with pytest.raises(ValueError, match="not fitted: it is constant"):
        fit[1].plot()


def test_sparse_counts_keep_their_empty_frames():
    stack = np.random.default_rng(8).poisson(0.01, (400, 8, 8))
    fit = fit_curve(None, stack, noise="poisson", region="0:8,0:8", chains=1, **TINY)
    assert not fit.curve["observed"].isnull().any()


def test_a_stack_is_tiled_stored_and_resumed_without_changing_it(tmp_path, monkeypatch):
    stack = Y[:, None, None] + np.random.default_rng(9).normal(0, 0.1, (len(X), 2, 3))
    options = {"mask": np.array([[0, 1, 1], [1, 1, 1]]), "weights": 1 + X, "threads": 1, **TINY}
    whole = fit_curve(X, stack, **options)

    calls, run = [], job.CurveJob.__call__

    def failing_once(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return run(*arguments)

    monkeypatch.setattr(job.CurveJob, "__call__", failing_once)
    options |= {"out": tmp_path / "out.zarr", "tile": 1}
    with pytest.raises(KeyboardInterrupt):
        fit_curve(X, stack, **options)
    with pytest.raises((ValueError, FileExistsError), match="x, bins or weights"):
        fit_curve(X + 1, stack, **options)
    fit_curve(X, stack, **options)
    assert len(calls) < 3 + 5

    stored = gpumix.open(options["out"])
    xr.testing.assert_equal(stored.draws, whole.draws)
    pd.testing.assert_frame_equal(stored.pulses(), whole.pulses())
    np.testing.assert_array_equal(stored[1, 2].predictive(), whole[1, 2].predictive())
    assert stored.maps["status"][0, 0] == Status.MASKED
    assert stored.mean([1.0, 2.0, 3.0, 4.0]).shape == (2, 3, 4)


@pytest.mark.parametrize("options", [{"engine": "reference"}, {"rungs": 3}], ids=str)
def test_the_reference_and_a_ladder_run_a_whole_fit(fit, options):
    own = fit_curve(X, Y, warmup=40, draws=8, max_moves=0, chains=1, moves_per_pulse=10, **options)
    assert np.std(own.mean() - fit.mean()) < 0.3


@pytest.mark.skipif(sys.platform != "linux", reason="the warp emulator needs Linux")
def test_a_whole_fit_runs_through_the_cuda_engine():
    short = {"warmup": 2, "draws": 4, "max_moves": 0, "chains": 1, "moves_per_pulse": 5}
    with emulated_cupy():
        found = fit_curve(X, Y, **short)
    assert found.maps.attrs["engine"] == "cuda"
    assert np.ptp(found.mean()) > 1
    np.testing.assert_allclose(found.mean(), fit_curve(X, Y, engine="cpu", **short).mean(), 0, 0.05)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X[1:], Y, {}, "time is the first axis"),
        (X * np.nan, Y, {}, "x must be finite"),
        (X * 0, Y, {}, "x must vary"),
        (X, Y, {"kernel": "haar"}, "kernel must be one of"),
        (X, Y, {"noise": "poisson"}, "needs counts"),
        (X, Y, {"noise": "gamma"}, "needs values above zero"),
        (X, Y, {"noise": "poisson", "levy": "cauchy"}, "needs a positive curve"),
        (X, Y, {"exposure": 2}, "takes weights, not exposure"),
        (X, Y, {"bin_width": -1}, "must not be negative"),
        (X, Y, {"min_width": 2, "max_width": 1}, "max_width must exceed"),
        (X, Y, {"within": (20, 30)}, "within must hold"),
        (X, Y, {"channels": True}, "with channels, y must be"),
        (X, np.ones((len(X), 9)), {"channels": True}, "at most 8 channels"),
        (X, np.c_[Y, Y], {"energies": [1, 2, 3]}, "energies must be 2"),
        (X, np.c_[Y, Y], {"response": np.eye(3)}, "with 2 rows"),
        (X, Y, {"draws": 10**5, "max_pulses": 4096}, "GiB"),
    ],
)
def test_bad_input_is_refused_by_name(x, y, options, message):
    with pytest.raises(ValueError, match=message):
        fit_curve(x, y, **options)


def test_plots_show_what_was_found(fit):
    curve, draws, count, pulses = Figure().subplots(4)
    np.testing.assert_allclose(fit.plot(curve).lines[1].get_ydata(), fit.mean())
    assert len(fit.plot(draws, samples=5).lines) == 1 + 5
    assert sum(bar.get_height() for bar in fit.plot_count(count).patches) == pytest.approx(1)
    dots = fit.plot_pulses(pulses).collections[-1].get_offsets()
    np.testing.assert_allclose(dots, fit.pulses()[["time", "height"]])


def command(capsys, *arguments):
    quick = ["--warmup", "100", "--draws", "100", "--max-moves", "0", "--no-progress", "--json"]
    code = main(["lark", "curve", *map(str, arguments), *quick])
    printed = capsys.readouterr()
    return json.loads(printed.out) if code == 0 else printed.err


def test_the_command_takes_a_tables_first_column_for_x(tmp_path, capsys):
    pd.DataFrame({"time (s)": X, "signal": Y}).to_csv(tmp_path / "a.csv", index=False)
    found = command(
        capsys, tmp_path / "a.csv", "-o", tmp_path / "a.zarr", "--plot", tmp_path / "a.png"
    )
    times = [pulse["time"] for pulse in found["pulses"] if pulse["probability"] > 0.5]
    np.testing.assert_allclose(times, [3, 7], atol=0.1)
    assert (tmp_path / "a.png").stat().st_size > 10_000
    assert main(["info", str(tmp_path / "a.zarr")]) == 0
    assert "LARK fit of one series" in capsys.readouterr().out
    assert "has no 'volts'" in command(capsys, tmp_path / "a.csv", "--y", "volts")


def test_the_command_reads_binned_rates_in_channels_and_plain_stacks(tmp_path, capsys):
    counts = np.random.default_rng(10).poisson(np.c_[TRUTH + 3, TRUTH + 3] * 10)
    np.savez(tmp_path / "a.npz", edges=np.c_[X, X + 0.05], rates=counts / 0.05)
    flags = "--x", "edges", "--rates", "--channels", "--within", "0,5", "--noise", "poisson"
    assert command(capsys, tmp_path / "a.npz", *flags, "-o", tmp_path / "a.zarr")["series"] == 1
    np.testing.assert_array_equal(gpumix.open(tmp_path / "a.zarr").curve["observed"].T, counts[:60])

    np.save(tmp_path / "stack.npy", counts.reshape(-1, 1, 2))
    assert command(capsys, tmp_path / "stack.npy")["fitted"] == 2
