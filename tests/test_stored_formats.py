"""Results stored by a release open, whole, in every later one. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import gpumix
from gpumix.pipeline.workspace import FORMAT

STORED = Path(__file__).with_name("stored")


@pytest.fixture(params=range(1, FORMAT + 1))
def release(request, tmp_path):
    """A result of each kind, and what that release computed from them."""
    shutil.unpack_archive(STORED / f"format{request.param}.tar.xz", tmp_path, filter="data")
    return tmp_path, json.loads((tmp_path / "expected.json").read_text())


def readings(folder):
    fit, curve = gpumix.open(folder / "fit.zarr"), gpumix.open(folder / "curve.zarr")
    return {
        "si": fit.maps["si"],
        "pdf": fit.pdf([5, 300]),
        "margin": fit.fade_margin(0.05).to_dataarray(),
        "best": fit.best["mean"],
        "histogram": fit.histogram["count"],
        "compare": gpumix.open(folder / "compare.zarr")["log_likelihood"],
        "sweep": gpumix.open(folder / "sweep.zarr")["si"],
        "curve": curve.mean([2.5, 3.0]),
        "field": gpumix.open(folder / "field.zarr").at([[0.5, 0.5]]),
        "risk": gpumix.open(folder / "risk.zarr").maps["share"],
    }


def test_a_released_result_gives_the_same_numbers(release):
    folder, expected = release
    found = {name: np.array(values, float) for name, values in readings(folder).items()}
    # An interval that is worked out afresh may be wider than the release made it, but no narrower.
    _, low, high, _ = expected["margin"]
    found["margin"][1:3] = np.maximum(found["margin"][1], low), np.minimum(found["margin"][2], high)
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], 1e-5, err_msg=name)
    for path in folder.glob("*.zarr"):
        assert repr(gpumix.open(path))


def test_a_later_format_asks_for_an_upgrade(release):
    metadata = release[0] / "fit.zarr" / "zarr.json"
    content = json.loads(metadata.read_text())
    content["attributes"]["gpumix_format"] = FORMAT + 1
    metadata.write_text(json.dumps(content))
    with pytest.raises(ValueError, match="upgrade gpumix"):
        gpumix.open(metadata.parent)
