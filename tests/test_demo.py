"""The demo ends with a picture and a page."""

import numpy as np
from PIL import Image

import gpumix
from gpumix.cli import demo, main


def test_demo_ends_with_a_picture_and_the_report(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "SIDE", 5)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gpumix-demo").mkdir()
    assert main(["demo"]) == 0

    folder = tmp_path / "gpumix-demo-2"
    assert capsys.readouterr().out.splitlines()[-1] == (folder / "report.html").as_uri()
    si = gpumix.open(folder / "maps.zarr").summary()["estimates"]["SI"]["value"]
    assert f"<td>{si:.4g}</td>" in (folder / "report.html").read_text()
    with Image.open(folder / "picture.png") as picture:
        assert picture.width > 2 * picture.height
        assert np.asarray(picture).std() > 30
    assert not any((tmp_path / "gpumix-demo").iterdir())
