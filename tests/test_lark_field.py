import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy import sparse
from support.field_worlds import UNIT, gamma_field, pixel_centres, scatter

import gpumix
from gpumix.cli import main
from gpumix.lark import Areas, FieldPrior, FieldSampler, Grid, Points, fit_field
from gpumix.lark.field import inference
from gpumix.lark.field.bases import Lattice
from gpumix.lark.field.design import Design
from gpumix.lark.field.roaming import RoamingGaussian
from gpumix.lark.field.study import Study

SHORT = FieldSampler(warmup=50, draws=60, extensions=0, cells=16)
BRIEF = FieldSampler(warmup=20, draws=4, extensions=0)
BRIEF_FLAGS = ["--warmup", "20", "--draws", "4", "--extensions", "0", "--no-progress"]
SQUARE = np.array([[0.1, 0.1], [0.9, 0.2], [0.5, 0.8], [0.3, 0.3]])


@pytest.fixture(scope="module")
def forest(tmp_path_factory):
    """Oaks everywhere, and pines in the east alone, in a window twice as wide as it is high."""
    rng = np.random.default_rng(0)
    oaks, pines = rng.random((300, 2)) * [2, 1], rng.random((150, 2)) * [1, 1] + [1, 0]
    path = tmp_path_factory.mktemp("forest") / "forest.zarr"
    species = ["oak"] * 300 + ["pine"] * 150
    points = np.vstack([oaks, pines])
    return fit_field(points, species, window=(0, 2, 0, 1), sampler=SHORT, out=path), path


def test_each_intensity_integrates_to_its_count(forest):
    maps = forest[0].maps
    assert maps["intensity"].dims == ("species", "y", "x")
    np.testing.assert_allclose(2 * maps["intensity"].mean(("y", "x")), maps["total"], rtol=1e-4)
    np.testing.assert_allclose(maps["total"], [300, 150], rtol=0.03)


def test_diversity_is_computed_in_each_draw(forest):
    fit = forest[0]
    west, east = fit.at([[0.3, 0.5], [1.5, 0.5]], "diversity")
    assert 1 <= west < 1.2
    assert 1.9 < east <= 2
    shares = fit.maps["intensity"] / fit.maps["intensity"].sum("species")
    of_means = np.exp(-(shares * np.log(shares)).sum("species"))
    assert (of_means - fit.maps["diversity"]).mean() > 0.005


def test_a_store_opens_and_is_never_replaced_unasked(forest):
    fit, path = forest
    xr.testing.assert_identical(gpumix.open(path).draws, fit.draws)
    assert all({"long_name", "units"} <= v.attrs.keys() for v in xr.open_zarr(path).values())
    with pytest.raises(FileExistsError, match="overwrite"):
        fit_field(SQUARE, out=path)


@pytest.mark.parametrize("contours", [False, True])
def test_a_plot_shows_one_species_points(forest, contours):
    ax = forest[0].plot(species="pine", contours=contours, ax=Figure().subplots())
    dots = ax.collections[-1].get_offsets()
    assert len(dots) == 150
    assert dots[:, 0].min() > 1
    assert ax.get_xlim() == (0, 2)


def test_a_field_is_recovered_within_its_intervals():
    rng = np.random.default_rng(1)
    truth = 1500 * gamma_field(rng, width=0.08, contrast=0.5)
    fit = fit_field(scatter(rng, truth / truth.size), window=UNIT, sampler=SHORT)
    low, high = (fit.at(pixel_centres(), f"intensity_{end}") for end in ("low", "high"))
    assert 0.8 < ((low < truth.ravel()) & (truth.ravel() < high)).mean() < 0.98
    assert fit.maps["width_low"] < 0.08 < fit.maps["width_high"]


