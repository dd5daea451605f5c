"""Plots draw a result's own numbers, whatever its shape."""

import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from arviz_stats import ess
from PIL import Image
from scipy import stats
from support.plot_cases import BRIGHTEST, DEAD, DRIFTING, FITS, QUICK, frames, result, series

import gpumix
from gpumix import plot
from gpumix.cli import main
from gpumix.cli.plot import PLOTS
from gpumix.pipeline.store import save_groups
from gpumix.plot.files import new_figure
from gpumix.sweeping.table import headlines


@pytest.fixture
def ax():
    return new_figure().add_subplot()


def line(ax, label):
    (found,) = [own for own in ax.lines if own.get_label() == label]
    return found.get_xydata().T


def band(ax, x):
    """The lower and upper sides of the first filled band."""
    corners = ax.collections[0].get_paths()[0].vertices
    heights = [corners[corners[:, 0] == at, 1] for at in x]
    return np.array([[own.min(), own.max()] for own in heights]).T


def test_matplotlib_loads_only_for_a_plot():
    code = (
        "import sys, gpumix, gpumix.cli; gpumix.cli.build_parser(); "
        "assert 'numpy' not in sys.modules; gpumix.Fit; "
        "assert not {'matplotlib', 'cupy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_map_greys_the_flagged_and_scales_to_the_clean(ax):
    maps = result("frame").maps
    grey, coloured = (image.get_array() for image in result("frame").plot.map("mean", ax=ax).images)
    clean = maps["status"].values == 0
    assert not clean[DRIFTING]
    np.testing.assert_array_equal(~coloured.mask, clean)
    assert not grey.mask[DRIFTING]
    assert grey.mask[DEAD]
    limits = np.quantile(maps["mean"].values[clean], [0.02, 0.98])
    np.testing.assert_allclose(ax.images[1].get_clim(), limits, 1e-6)
    np.testing.assert_allclose(coloured[clean], maps["mean"].values[clean].clip(*limits), 1e-6)


def test_a_map_picks_by_label_and_keeps_the_recordings_coordinates(ax):
    fit = result("windows")
    fit.plot.map("fade_probability", fade_db=6, window=400, limits=(0, 1), grey=False, ax=ax)
    np.testing.assert_array_equal(ax.images[1].get_array(), fit.maps["fade_probability"][1, ..., 1])
    assert tuple(ax.images[1].get_extent()) == (1.5, 4.5, 2.5, 0.5)
    assert "window = 400" in ax.get_title("left")


def test_the_status_map_names_each_pixel(ax):
    image = result("frame").plot.map("status", ax=ax).images[0]
    names = np.array([label.get_text() for label in image.colorbar.ax.get_yticklabels()])
    shown = names[image.get_array()]
    assert (shown[DEAD], shown[BRIGHTEST]) == ("constant", "clean")
    assert "drifting" in shown[DRIFTING]


@pytest.mark.parametrize("scale", ["log", "linear", "loglog"])
def test_a_density_is_the_fits_over_the_samples(ax, scale):
    fit = result("one")
    x, density = line(fit.plot.density(scale=scale, ax=ax), "DP-GaMM")
    np.testing.assert_allclose(density, fit.pdf(x), 1e-4)
    heights, edges, _ = ax.patches[0].get_data()
    np.testing.assert_allclose(heights, np.histogram(series(), edges, density=True)[0], 1e-4)
    assert (ax.get_xscale(), ax.get_yscale()).count("log") == scale.count("log")

    low, high = band(ax, x)
    shape = np.linspace(3, 20, 20)[6]
    truth = stats.gamma.pdf(x, shape, scale=50 / shape)
    assert ((low < truth) & (truth < high)).mean() > 0.6
    assert (high / low)[density.argmax()] < 1.3


def test_components_are_those_of_the_likeliest_draw(ax):
    fit = result("one")
    x, heaviest = line(fit.plot.density(ax=ax), "components")
    part = fit.best.isel(component=int(fit.best["weight"].values.argmax()))
    weight, shape, mean = (float(part[name]) for name in ("weight", "shape", "mean"))
    np.testing.assert_allclose(heaviest, weight * stats.gamma.pdf(x, shape, 0, mean / shape), 1e-3)
    assert len(ax.lines) == 1 + (fit.best["weight"] >= 0.01).sum()


def test_censored_samples_are_shaded_and_left_out_of_the_bars(ax):
    pixel = result("all flagged")[0, 0]
    heights, edges, _ = pixel.plot.density(ax=ax).patches[0].get_data()
    clipped = (frames()[:, 1, 0] >= 60).sum()
    assert heights @ np.diff(edges) == pytest.approx(1 - clipped / 800)
    assert f"{clipped} censored as saturated" in ax.get_legend_handles_labels()[1]


def test_the_default_series_is_the_brightest_clean_one(ax):
    assert result("frame").plot.density(ax=ax).get_title("left") == "y = 2, x = 4"


def test_rivals_overlay_a_fit_and_a_comparison_alike(ax):
    rival = gpumix.rivals.fit("lognormal", series())
    x, density = line(result("one").plot.density(rivals=[rival], ax=ax), "lognormal")
    np.testing.assert_allclose(density, rival.pdf(x))
    ax.clear()
    x, density = line(plot.rivals(result("comparison"), ["lognormal"], ax=ax), "lognormal")
    np.testing.assert_allclose(density, rival.pdf(x), 1e-2)


def test_scores_stand_beside_their_models(ax):
    comparison = result("comparison")
    plot.scores(comparison, ax=ax)
    drawn = {row: x for bars in ax.containers for x, row in bars.lines[0].get_xydata()}
    row = [label.get_text() for label in ax.get_yticklabels()].index("lognormal")
    assert drawn[row] == comparison["difference"].sel(model="lognormal") < 0
    assert drawn[0] == 0


@pytest.mark.parametrize(
    ("draw", "name"), [(plot.fades, "fade_probability"), (plot.bit_errors, "bit_error_rate")]
)
def test_link_curves_are_dashed_beyond_the_data(ax, draw, name):
    x, solid = line(draw(result("one"), ax=ax), "DP-GaMM")
    found = getattr(result("one"), name)(x)
    beyond = found[f"{name}_extrapolated"].values
    assert 0 < beyond.mean() < 1
    np.testing.assert_array_equal(solid, found[name].where(~beyond))
    np.testing.assert_array_equal(line(ax, "extrapolated")[1][beyond], found[name][beyond])


def test_fades_show_the_share_of_samples(ax):
    depths, shares = line(result("one").plot.fades(ax=ax), "samples")
    limits = float(result("one").maps["mean"]) * 10 ** (-depths / 10)
    np.testing.assert_allclose(shares, (series()[:, None] < limits).mean(0))


def test_traces_and_autocorrelations_follow_each_chain(ax):
    fit = result("one")
    chain = fit.to_arviz().posterior["mean"].values[1]
    np.testing.assert_array_equal(line(fit.plot.trace("mean", ax=ax), "chain 1")[1], chain)
    ax.clear()
    centred = chain - chain.mean()
    drawn = line(fit.plot.autocorrelation("mean", ax=ax), "chain 1")[1]
    assert drawn[3] == pytest.approx(centred[3:] @ centred[:-3] / (centred @ centred))


def test_si_by_radius_draws_the_rings(ax):
    fit = result("windows")
    drawn = line(fit.plot.si_by_radius(centre=(1, 3), window=400, ax=ax), "median of the ring")
    np.testing.assert_array_equal(drawn[1], fit.si_by_radius((1, 3))["si"][1])


def test_sweep_plots_sort_their_axis_and_total_the_folds(ax):
    sweep = result("sweep")
    totals = sweep["log_likelihood"].sum("fold")
    x, y = line(plot.sweep_curves(sweep, "log_likelihood", ax=ax), "seed = 2")
    np.testing.assert_array_equal(x, [0.1, 1, 10])
    np.testing.assert_allclose(y, totals.sel(seed=2, concentration=x))
    ax.clear()
    np.testing.assert_allclose(
        plot.sweep_grid(sweep, "log_likelihood", ax=ax).images[0].get_array(), totals.T
    )
    assert [label.get_text() for label in ax.get_xticklabels()] == ["10", "0.1", "1"]


def test_a_swept_frame_gives_medians_over_the_same_pixels(ax):
    sweep = result("swept frame").copy(deep=True)
    sweep["status"][1, 1, 2] = gpumix.Status.UNCONVERGED
    clean = (sweep["status"].values == 0).all(0)
    drawn = plot.sweep_curves(sweep, ax=ax).lines[0].get_ydata()
    np.testing.assert_allclose(drawn, np.median(sweep["si"].values[:, clean], 1))
    np.testing.assert_array_equal(headlines(sweep)["si"], drawn)


def test_windows_that_do_not_line_up_all_count(ax):
    sweep = gpumix.sweep(series(), {"window": [200, 800]}, **QUICK)
    drawn = plot.sweep_curves(sweep, ax=ax).lines[0].get_ydata()
    np.testing.assert_allclose(drawn, np.nanmedian(sweep["si"], 1))


@pytest.mark.parametrize("case", FITS)
def test_every_shape_of_fit_can_be_drawn(case):
    fit, figure = result(case), new_figure((12, 6))
    axes = figure.subplots(2, 3).ravel()
    for draw, ax in zip(
        (fit.plot, fit.plot.density, fit.plot.fades, fit.plot.trace), axes, strict=False
    ):
        assert draw(ax=ax).has_data()
    if fit.dims:
        assert fit.plot.map("status", ax=axes[4]).has_data()
    figure.set_layout_engine("none")
    figure.draw_without_rendering()


def test_a_map_of_nothing_says_so(ax):
    assert result("masked").plot.map(ax=ax).get_title("left") == "nothing was fitted"


def test_a_users_words_are_not_mathematics(ax):
    data = xr.DataArray(frames()[:, 1, :2], dims=("time", "series"), attrs={"units": r"$\bad{$"})
    fit = gpumix.fit(data.assign_coords(series=["a", "$_$"]), **QUICK)
    fit.plot.density(series="$_$", ax=ax).figure.draw_without_rendering()
    assert ax.get_xlabel() == r"intensity (\$\bad{\$)"
    fit.plot.map("mean", ax=new_figure().add_subplot()).figure.draw_without_rendering()


@pytest.mark.parametrize(
    ("draw", "case", "options", "message"),
    [
        (plot.map, "one", {}, "one series has no map"),
        (plot.map, "frame", {"name": "sii"}, "no map 'sii'; there are status, mean, si,"),
        (plot.map, "frame", {"name": "fade_probability", "fade_db": 7}, "it has 3, 6, 10"),
        (plot.map, "frame", {"limits": (2, 1)}, "limits must be"),
        (plot.map, "frame", {"limits": 2}, "limits must be"),
        (plot.density, "frame", {"y": 0, "x": 1}, r"at y = 0, x = 1: .* not fitted \(constant\)"),
        (plot.density, "frame", {"y": 9}, "y has no 9"),
        (plot.density, "frame", {"z": 0}, "no dimension 'z'"),
        (plot.density, "masked", {}, r"no series was fitted \(masked\)"),
        (plot.density, "one", {"scale": "logit"}, "scale must be one of"),
        (plot.density, "one", {"rivals": ["gamma"]}, "rivals must be models"),
        (plot.density, "sweep", {}, "takes the result of gpumix.fit"),
        (plot.autocorrelation, "series", {}, "this fit kept 1"),
        (plot.rivals, "one", {}, "takes the result of gpumix.compare"),
        (plot.scores, "nothing compared", {}, "not fitted"),
        (plot.sweep_curves, "sweep", {"along": "gain"}, "concentration, seed"),
        (plot.sweep_grid, "swept frame", {}, "needs two swept settings"),
    ],
)
def test_bad_requests_name_the_cause(ax, draw, case, options, message):
    with pytest.raises(ValueError, match=message):
        draw(result(case), ax=ax, **options)


def test_arviz_reads_the_draws():
    fit = result("windows")
    tree = fit.to_arviz(parameters=True)
    assert tree.posterior["si"].dims == ("chain", "draw", "window", "y", "x")
    for name in "mean", "si":
        np.testing.assert_allclose(
            tree.posterior[name].median(["chain", "draw"]), fit.maps[name], 2e-3
        )
    assert (ess(tree, var_names="si")["si"] >= 0.99 * fit.maps["ess"]).all()
    np.testing.assert_array_equal(
        tree.posterior["component_shape"][1, 5], fit.draws["shape"][..., 1, 5, :]
    )
    assert result("constant").to_arviz().posterior["si"].isnull().all()


def test_jupyter_shows_the_summary_as_text():
    fit = result("one")
    named = gpumix.Fit(**vars(fit) | {"maps": fit.maps.assign_attrs(source="<b>.npy")})
    assert "fit of &lt;b&gt;.npy" in named._repr_html_()
    assert f"<th>SI</th><td>{float(fit.maps['si']):.4g}</td>" in named._repr_html_()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("plots") / "fit.zarr"
    gpumix.fit(frames()[:, :2, :3], out=path, **QUICK)
    return str(path)


def test_the_command_offers_every_plot():
    assert {name.replace("-", "_") for names in PLOTS.values() for name in names} == {*plot.__all__}


def test_the_command_saves_and_never_replaces_unasked(store, tmp_path, capsys):
    out = tmp_path / "a.svg"
    command = ["plot", store, "density", "--at", "y=1", "x=2", "--draws", "3", "-o", str(out)]
    assert main(command) == 0
    assert "y = 1, x = 2" in out.read_text()
    assert "most likely draw" in out.read_text()
    out.write_text("mine")
    assert (main(command), out.read_text()) == (1, "mine")
    assert "--overwrite" in capsys.readouterr().err
    assert main(["plot", store, "-o", str(tmp_path / "a.png")]) == 0
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.format == "PNG"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rivals"], "has no plot 'rivals'; it has map, density"),
        (["map", "--scale", "log"], "map takes no --scale"),
        (["density", "si"], "density takes no NAME"),
        (["density", "--at", "3"], "--at takes DIM=LABEL"),
        (["density", "--at", "ax=3"], "no dimension 'ax'"),
        (["-o", "a.txt"], "suffix must be one of"),
    ],
)
def test_the_command_names_what_is_wrong(store, tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert main(["plot", store, *arguments, *["-o", "a.png"] * ("-o" not in arguments)]) == 1
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("command", "out"), [("plot", "a.png"), ("report", "a.html")])
def test_other_kinds_of_result_are_refused(tmp_path, capsys, command, out):
    save_groups({"": xr.Dataset(attrs={"kind": "novel"})}, tmp_path / "a.zarr", False)
    assert main([command, str(tmp_path / "a.zarr"), "-o", str(tmp_path / out)]) == 1
    assert "not a result of kind 'novel'" in capsys.readouterr().err
