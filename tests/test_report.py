"""The report, as a browser shows it."""

import html
import re
import shlex
import shutil
from urllib.request import urlopen

import numpy as np
import pytest
import xarray as xr
from matplotlib import colormaps
from PIL import Image
from playwright.sync_api import sync_playwright
from support.plot_cases import (
    BRIGHTEST,
    DEAD,
    DRIFTING,
    FITS,
    OTHERS,
    QUICK,
    UNFITTED,
    frames,
    result,
)

import gpumix
from gpumix.cli import main
from gpumix.reporting import cautions, explorer, fits
from gpumix.reporting.recipe import recipe

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(2)>"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's report, and fails the test if the page complains or fetches anything."""
    page, trouble = browser.new_page(offline=True), []
    path = tmp_path / "report.html"
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def open_report(shown):
        page.goto(gpumix.report(shown, path).as_uri())
        page.wait_for_selector("#explorer:not([aria-busy])", timeout=120_000)
        return page

    yield open_report
    page.close()
    assert trouble == []


@pytest.fixture
def no_figures(monkeypatch):
    """Matplotlib takes most of a small report's time."""
    monkeypatch.setattr(fits, "_figures", lambda *_: [])


def point_at(page, pixel, shape):
    box = page.locator("#map").bounding_box()
    y, x = (np.add(pixel, 0.5) / shape) * (box["height"], box["width"])
    return {"position": {"x": x, "y": y}}


def numbers(page, layer):
    cells = page.locator(f'#values tr[data-layer="{layer}"] td').all_inner_texts()
    return [float(word) for word in re.split(r"\*? to |\*? ", " ".join(cells).strip(" *"))]


def estimate(maps, name):
    return pytest.approx([float(maps[name + end]) for end in ("", "_low", "_high")], rel=6e-4)


def colours(page):
    with urlopen(page.locator("#map").evaluate("map => map.toDataURL()")) as picture:
        return np.asarray(Image.open(picture))


def test_maps_switch_and_a_click_shows_the_stores_values(visit, tmp_path):
    gpumix.fit(frames(), out=tmp_path / "maps.zarr", **QUICK)
    maps = xr.open_zarr(tmp_path / "maps.zarr").compute()
    page = visit(tmp_path / "maps.zarr")
    assert page.inner_text("#place") == "y = 2, x = 4"
    assert "Drifting: 1 of 20" in page.inner_text("#cautions")

    page.select_option("#layer", "mean")
    assert colours(page)[BRIGHTEST] == pytest.approx(
        255 * np.array(colormaps["viridis"](1.0)), abs=1
    )
    assert np.ptp(colours(page)[DRIFTING][:3]) < 15
    assert colours(page)[DEAD][3] == 0

    page.select_option("#layer", "fade_probability:6")
    page.hover("#map", **point_at(page, (1, 3), (4, 5)))
    place, value = page.inner_text("#tooltip").splitlines()
    pixel = maps.sel(y=1, x=3, fade_db=6)
    assert place == "y = 1, x = 3"
    assert float(value.split()[0]) == pytest.approx(float(pixel["fade_probability"]), rel=6e-4)
    assert ("beyond the data" in value) == bool(pixel["fade_probability_extrapolated"])

    page.click("#map", **point_at(page, (1, 3), (4, 5)))
    assert page.inner_text("#place") == "y = 1, x = 3"
    assert numbers(page, "si") == estimate(pixel, "si")
    assert numbers(page, "fade_probability:6") == estimate(pixel, "fade_probability")
    page.keyboard.press("ArrowDown")
    assert numbers(page, "mean") == estimate(maps.sel(y=2, x=3), "mean")

    page.click("#map", **point_at(page, DEAD, (4, 5)))
    assert page.inner_text("#place") == "y = 0, x = 1 (constant)"
    assert "not fitted" in page.text_content("#density")


def test_close_values_and_labels_are_told_apart(visit, no_figures):
    steady = np.random.default_rng(0).normal([20_000, 20_001], 2, (400, 2))
    data = xr.DataArray(steady, {"series": 1.7e9 + np.array([0, 0.5])}, ("time", "series"))
    fit = gpumix.fit(data, **QUICK)
    page = visit(fit)
    page.select_option("#layer", "mean")
    page.click("#map", **point_at(page, (0, 1), (1, 2)))
    assert page.inner_text("#place").startswith("series = 1700000000.5")
    expected = [float(fit.maps[f"mean{end}"][1]) for end in ("", "_low", "_high")]
    assert numbers(page, "mean") == pytest.approx(expected, abs=0.01)
    assert float(page.inner_text("#tooltip").splitlines()[1]) == pytest.approx(expected[0], abs=0.1)
    ticks = page.locator("#key .ticks span").all_inner_texts()
    assert len(set(ticks)) == len(ticks) > 1