def test_a_tilted_beam_gives_its_width_and_orientation():
    rng, turn = np.random.default_rng(2), np.exp(1j * np.radians(30))
    photons = 24 + 20j + turn * (6 * rng.normal(size=1000) + 3j * rng.normal(size=1000))
    frame = np.histogram2d(photons.imag, photons.real, (40, 48), [(0, 40), (0, 48)])[0]
    maps = fit_field(counts=frame, sampler=SHORT).maps
    assert maps["intensity"].shape == frame.shape
    assert maps["angle"] == pytest.approx(30, abs=4)
    assert maps["aspect"] == pytest.approx(2, rel=0.1)
    assert maps["width"] == pytest.approx(np.sqrt(18), rel=0.07)


def test_event_times_get_a_lattice_as_fine_as_their_bursts():
    rng = np.random.default_rng(3)
    times = rng.normal([100, 180, 200, 450, 480, 700, 860], 4, (25, 7)).ravel()
    fit = fit_field(
        times, window=(0, 1000), sampler=FieldSampler(warmup=50, draws=50, extensions=0)
    )
    assert fit.maps["width"] == pytest.approx(4, rel=0.15)
    assert not fit.maps["status"].item() & gpumix.Status.UNRESOLVED
    assert fit.at([100])[0] > 100 * fit.at([300])[0]
    assert len(fit.plot(ax=Figure().subplots()).collections) == 2  # the band and the events
    coarse = fit_field(times, window=(0, 1000), sampler=SHORT)
    assert coarse.maps["status"].item() & gpumix.Status.UNRESOLVED


def test_a_lattice_that_proves_too_coarse_is_refined(monkeypatch):
    monkeypatch.setattr(inference, "MAX_PILOTS", 0)
    rng = np.random.default_rng(0)
    times = rng.normal(rng.uniform(50, 950, (30, 1)), 4, (30, 15)).ravel()
    sampler = FieldSampler(warmup=40, draws=20, extensions=0)
    assert fit_field(times, window=(0, 1000), sampler=sampler).maps["lattice_spacing"] < 1000 / 120


def test_a_run_that_is_short_of_roaming_sources_gets_more(monkeypatch):
    def too_few(posterior, *_):
        return RoamingGaussian(posterior.smoother.basis, 20)

    monkeypatch.setattr(inference, "_suitable_smoother", too_few)
    rng = np.random.default_rng(0)
    times = rng.normal(np.linspace(0.1, 0.9, 12), 0.01, (30, 12)).ravel()
    study = Study([Points(times)], [Grid([1.0], (0, 1))])
    sampler = FieldSampler(warmup=30, draws=20, extensions=0)
    draws = inference.infer(study, "gaussian", FieldPrior(), sampler, rng)
    assert draws.posterior.smoother.sources > 12


def test_uniform_points_converge_by_default():
    points = np.random.default_rng(5).random((10_000, 2))
    assert fit_field(points, window=UNIT, pixels=4).maps["status"] == 0


def test_masked_ground_does_not_count_as_empty():
    points = np.random.default_rng(4).random((400, 2))
    points = points[(points[:, 0] < 0.5) | (points[:, 1] > 0.5)]
    fit = fit_field(points, window=UNIT, mask=[[1, 0], [1, 1]], sampler=SHORT)
    beside, hidden = fit.at([[0.49, 0.25], [0.75, 0.25]])
    assert beside == pytest.approx(400, rel=0.2)
    assert np.isnan(hidden)


def test_an_identity_kernel_gives_the_conjugate_posterior():
    counts = np.array([[0, 3], [np.nan, 20]])
    prior = FieldPrior(shape=2, shape_spread=0, scale=1.5, scale_spread=0.01)
    sampler = FieldSampler(chains=16, warmup=60, draws=60)
    kernel = sparse.eye_array(3)
    fit = fit_field(counts=counts, window=(0, 4, 0, 2), kernel=kernel, prior=prior, sampler=sampler)
    np.testing.assert_allclose(fit.maps["intensity"], (2 + counts) / (1 / 1.5 + 2), rtol=0.08)


