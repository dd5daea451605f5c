"""Every stack format gives back the same stack, and damage is never read as data."""

import pickle
import shutil
import sys
import time
import tracemalloc

import av
import dask.array
import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
import xarray as xr
import zarr
from astropy.io import fits
from PIL import Image

from gpumix.readers import RawLayout, blocks, read, read_dark, tape, video

STACK = np.random.default_rng(0).integers(1, 4096, (12, 10, 14), dtype=np.uint16)
DARK = STACK[:3] // 64
COLOUR = np.stack([STACK, STACK // 2, STACK // 3], axis=-1).astype(np.uint8)
LABELLED = xr.Dataset(
    {"power": (("time", "y", "x"), STACK, {"units": "counts"})},
    {"time": ("time", np.arange(12) * 4.0, {"units": "ms"}), "x": np.arange(14) * 0.5},
)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "MIN_BLOCK_BYTES", 600)


def values(*args, **options):
    return np.asarray(read(*args, **options).frames)


def write_zarr(path, data=STACK, **options):
    return zarr.create_array(path, data=data, **{"chunks": (1, 10, 14)} | options)


def write_zipped_zarr(path):
    write_zarr(path.with_name("inner.zarr"))
    shutil.make_archive(path.with_suffix(""), "zip", path.parent, "inner.zarr")


def write_ome_zarr(path):
    kinds = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}
    axes = [{"name": name, "type": kind} for name, kind in kinds.items()]
    axes[0]["unit"] = "millisecond"
    scale = [{"type": "scale", "scale": [4, 1, 1, 1, 1]}]
    levels = [{"path": name, "coordinateTransformations": scale} for name in ("full", "coarse")]
    ome = {"multiscales": [{"axes": axes, "datasets": levels}]}
    group = zarr.create_group(path, attributes={"ome": ome})
    group["full"], group["coarse"] = STACK[:, None, None], STACK[:, None, None, ::2, ::2]


def write_hdf5(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("camera/images", data=STACK, **options)
        file["camera/exposure"] = 0.1


def write_beamgage(path):
    with h5py.File(path, "w") as file:
        for number, frame in enumerate(STACK, 1):
            group = file.create_group(f"BG_DATA/{number}")
            group["DATA"] = frame.ravel().astype(np.int32) << 19
            group["RAWFRAME/HEIGHT"], group["RAWFRAME/WIDTH"] = [10], [14]
            group["RAWFRAME/BITENCODING"] = [b"L16_12"]
            group["RAWFRAME/ENERGY/POWER_CALIBRATION_MULTIPLIER"] = [0.0]


def write_mat73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["stack"] = STACK.transpose(1, 2, 0).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def write_appended_tiff(path):
    for frame in STACK:
        tifffile.imwrite(path, frame, append=True)


def folder_of(suffix, write):
    def write_folder(path):
        path.mkdir()
        for number, frame in enumerate(STACK):
            write(path / f"shot{number}{suffix}", frame)

    return write_folder


def write_video(path, frames=STACK, codec="ffv1", source="gray16le", stored="gray16le", **options):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=250, options=options)
        encoder = stream.codec_context
        (encoder.height, encoder.width), encoder.pix_fmt = frames.shape[1:3], stored
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format=source)))
        container.mux(stream.encode())


def tiff(metadata=None, **options):
    return lambda path: tifffile.imwrite(path, STACK, metadata=metadata, **options)


