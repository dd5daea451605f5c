"""Sweeps, against the same fits run one by one."""

import itertools
import json
from dataclasses import fields, replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support.rival_cases import simulate

import gpumix
from gpumix import Prior, Sampler, Status
from gpumix.cli import main
from gpumix.engines import Engine
from gpumix.sweeping import parts
from gpumix.sweeping.job import SweepJob

SHORT = Sampler(warmup=10, draws=20, extensions=1)
QUICK = {"sampler": SHORT, "threads": 1, "progress": False}
sweep = partial(gpumix.sweep, **QUICK)
X = simulate("three", 1, 300)[0]
STACK = np.rint(100 * simulate("weak", 25, 120).T.reshape(120, 5, 5)).astype(np.uint16)


def as_options(choice):
    def take(base):
        return replace(base, **{f.name: rest.pop(f.name) for f in fields(base) if f.name in rest})

    rest = dict(choice)
    return QUICK | {"prior": take(Prior()), "sampler": take(SHORT)} | rest


def cells(result, grid):
    for position in itertools.product(*(range(len(values)) for values in grid.values())):
        choice = {name: values[i] for (name, values), i in zip(grid.items(), position, strict=True)}
        yield as_options(choice), result.isel(dict(zip(result.axes, position, strict=True)))


def assert_same_maps(cell, maps):
    for name, expected in maps.items():
        own = cell[f"components_used{name[10:]}" if name.startswith("components") else name]
        own = own.sel(window=maps["window"]) if "window" in maps.dims else own
        np.testing.assert_array_equal(own, expected, name, strict=True)


@pytest.mark.parametrize(
    ("data", "grid"),
    [
        (X, {"concentration": [0.1, 10], "components": [4, 30], "seed": [0, 2**63 - 1]}),
        (X, {"mean_shape": [None, 2], "shape_rate": [None, 0.01], "mean_scale": [None, 1]}),
        (X, {"concentration_prior": [None, (1, 2)], "pair_moves": [0, 8]}),
        (X, {"shape_proposal": [None, 10], "draws": [8, 12], "chains": [1, 3]}),
        (np.c_[X, 0 * X, X[::-1]], {"seed": [3, 4], "window": [100, 140]}),
        (STACK, {"swap_passes": [0, 2], "aperture": [2, 1], "subtract_minimum": [False, True]}),
        (np.r_[1 + X / 1e4, np.geomspace(1e-3, 1e3, 200)], {"concentration": [0.5, 2]}),
    ],
)
def test_each_cell_is_the_same_fit_run_alone(data, grid):
    result = sweep(data, grid)
    assert result["si"].dims[: len(grid)] == tuple(result.axes)
    for options, cell in cells(result, grid):
        assert_same_maps(cell, gpumix.fit(data, **options).maps)


def test_held_out_scores_are_those_of_compare():
    grid, folding = {"concentration": [0.1, 5], "seed": [1, 2]}, {"folds": 3, "split": "random"}
    x = np.c_[X, np.r_[X[0], np.ones(299)]]
    for options, cell in cells(sweep(x, grid, **folding), grid):
        expected = gpumix.compare(x, models="mixture,gamma", **folding, **options).isel(model=0)
        for name in "log_likelihood", "paper_log_likelihood":
            np.testing.assert_array_equal(cell[name], expected[name])
        assert np.isfinite(cell["log_likelihood"][0]).all()


def test_cells_that_differ_only_in_numbers_share_a_launch(monkeypatch):
    advance, launches = Engine.advance, []

    def counted(engine, problems, *rest):
        launches.append(len(problems))
        return advance(engine, problems, *rest)

    monkeypatch.setattr(Engine, "advance", counted)
    grid = {"concentration": [1, 2], "components": [5, 9], "seed": range(3), "pair_moves": [0, 4]}
    sweep(X, grid, sampler=replace(SHORT, extensions=0))
    assert launches == [12, 12]


