import json
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from support.data import gammas

import gpumix
from gpumix.cli import main

BRIEF = ["--warmup", "10", "--draws", "10", "--extensions", "0"]


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("run.npy", 64 + 100 * gammas(8, (200, 2, 3)))


def test_fit_equals_the_python_call_and_prints_json(capsys):
    flags = "--dark 64 --seed 3 --fade-db 2,5 --surge-db= --region 0:1,: --concentration 2 --json"
    assert main(["fit", "run.npy", "-o", "maps.zarr", *flags.split(), *BRIEF]) == 0
    expected = gpumix.fit(
        "run.npy", dark=64, seed=3, fade_db=[2, 5], surge_db=[], region=np.s_[0:1, :],
        prior=gpumix.Prior(concentration=2), sampler=gpumix.Sampler(2, 10, 10, 0),
    )  # fmt: skip
    xr.testing.assert_equal(xr.open_zarr("maps.zarr"), expected.maps)
    printed = capsys.readouterr()
    assert json.loads(printed.out)["status"] == expected.summary()["status"]
    assert "px" in printed.err


def test_paper_sets_the_published_settings_which_flags_can_change():
    assert main(["fit", "run.npy", "-o", "maps.zarr", "--paper", *BRIEF]) == 0
    settings = json.loads(gpumix.open("maps.zarr").maps.attrs["settings"])
    assert settings["prior"]["shape_rate"] == 0.01
    assert [settings["sampler"][name] for name in ("shape_proposal", "draws")] == [10, 10]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit nothing.zarr", "does not exist"),
        ("fit run.npy --chains two", "chains must be a whole number"),
        ("fit run.npy --dark none.tif", "none.tif"),
        ("fit run.npy -o run.npy --overwrite", "never replaced"),
        ("simulate -o run.npy", "never replaced"),
        ("export run.npy -o x.csv", "not a finished gpumix result"),
    ],
)
def test_bad_input_gives_one_line_and_loses_nothing(capsys, arguments, message):
    assert main(arguments.split()) == 1
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert np.load("run.npy").shape == (200, 2, 3)


def test_a_simulated_recording_matches_its_truth(capsys):
    command = "simulate --height 3 --width 4 --length 20000 --correlation 0.5"
    assert main(command.split()) == 0
    beam, truth = xr.open_zarr("beam.zarr"), xr.open_zarr("beam.zarr", group="truth")
    light = (beam["frames"].values - 64.0)[:, 1, 1:3]
    np.testing.assert_allclose(light.mean(0), truth["true_mean"][1, 1:3], 0.02)
    np.testing.assert_allclose(light.var(0) / light.mean(0) ** 2, truth["true_si"][1, 1:3], 0.05)
    fades = (light < light.mean(0) * 10**-0.3).mean(0)
    np.testing.assert_allclose(fades, truth["true_fade_probability"][1, 1:3, 0], 0.1)
    assert np.corrcoef(light[1:, 0], light[:-1, 0])[0, 1] == pytest.approx(0.5, abs=0.03)
    capsys.readouterr()
    assert main(["centroid", "beam.zarr", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["centroid_x"] == pytest.approx(1.5, abs=0.02)


def test_help_loads_no_numerical_library():
    code = "import sys, gpumix.cli; gpumix.cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "cupy", "matplotlib", "xarray"} & set(loaded)