WRITERS = {
    "plain.npy": lambda path: np.save(path, STACK),
    "fortran_big_endian.npy": lambda path: np.save(path, STACK.astype(">u2", order="F")),
    "plain.npz": lambda path: np.savez(path, stack=STACK),
    "250Hz.npz": lambda path: np.savez(path, stack=STACK, frame_rate=250),
    "packed.npz": lambda path: np.savez_compressed(path, stack=np.asfortranarray(STACK)),
    "v3.zarr": write_zarr,
    "v2.zarr": lambda path: write_zarr(path, STACK.astype(">u2"), zarr_format=2, order="F"),
    "sharded.zarr": lambda path: write_zarr(path, chunks=(2, 5, 7), shards=(4, 10, 14)),
    "zarr.zip": write_zipped_zarr,
    "ome_250Hz.zarr": write_ome_zarr,
    "xarray2_250Hz.zarr": lambda path: LABELLED.transpose().to_zarr(path, zarr_format=2),
    "xarray3_250Hz.zarr": lambda path: LABELLED.to_zarr(path, consolidated=False),
    "pages.tif": tiff(byteorder=">"),
    "lzw.TIFF": tiff(compression="lzw", bigtiff=True),
    "appended.tif": write_appended_tiff,
    "imagej_250Hz.tif": tiff({"axes": "TYX", "finterval": 0.004}, imagej=True),
    "imagej_large.tif": tiff({"axes": "ZYX"}, imagej=True, truncate=True, byteorder=">"),
    "250Hz.ome.tif": tiff({"axes": "TYX", "TimeIncrement": 4, "TimeIncrementUnit": "ms"}),
    "tiffs": folder_of(".tif", tifffile.imwrite),
    "pngs": folder_of(".png", lambda path, frame: Image.fromarray(frame).save(path)),
    "fits_frames": folder_of(".fits", fits.writeto),
    "contiguous.h5": lambda path: write_hdf5(path, dtype=">u2"),
    "chunked.h5": lambda path: write_hdf5(path, chunks=(5, 4, 4), compression="gzip"),
    "netcdf4_250Hz.nc": lambda path: LABELLED.transpose().to_netcdf(path, engine="h5netcdf"),
    "netcdf3_250Hz.nc": lambda path: LABELLED.astype("i4").to_netcdf(path, engine="scipy"),
    "beam.bgData": write_beamgage,
    "cube.fits": lambda path: fits.writeto(path, STACK),
    "v5.mat": lambda path: scipy.io.savemat(path, {"stack": STACK.transpose(1, 2, 0), "n": 3}),
    "v73.mat": write_mat73,
    "250Hz.mkv": write_video,
    "250Hz.avi": write_video,
}


@pytest.fixture(params=WRITERS)
def stack_file(request, tmp_path):
    path = tmp_path / request.param
    WRITERS[request.param](path)
    return path, "time-last" if path.suffix == ".mat" else None


def test_every_format_gives_the_same_stack(stack_file):
    path, variable = stack_file
    recording = read(path, variable)
    assert recording.dims == ("y", "x")
    assert recording.frames.dtype.isnative
    assert recording.frame_rate == (250 if "250Hz" in path.name else None)
    assert isinstance(recording.frames, dask.array.Array) or path.name == "v5.mat"
    on_a_worker = pickle.loads(pickle.dumps(recording.frames))
    np.testing.assert_array_equal(on_a_worker[5:9, 2:, 3], STACK[5:9, 2:, 3])
    frames = np.asarray(recording.frames)
    assert frames.dtype == recording.frames.dtype
    np.testing.assert_array_equal(frames, STACK)


@pytest.mark.parametrize("kept", [0.02, 0.3, 0.7])
def test_a_truncated_file_is_an_error_that_names_it(stack_file, kept):
    path, variable = stack_file
    files = [path] if path.is_file() else sorted(path.rglob("*"))
    files = [file for file in files if file.is_file() and not file.name.startswith((".", "zarr.j"))]
    if path.is_dir():
        files = [f for f in files if not {"time", "x", "coarse"} & set(f.parts)][-1:]
    content = files[0].read_bytes().rstrip(b"\0")
    files[0].write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(ValueError, match=path.name):
        values(path, variable)


@pytest.mark.parametrize("name", [name for name in WRITERS if name.startswith(("xarr", "netc"))])
def test_units_and_coordinates_carry_over(tmp_path, name):
    WRITERS[name](tmp_path / name)
    recording = read(tmp_path / name)
    assert recording.units == "counts"
    np.testing.assert_array_equal(recording.coords["x"], LABELLED.x)