def test_windows_that_do_not_line_up_are_masked():
    result = sweep(X, {"window": [100, 150]})
    assert result["window"].values.tolist() == [0, 100, 150, 200]
    assert (result["status"] == Status.MASKED).values.tolist() == [[0, 0, 1, 0], [0, 1, 0, 1]]
    np.testing.assert_array_equal(result["si"].isnull(), result["status"] == Status.MASKED)


def test_an_interrupted_sweep_resumes_unless_its_input_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "BLOCK_CELLS", 2)
    grid, out = {"seed": range(3), "input": [X, 2 * X[:200]]}, tmp_path / "s.zarr"
    expected = sweep(None, grid)
    whole, calls = SweepJob.__call__, []

    def counted(job, engine, pixels):
        calls.append(len(job.cells))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return whole(job, engine, pixels)

    monkeypatch.setattr(SweepJob, "__call__", counted)
    with pytest.raises(KeyboardInterrupt):
        sweep(None, grid, out=out)
    with pytest.raises(ValueError, match="another input"):
        sweep(None, grid | {"input": [3 * X, 2 * X[:200]]}, out=out)
    sweep(None, grid, out=out)
    assert calls == [2, 1, 2, 2, 1]
    assert [path.name for path in tmp_path.iterdir()] == ["s.zarr"]
    xr.testing.assert_identical(gpumix.open(out), expected)


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({}, {}, "must give settings"),
        ({"concentraton": [1]}, {}, "did you mean 'concentration'"),
        ({"seed": 3}, {}, "a list of values"),
        ({"seed": []}, {}, "a list of values"),
        ({"concentration": [1, 1.0]}, {}, "repeats concentration"),
        ({"concentration": [1, -1]}, {}, "concentration must be"),
        ({"seed": range(10**30)}, {}, "cells; the limit"),
        ({"seed": range(1000), "warmup": range(1000)}, {}, "1,000,000 cells"),
        ({"window": range(10, 2000)}, {}, "combinations of input"),
        ({"draws": [10, 10**6], "chains": [2, 200]}, {}, "GiB for one series"),
        ({"window": [100, 1000]}, {}, "there are 300 frames"),
        ({"window": [100, None]}, {}, "one number"),
        ({"seed": [1]}, {"seed": 2}, "both swept and fixed"),
        ({"seed": [1]}, {"split": "random"}, "split needs folds"),
        ({"input": [X]}, {}, "either one recording"),
    ],
)
def test_bad_grids_are_refused_before_any_work(grid, options, message, monkeypatch):
    monkeypatch.delattr(SweepJob, "__call__")
    with pytest.raises(ValueError, match=message):
        sweep(X, grid, **options)


def test_a_result_too_large_to_hold_is_refused():
    with pytest.raises(ValueError, match="result would take"):
        sweep(np.broadcast_to(X[:, None], (300, 10**5)), {"seed": range(1000)})


def test_the_command_reads_toml_and_writes_csv(tmp_path, capsys):
    np.save(tmp_path / "a.npy", X)
    np.save(tmp_path / "b.npy", 10 * X)
    (tmp_path / "grid.toml").write_text('input = ["a.npy", "b.npy"]\ncomponents = [3, 6]')
    command = ["sweep", "--grid", str(tmp_path / "grid.toml"), "--draws", "20", "--threads", "1"]
    assert main([*command, "--vary", "seed=0:3", "--csv", str(tmp_path / "s.csv"), "--json"]) == 0
    table = pd.read_csv(tmp_path / "s.csv")
    assert list(table)[:3] == ["input", "components", "seed"]
    assert table["input"].tolist() == ["a.npy"] * 6 + ["b.npy"] * 6
    np.testing.assert_allclose(table["mean"], np.repeat([1, 10], 6) * X.mean(), rtol=0.05)
    printed = pd.DataFrame(json.loads(capsys.readouterr().out)["cells"])
    np.testing.assert_allclose(printed["si"], table["si"], rtol=1e-6)
    assert main([*command, "--vary", "components=2,4"]) == 1
    assert "components is given twice" in capsys.readouterr().err


def test_inputs_must_have_the_same_dimensions():
    with pytest.raises(ValueError, match="same dimensions"):
        sweep(None, {"input": [X, STACK]})
