"""A stored result is small, replaces nothing by surprise, and shows when it is damaged."""

import json
import shutil

import numpy as np
import pytest
import xarray as xr
from support.recordings import assert_same, short_fit, stack

import gpumix
from gpumix.api import KEEP_FEW
from gpumix.cli import main

FRAMES = stack(30, 4, 4)
MASK = np.arange(16).reshape(4, 4) > 8  # leaves two tiles out


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original") / "maps.zarr"
    short_fit(FRAMES, out=path, mask=MASK, tile=4)
    return path


@pytest.fixture
def result(original, tmp_path):
    return shutil.copytree(original, tmp_path / "maps.zarr")


def test_a_stored_result_equals_one_in_memory(original):
    in_memory = short_fit(FRAMES, mask=MASK)
    assert_same(gpumix.open(original), in_memory)
    xr.testing.assert_identical(gpumix.open(original).maps, in_memory.maps)
    xr.testing.assert_equal(xr.open_zarr(original), in_memory.maps)


@pytest.mark.parametrize("options", [{"window": 20}, {"hot_pixel": True}, {"binning": 2}])
def test_every_shape_of_result_is_stored(options, tmp_path):
    stored = short_fit(FRAMES, out=tmp_path / "maps.zarr", tile=8, **options)
    assert_same(stored, short_fit(FRAMES, **options))


def test_the_result_of_a_long_stack_is_no_larger_than_the_stack(tmp_path):
    frames, sampler = stack(3636, 32, 32), gpumix.Sampler(warmup=4, draws=KEEP_FEW, extensions=0)
    gpumix.fit(frames, sampler=sampler, engine="cpu", out=tmp_path / "maps.zarr", progress=False)
    assert sum(map(len, contents(tmp_path).values())) <= frames.nbytes


def test_a_result_is_replaced_only_on_request(result):
    before = contents(result.parent)
    with pytest.raises(FileExistsError, match="--overwrite"):
        short_fit(FRAMES, out=result)
    with pytest.raises(ValueError, match="mask has shape"):
        short_fit(FRAMES, out=result, overwrite=True, mask=MASK[1:])
    assert contents(result.parent) == before
    assert short_fit(FRAMES, out=result, overwrite=True, seed=5).maps.seed == 5
    assert list(result.parent.iterdir()) == [result]


@pytest.mark.parametrize("name", ["out.zarr", "out.zarr/notes.txt", "out.zarr.partial/notes.txt"])
def test_what_is_not_a_result_is_never_replaced(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("precious")
    with pytest.raises(FileExistsError, match="gpumix"):
        short_fit(FRAMES, out=tmp_path / "out.zarr", overwrite=True)
    assert contents(tmp_path) == {tmp_path / name: b"precious"}


@pytest.mark.parametrize("out", ["in.zarr", "in.zarr/maps.zarr", "link/maps.zarr"])
def test_the_output_may_not_lie_in_the_input(out, tmp_path):
    xr.Dataset({"x": (("time", "a", "b"), FRAMES)}).to_zarr(tmp_path / "in.zarr", zarr_format=2)
    (tmp_path / "link").symlink_to("in.zarr")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="overlaps the input"):
        short_fit(tmp_path / "in.zarr", out=tmp_path / out, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("role", ["data", "dark"])
def test_overwriting_does_not_take_an_input_with_it(role, result):
    np.save(result / "kept.npy", FRAMES)
    with pytest.raises(ValueError, match="overlaps the input"):
        short_fit(**{"data": FRAMES, role: result / "kept.npy"}, out=result, overwrite=True)
    assert (result / "kept.npy").exists()


@pytest.mark.parametrize("chunk", ["si/c/0/0", "y/c/0", "histogram/count/c/1/1/0"])
def test_a_lost_chunk_is_an_error(result, chunk):
    (result / chunk).unlink()
    with pytest.raises(ValueError, match=f"damaged: {chunk.partition('/c/')[0]} has"):
        gpumix.open(result)


def test_a_lost_map_is_no_valid_number_to_xarray_either(result):
    for name in ("si", "samples_missing", "status"):
        (result / name / "c/0/0").unlink()
    maps = xr.open_zarr(result)
    assert maps.si.isnull().all()
    assert (maps.samples_missing == -1).all()
    assert (maps.status != 0).all()


@pytest.mark.parametrize("chunk", ["si/c/0/0", "y/c/0", "draws/weight/c/1/1/0/0/0"])
@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-5], lambda b: b[:20] + b"?" + b[21:]]
)
def test_a_corrupt_chunk_is_an_error(result, chunk, damage):
    (result / chunk).write_bytes(damage((result / chunk).read_bytes()))
    with pytest.raises(ValueError, match="checksum"):
        [group.load() for group in vars(gpumix.open(result)).values()]


def test_info_and_export_read_a_result(original, tmp_path, capsys):
    assert main(["info", str(original), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)
    export = ["export", str(original), "-o", str(tmp_path / "si.csv"), "--maps"]
    assert main([*export, "sii"]) == 1
    assert "has no 'sii'" in capsys.readouterr().err
    assert main([*export, "si"]) == 0
    exported = np.genfromtxt(tmp_path / "si.csv", np.float32, delimiter=",", names=True)
    np.testing.assert_array_equal(exported["si"], gpumix.open(original).maps.si.values.ravel())


def test_info_describes_a_recording(tmp_path, capsys):
    np.savez(tmp_path / "in.npz", frames=FRAMES, frame_rate=60)
    assert main(["info", str(tmp_path / "in.npz"), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["frames"], facts["frame"], facts["duration_s"]) == (30, {"y": 4, "x": 4}, 0.5)