@pytest.mark.parametrize("stored", ["int16", "float32"])
@pytest.mark.parametrize("name", ["2.zarr", "3.zarr", "scipy.nc", "h5netcdf.nc"])
def test_cf_packing_is_undone(tmp_path, name, stored):
    expected = np.where(STACK < 300, np.nan, STACK / 4 + 10)
    dataset = xr.Dataset({"power": (("time", "y", "x"), expected)})
    dataset.power.encoding = {
        "dtype": stored, "scale_factor": 0.25, "add_offset": 10, "_FillValue": -1
    }  # fmt: skip
    path = tmp_path / name
    if path.suffix == ".nc":
        dataset.to_netcdf(path, engine=path.stem)
    else:
        dataset.to_zarr(path, zarr_format=int(path.stem), consolidated=False)
    np.testing.assert_array_equal(values(path), expected)


def write_holed_hdf5(path, holed):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("stack", holed.shape, holed.dtype, chunks=(1, 10, 14))
        dataset[:6] = holed[:6]


def write_holed_ome_tiff(path, holed):
    planes = "".join(
        f'<TiffData FirstT="{first}" IFD="0" PlaneCount="6">'
        f'<UUID FileName="{name}">urn:uuid:{first}</UUID></TiffData>'
        for first, name in [(0, path.name), (6, "lost.ome.tif")]
    )
    tifffile.imwrite(path, holed[:6], description=ome_xml(12, planes), metadata=None)


def ome_xml(length, planes="<TiffData/>"):
    return (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
        'UUID="urn:uuid:0"><Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint16" '
        f'SizeX="14" SizeY="10" SizeC="1" SizeZ="1" SizeT="{length}">{planes}'
        "</Pixels></Image></OME>"
    )


HOLED = {
    "v3.zarr": write_zarr,
    "v2.zarr": lambda path, holed: write_zarr(path, holed, zarr_format=2),
    "one_shard.zarr": lambda path, holed: write_zarr(path, holed, shards=STACK.shape),
    "aborted.h5": write_holed_hdf5,
    "first.ome.tif": write_holed_ome_tiff,
}


@pytest.mark.parametrize("name", HOLED)
def test_absent_chunks_are_read_only_as_the_user_says(tmp_path, name):
    holed = STACK.copy()
    holed[6:], holed[0, 0, :2] = 0, (65533, 0)  # present values that resemble absent ones
    HOLED[name](tmp_path / name, holed)
    with pytest.raises(ValueError, match=f"{name} lacks some .* --absent"):
        values(tmp_path / name)
    np.testing.assert_array_equal(values(tmp_path / name, absent="fill"), holed)
    missing = values(tmp_path / name, absent="missing")
    np.testing.assert_array_equal(missing[:6], holed[:6])
    assert np.isnan(missing[6:]).all()


def test_absent_chunks_need_no_choice_when_the_fill_is_nan(tmp_path):
    holed = STACK.astype(float)
    holed[3] = np.nan
    write_zarr(tmp_path / "a.zarr", holed, fill_value=np.nan)
    np.testing.assert_array_equal(values(tmp_path / "a.zarr"), holed)


def test_an_open_zarr_array_is_checked_like_its_path():
    with pytest.raises(ValueError, match="lacks some"):
        values(zarr.zeros((4, 3, 3)))


def test_zarr_at_a_url():
    write_zarr("memory://gpumix/a.zarr", overwrite=True)
    np.testing.assert_array_equal(values("memory://gpumix/a.zarr"), STACK)


HUGE = (10**6, 10**5, 10**5)


def write_huge_npy(path):
    with path.open("wb") as file:
        header = {"descr": "<u2", "fortran_order": False, "shape": HUGE}
        np.lib.format.write_array_header_1_0(file, header)


def write_huge_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("stack", HUGE, "u2", chunks=(1, 8, 8))