def read_off(page, selector):
    """A shape's corners in the data's units, by the ticks of linear axes."""
    corners = page.locator(f"#density {selector}").first.get_attribute("points")
    found = []
    for axis, drawn in zip("xy", np.loadtxt(corners.split(), delimiter=",").T, strict=True):
        ticks = page.locator(f"#density .{axis}-tick").all()
        places, values = zip(
            *((float(t.get_attribute(axis)), float(t.text_content())) for t in ticks), strict=True
        )
        found.append(np.polyval(np.polyfit(places, values, 1), drawn))
    return found


def test_the_density_drawn_is_the_pixels_own(visit, no_figures):
    fit = result("windows")
    page = visit(fit)
    page.select_option("#slices select", "400")
    page.click("#map", **point_at(page, (0, 2), (2, 3)))
    page.select_option("#scale", "linear")
    assert page.inner_text("#place").startswith("window = 400, y = 1, x = 4")

    x, density = read_off(page, ".line")
    np.testing.assert_allclose(density, fit[1, 0, 2].pdf(x), rtol=0.01, atol=1e-5)
    edges, heights = read_off(page, ".bars")
    expected = np.histogram(frames()[400:, 1, 4], fit.histogram["edges"][1, 0, 2], density=True)
    np.testing.assert_allclose(heights[1:-1:2], expected[0], atol=1e-5)
    np.testing.assert_allclose(edges[::2], expected[1], atol=0.01)


def test_a_comparison_shows_each_models_score_and_density(visit):
    comparison = result("compared frame")
    page = visit(comparison)
    page.click("#map", **point_at(page, (1, 2), (2, 3)))
    own = comparison.isel(y=1, x=2)
    expected = float(own["difference"].sel(model="lognormal"))
    assert numbers(page, "difference:lognormal") == pytest.approx([expected], rel=6e-4)
    best = ["DP-GaMM", "gamma", "lognormal"][int(own["best"])]
    assert page.inner_text('#values tr[data-layer="best"] td') == best
    page.select_option("#scale", "linear")
    drawn = read_off(page, ".line")[1]  # the last model lies lowest
    np.testing.assert_allclose(drawn, own["density"][-1], rtol=0.01, atol=1e-5)


def test_a_sweep_shows_each_cell(visit):
    page = visit(result("sweep"))
    page.click("#map", **point_at(page, (1, 1), (3, 2)))
    cell = result("sweep").sel(concentration=0.1, seed=2)
    assert page.inner_text("#place").startswith("concentration = 0.1, seed = 2")
    assert numbers(page, "si") == estimate(cell, "si")
    assert numbers(page, "log_likelihood") == pytest.approx(
        [cell["log_likelihood"].values.sum()], abs=0.01
    )
    assert f"{float(cell['si']):.4g}" in page.inner_text("#findings tbody tr:nth-child(4)")


def test_one_cell_of_a_sweep_has_a_report(visit):
    cell = result("sweep").sel(concentration=0.1, seed=2)
    page = visit(cell)
    assert numbers(page, "si") == estimate(cell, "si")
    assert f"{float(cell['si']):.4g}" in page.inner_text("#findings")


SHOWN_ABOVE = {"frame", "windows", "compared frame", "sweep"}


@pytest.mark.parametrize("case", [c for c in FITS | UNFITTED | OTHERS if c not in SHOWN_ABOVE])
def test_every_shape_of_result_works_on_a_narrow_screen(visit, case):
    page = visit(result(case))
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate(
        """for (const menu of document.querySelectorAll("select"))
            for (const option of menu) { option.selected = true; menu.onchange(); }"""
    )
    assert page.locator("#values tr").count() > 5
    assert not re.search("NaN|undefined", page.inner_html("main").partition('id="figures"')[0])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    unfitted = case in (*UNFITTED, "nothing compared")
    assert ("Nothing could be fitted" in page.inner_text("#findings")) == unfitted
    assert (page.locator("#figures img").count() == 0) == unfitted
    if unfitted:
        page.locator("#layer").select_option(index=0, force=True)
        assert "intervals" not in page.inner_text("#values")
        assert page.locator("#key .ramp").count() == 0


def test_users_words_stay_text(visit, no_figures):
    data = xr.DataArray(frames()[:, 1, :2], dims=("time", "series"), attrs={"units": HOSTILE})
    fit = gpumix.fit(data.assign_coords(series=[HOSTILE, "</script><!--"]), **QUICK)
    source = "<script>alert(1)</script>.zarr"  # no file system takes the slash, but a store can
    fit.maps.attrs |= {"source": source, "notes": f"{HOSTILE} $script \udcff"}
    page = visit(fit)
    assert page.inner_text("h1") == source
    assert page.title().startswith(source)
    assert f"{HOSTILE} $script" in page.inner_text("#cautions")
    assert shlex.split(page.inner_text("#command"))[2] == source
    page.click("#map", **point_at(page, (0, 0), (1, 2)))
    for part in "#place", "#tooltip", "#density", "#values", "#layer":
        assert HOSTILE in page.text_content(part)
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def enlarged(pixel, height, width):
    """One pixel's fit over a frame, with maps of noise, which cannot be compressed."""
    frame = {"y": np.arange(height), "x": np.arange(width)}
    maps, *groups = (group.drop_vars(frame).expand_dims(frame) for group in vars(pixel).values())
    noise = 0.5 + np.random.default_rng(0).random((height, width, 3), np.float32)
    for name in {*fits.LAYERS} & {*maps} - {"status"}:
        own = noise[..., 0] if maps[name].ndim == 2 else noise[..., : maps[name].shape[2]]
        maps[name] = maps[name] * own
    return gpumix.Fit(maps, *groups)


