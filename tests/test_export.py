"""Maps survive export, and a target file is whole or untouched."""

import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr

from gpumix.results.exporting import WRITERS, export


@pytest.fixture
def maps():
    rng = np.random.default_rng(0)
    return xr.Dataset(
        {
            "mean": (("y", "x"), np.where(np.eye(3, 4), np.nan, rng.random((3, 4)))),
            "fade": (("x", "fade_db", "y"), rng.random((4, 2, 3), np.float32), {"units": "1"}),
            "status": (("y", "x"), rng.integers(0, 255, (3, 4), np.uint8)),
            "winner": (("y", "x"), np.where(np.eye(3, 4), "gamma", "mixture")),
        },
        {"x": [-1.5, 0, 1.5, 3], "fade_db": [3, 10]},
        {"seed": 7, "dark": None, "censored": True, "prior": {"alpha": 1.0}},
    )


def test_csv_has_a_row_for_each_pixel(maps, tmp_path):
    export(maps, tmp_path / "a.CSV")
    table = pd.read_csv(tmp_path / "a.CSV")
    assert list(table) == [
        "y",
        "x",
        "mean",
        "fade[fade_db=3]",
        "fade[fade_db=10]",
        "status",
        "winner",
    ]
    back = table.set_index(["y", "x"]).to_xarray()
    np.testing.assert_array_equal(back.x, maps.x)
    np.testing.assert_allclose(back["mean"], maps["mean"])
    np.testing.assert_allclose(back["fade[fade_db=10]"], maps.fade.sel(fade_db=10).T, rtol=1e-6)


def test_csv_of_one_series(tmp_path):
    export(xr.Dataset({"mean": -2.5, "status": 0}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "mean,status\n-2.5,0\n"


def test_text_cannot_become_a_formula(tmp_path):
    maps = xr.Dataset({"@mean": ("series", [-1.0, 2.0])}, {"series": ["=1+1", "plain"]})
    export(maps, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "series,'@mean\n'=1+1,-1.0\nplain,2.0\n"


def test_netcdf_keeps_everything(maps, tmp_path):
    export(maps.chunk(), tmp_path / "a.nc")
    back = xr.load_dataset(tmp_path / "a.nc")
    xr.testing.assert_equal(back, maps)
    assert back.status.dtype == np.uint8
    assert back.attrs == {"seed": 7, "dark": "null", "censored": "true", "prior": '{"alpha": 1.0}'}
    export(maps, tmp_path / "b.nc")
    assert maps.attrs["dark"] is None


def test_tiff_has_a_labelled_page_for_each_map(maps, tmp_path):
    export(maps, tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        pages = dict(zip(tiff.imagej_metadata["Labels"], tiff.asarray(), strict=True))
    assert len(pages) == 5
    np.testing.assert_array_equal(pages["mean"], maps["mean"].astype(np.float32))
    np.testing.assert_array_equal(pages["fade[fade_db=3]"], maps.fade.sel(fade_db=3).T)
    np.testing.assert_array_equal(pages["winner (0=gamma, 1=mixture)"], 1 - np.eye(3, 4))


def test_tiff_needs_images(tmp_path):
    with pytest.raises(ValueError, match="TIFF needs maps over y and x"):
        export(xr.Dataset({"mean": ("series", [1.0, 2.0])}), tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_is_replaced_only_on_request(maps, tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(b"precious")
    with pytest.raises(FileExistsError, match="--overwrite"):
        export(maps, path)
    assert path.read_bytes() == b"precious"
    export(maps, path, overwrite=True)
    assert path.read_bytes() != b"precious"


def test_a_failed_export_leaves_nothing_behind(maps, tmp_path, monkeypatch):
    def fill_the_disk(maps, path):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setitem(WRITERS, ".csv", fill_the_disk)
    path = tmp_path / "a.csv"
    path.write_text("precious")
    with pytest.raises(OSError, match="No space"):
        export(maps, path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "precious"


def test_an_unknown_suffix_lists_the_known_ones(maps, tmp_path):
    with pytest.raises(ValueError, match=r"\.csv, \.nc, \.tif"):
        export(maps, tmp_path / "a.xlsx")