ABSURD = {
    "a.npy": write_huge_npy,
    "a.h5": write_huge_hdf5,
    "a.zarr": lambda path: zarr.create_array(path, shape=HUGE, chunks=(1, 1, 1), dtype="u2"),
    "a.ome.tif": tiff(description=ome_xml(10**13)),
}


@pytest.mark.parametrize("name", ABSURD)
def test_an_absurd_header_is_refused_at_once(tmp_path, name):
    ABSURD[name](tmp_path / name)
    started = time.process_time()
    with pytest.raises(ValueError, match=f"{name} claims .* too large"):
        read(tmp_path / name)
    assert time.process_time() - started < 2


def test_tiny_chunks_do_not_make_a_huge_graph(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(10**4,) * 3, chunks=(1, 1, 1), dtype="u2")
    assert read(tmp_path / "a.zarr").frames.npartitions <= 2 * blocks.MAX_BLOCKS


def test_raw_binary(tmp_path):
    path = tmp_path / "camera.bin"
    path.write_bytes(b"header!" + STACK.astype(">u2").tobytes())
    np.testing.assert_array_equal(values(path, raw=RawLayout(">u2", (-1, 10, 14), 7)), STACK)
    for wrong in [RawLayout(">u2", (-1, 10, 14)), RawLayout(">u2", (11, 10, 14), 7)]:
        with pytest.raises(ValueError, match="truncated or has another layout"):
            read(path, raw=wrong)
    with pytest.raises(ValueError, match="give its dtype and shape"):
        read(path)


@pytest.mark.parametrize("layout", [("words",), ("u2", (3, -1)), ("u2", ()), ("u2", (3,), -1)])
def test_a_senseless_raw_layout_is_refused(layout):
    with pytest.raises(ValueError, match="must"):
        RawLayout(*layout)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_memory_does_not_follow_the_size_of_an_npz(tmp_path, monkeypatch, save):
    monkeypatch.setattr(tape, "REPLAY_BYTES", 2**20)
    large = np.repeat(np.arange(128, dtype=np.uint8), 2**18).reshape(128, 512, 512)
    save(tmp_path / "a.npz", large)
    read(tmp_path / "a.npz").frames[0].compute()  # so that first-use imports are not counted
    frames = read(tmp_path / "a.npz").frames
    tracemalloc.start()
    corners = [int(frames[number].compute()[-1, -1]) for number in (0, 60, 127, 3)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert corners == [0, 60, 127, 3]
    assert peak < large.nbytes / 3


def test_a_video_that_lacks_only_its_last_frame_is_refused(tmp_path):
    path = tmp_path / "a.mkv"
    write_video(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match="11 of 12 frames"):
        read(path)


def test_video_is_decoded_once_for_slabs_in_order(tmp_path, monkeypatch):
    write_video(tmp_path / "a.mkv")
    starts, play = [], video.Player.__call__
    monkeypatch.setattr(video.Player, "__call__", lambda *a: starts.append(a[1]) or play(*a))
    frames = read(tmp_path / "a.mkv").frames
    slabs = [frames[start : start + 5].compute() for start in range(0, 12, 5)]
    np.testing.assert_array_equal(np.concatenate(slabs), STACK)
    assert len(starts) == 1


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv"])
def test_rewinding_a_video_with_reordered_frames_is_exact(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tape, "REPLAY_BYTES", 0)
    ramp = np.add.outer(np.arange(40) * 4, np.arange(32 * 32) % 64).reshape(40, 32, 32)
    write_video(tmp_path / name, ramp.astype("u1"), "mpeg4", "gray", "yuv420p", g="9", bf="2")
    with av.open(tmp_path / name) as container:
        expected = [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]
    frames = read(tmp_path / name, "luma").frames
    for number in reversed(range(40)):
        np.testing.assert_array_equal(frames[number], expected[number])


COLOUR_WRITERS = {
    "a.tif": lambda path: tifffile.imwrite(path, COLOUR, photometric="rgb"),
    "a.mkv": lambda path: write_video(path, COLOUR, source="rgb24", stored="bgr0"),
    "a.ome.tif": lambda path: tifffile.imwrite(
        path,
        COLOUR.transpose(0, 3, 1, 2),
        photometric="minisblack",
        metadata={"axes": "TCYX", "Channel": {"Name": ["red", "green", "blue"]}},
    ),
    "pngs": lambda path: (
        path.mkdir(),
        [Image.fromarray(frame).save(path / f"{n}.png") for n, frame in enumerate(COLOUR)],
    ),
}


@pytest.mark.parametrize("name", COLOUR_WRITERS)
def test_a_colour_must_be_chosen(tmp_path, name):
    COLOUR_WRITERS[name](tmp_path / name)
    with pytest.raises(ValueError, match=r"several candidates.*--variable.*red.*green.*blue"):
        read(tmp_path / name)
    np.testing.assert_array_equal(values(tmp_path / name, "green"), COLOUR[..., 1])


def test_nameless_channels_are_chosen_by_position():
    np.testing.assert_array_equal(values(COLOUR, 2), COLOUR[..., 2])


def test_a_matlab_cube_does_not_say_where_time_is(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"stack": STACK})
    with pytest.raises(ValueError, match=r"time-first.*time-last"):
        read(tmp_path / "a.mat")
    np.testing.assert_array_equal(values(tmp_path / "a.mat", "time-first"), STACK)