def test_a_seed_fixes_the_result_and_a_brief_run_is_flagged():
    areas = Areas([[0, 0], [1, 2]], [1, 1, 1], UNIT)
    first, again, other = (
        fit_field(SQUARE, window=UNIT, kernel="adjacency", regions=areas, sampler=BRIEF, seed=seed)
        for seed in (1, 1, 2)
    )
    assert first.maps.identical(again.maps)
    assert not first.draws.equals(other.draws)
    assert first.maps["status"] == gpumix.Status.UNCONVERGED


def test_the_work_of_an_iteration_stops_growing_with_the_points():
    def entries(count):
        points = Points(np.random.default_rng(0).random((count, 2)))
        study = Study([points], [Grid([[1.0]], UNIT)])
        design = Design.of(study, Lattice.over(study.bounds, 1 / 16, 0.3))
        assert design.counts.sum() == count
        return design.latent.nnz

    assert entries(10_000) == entries(100_000) < 12_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": SQUARE, "window": (0, 0.6, 0, 0.6)}, "outside the window: rows 1, 2$"),
        ({"points": SQUARE, "window": UNIT, "mask": [[1, 0], [1, 1]]}, "window: row 1$"),
        ({"points": [[0, 0], [np.nan, 1]]}, "coordinates: row 1"),
        ({"points": SQUARE, "window": (1, 0, 0, 1)}, "window must be"),
        ({"points": SQUARE, "species": ["a", None, "b", "a"]}, "no species: row 1"),
        ({"points": SQUARE, "species": ["a"]}, "each of the 4 points"),
        ({"points": SQUARE.T}, r"\(n, 2\)"),
        ({"points": [[1, 1]]}, "give a `window`"),
        ({"points": []}, "no values"),
        ({"points": SQUARE, "kernel": "box"}, "kernel must be"),
        ({"points": SQUARE, "kernel": "adjacency"}, "needs cells"),
        ({"points": SQUARE, "sampler": FieldSampler(cells=5000)}, "limit is 100,000"),
        ({"points": pd.DataFrame({"east": [1]})}, "no column 'x'"),
        ({"counts": [[1, -2]]}, r"negative: \(row, column\) cell \(0, 1\)"),
        ({"counts": [1, 2.5]}, "not whole numbers: cell 1"),
        ({"counts": [0, 0]}, "no count above zero"),
        ({"counts": np.ones((2, 2, 2))}, "sum a stack"),
        ({"counts": [1, 2], "kernel": np.eye(3)}, "each of the 2 regions"),
        ({"counts": [1, 2], "kernel": [[1, 0], [2, -1]]}, "negative, missing or all zero: cell 1"),
        ({}, "either points or counts"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit_field(**arguments)


def test_the_command_reads_a_spreadsheet_and_writes_maps(tmp_path, capsys):
    table, out = tmp_path / "trees.csv", tmp_path / "trees.zarr"
    table.write_text("Plot 7\n\nSpecies;Y (m);X (m)\nred oak;0,5;1,5\nash;2,5;0,5\nash;1,5;3,5\n")
    assert main(["lark", "field", str(table), "-o", str(out), "--json", *BRIEF_FLAGS]) == 0
    assert json.loads(capsys.readouterr().out)["total"].keys() == {"ash", "red oak"}
    assert {"intensity", "diversity"} <= xr.open_zarr(out).keys()
    points = gpumix.open(out).points
    assert points["x"].to_numpy().tolist() == [0.5, 3.5, 1.5]

    assert main(["lark", "field", str(table), "--window", "0,3,0,3"]) == 1
    assert capsys.readouterr().err.endswith("outside the window: line 6\n")


def test_the_command_reads_rasters_of_counts(tmp_path, capsys):
    np.save(path := tmp_path / "counts.npy", [[[40, 50], [45, 65]], [[0, 1], [0, 0]]])
    flags = ["--species", "many,few", "--kernel", "adjacency", "--json", *BRIEF_FLAGS]
    assert main(["lark", "field", str(path), "-o", str(tmp_path / "out.zarr"), *flags]) == 0
    assert json.loads(capsys.readouterr().out)["total"]["many"] == pytest.approx(200, rel=0.15)