def test_a_large_report_is_small_and_says_what_it_left_out(visit, tmp_path, no_figures):
    fit = enlarged(result("frame")[BRIGHTEST], 1200, 1600)
    page = visit(fit)
    assert (tmp_path / "report.html").stat().st_size < 25e6
    thinned = re.findall(r"one in every (\d+) along y and \1 along x", page.inner_text("#thinned"))
    coarse, detail = map(int, thinned)
    assert 1 < coarse <= 4 < detail <= 40

    page.click("#map", **point_at(page, (700, 333), (1200, 1600)))
    y, x = map(int, re.findall(r"\d+", page.inner_text("#place")))
    assert max(abs(y - 700), abs(x - 333)) <= detail / 2 + 2 * coarse
    assert numbers(page, "si") == estimate(fit.maps.sel(y=y, x=x), "si")
    y, x, si = re.findall(r"[\d.]+", page.inner_text("#tooltip"))
    assert float(si) == pytest.approx(float(fit.maps["si"][int(y), int(x)]), rel=6e-4)


def test_detail_is_thinned_until_few_chunks_are_read(tmp_path, monkeypatch, no_figures):
    fit = gpumix.fit(frames(), out=tmp_path / "a.zarr", tile=4, **QUICK)
    monkeypatch.setattr(explorer, "READ_BYTES", fit.draws["weight"].nbytes * 2)
    text = gpumix.report(fit, tmp_path / "a.html").read_text()
    # Chunks are 2 x 2, so every second pixel would still need all of them.
    assert "detail is thinned to one in every 3 along y and 3 along x" in text
    assert "maps are thinned" not in text


@pytest.mark.parametrize(
    "command",
    [
        "fit --region=-3:,1:2 --frames 5:700 --dark 0.5 --fade-db 4.5 --outage '' --seed 3",
        "fit --aperture 1, --centre 2,2 --subtract-minimum",
        "compare --hot-pixel --folds 2 --models gamma,k",
        "sweep --hot-pixel --vary gain=default,2 --vary seed=1,2",
        "sweep --hot-pixel --vary subtract-minimum=false,true",
    ],
)
def test_the_command_shown_makes_the_result_again(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    np.save("a run.npy", frames())
    kind, *flags = shlex.split(command)
    quick = ["--draws", "20", "--warmup", "5", "--extensions", "0", "--engine", "cpu"]
    assert main([kind, "a run.npy", *flags, *quick, "-o", "first.zarr"]) == 0
    first = xr.open_zarr("first.zarr")
    shown = html.unescape(re.search('"command">(.*?)<', recipe(first.attrs))[1])
    assert main([*shlex.split(shown)[1:], "-o", "again.zarr"]) == 0
    xr.testing.assert_identical(xr.open_zarr("again.zarr"), first)


def test_the_command_writes_beside_the_store_and_never_replaces_unasked(tmp_path, capsys):
    store, page = tmp_path / "<b>.zarr", tmp_path / "<b>.html"
    gpumix.fit(np.ones(50), out=store)
    page.write_text("mine")
    assert (main(["report", str(store)]), page.read_text()) == (1, "mine")
    assert "--overwrite" in capsys.readouterr().err
    assert main(["report", str(store), "--overwrite"]) == 0
    assert "stored in &lt;b&gt;.zarr" in page.read_text()


@pytest.mark.parametrize(
    ("shown", "out", "message"),
    [
        (lambda: result("one"), "a.zarr", "suffix must be .html"),
        (lambda: result("one").maps, "a.html", "the fit itself"),
        (lambda: result("frame")[:0], "a.html", "nothing to report"),
        (lambda: np.ones(3), "a.html", "not a ndarray"),
        (lambda: result("comparison").isel(model=[1, 2]), "a.html", "all its variables, models"),
    ],
)
def test_bad_requests_name_the_cause(tmp_path, shown, out, message):
    with pytest.raises(ValueError, match=message):
        gpumix.report(shown(), tmp_path / out)
    assert not any(tmp_path.iterdir())


def test_every_status_is_explained():
    a_fit_can_have = [flag.name.lower() for flag in gpumix.Status if flag <= gpumix.Status.MASKED]
    assert list(cautions.MEANINGS) == a_fit_can_have