def test_a_folder_keeps_other_images_out_of_the_stack(tmp_path):
    folder = tmp_path / "run"
    WRITERS["tiffs"](folder)
    tifffile.imwrite(folder / "background.tif", DARK[0])
    with pytest.raises(ValueError, match=r"'background.tif'.*'shot#.tif'"):
        read(folder)
    np.testing.assert_array_equal(values(folder, "shot#.tif"), STACK)
    tifffile.imwrite(folder / "shot7.tif", STACK[7].T)
    with pytest.raises(ValueError, match=r"shot7.tif is uint16 \(14, 10\)"):
        values(folder, "shot#.tif")


def save_arrays(path, arrays):
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    else:
        group = zarr.create_group(path)
        for name, array in arrays.items():
            group.create_array(name, data=array)


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".zarr"])
def test_frames_and_dark_need_no_choice(tmp_path, suffix):
    path = tmp_path / f"pair{suffix}"
    save_arrays(path, {"frames": STACK, "dark": DARK, "truth/mean": STACK[0]})
    for variable in (None, "frames"):
        np.testing.assert_array_equal(values(path, variable), STACK)
        np.testing.assert_array_equal(read(path, variable).dark, DARK)
    assert read(path, "dark").dark is None
    np.testing.assert_array_equal(read_dark(path), DARK)

    path = tmp_path / f"more{suffix}"
    save_arrays(path, {"frames": STACK, "dark": DARK, "flat": DARK})
    with pytest.raises(ValueError, match="several candidates"):
        read(path)
    assert read(path, "frames").dark is None


def test_a_dark_reference_comes_back_as_stored(tmp_path):
    Image.fromarray(DARK[0]).save(tmp_path / "dark.png")
    tifffile.imwrite(tmp_path / "dark.tif", DARK[0])
    for data, expected in [
        (tmp_path / "dark.png", DARK[0]),
        (tmp_path / "dark.tif", DARK[0]),
        (xr.DataArray(DARK[0].T, dims=("x", "y")), DARK[0]),
        (xr.DataArray(DARK.T, dims=("x", "y", "time")), DARK),
        (DARK[:, 0, 0], DARK[:, 0, 0]),
        (64.0, np.array(64.0)),
    ]:
        np.testing.assert_array_equal(read_dark(data), expected, strict=True)


def test_a_dask_graph_is_kept_and_not_computed():
    graph = dask.array.from_array(STACK, 4).map_blocks(lambda _: 1 / 0, meta=STACK[:0])
    assert read(graph).frames is graph


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    write_hdf5(tmp_path / "a.h5")
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError, match="its hdf5 extra"):
        read(tmp_path / "a.h5")
