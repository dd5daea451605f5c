"""However a recording is stored and cut up, it streams in bounded memory to the same maps."""

import tracemalloc
from collections import Counter
from functools import cache
from pathlib import Path

import dask.array
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st
from support.recordings import assert_same, short_fit, stack
from test_readers_stacks import STACK, WRITERS, write_video

import gpumix
from gpumix import readers
from gpumix.cli import main
from gpumix.pipeline import scratch, slabs, staging
from gpumix.pipeline.machine import machine_bytes
from gpumix.readers import blocks, numpy_files, tape, video
from gpumix.readers.zarr_chunks import read_chunks

FRAMES = stack(48, 12, 14)
FRAMES[:, 5:7, 6:8] *= 3
FRAMES[17] = 0  # dropped
MASK = np.random.default_rng(1).random(FRAMES.shape[1:]) < 0.1

SELECTIONS = {
    "mask": {"mask": MASK},
    "region": {"region": "3:8,5:9", "frames": "3:47:2"},
    "binning": {"binning": 3, "region": "1:11,2:13"},
    "aperture": {"aperture": (1.5, 4)},
    "hot_pixel": {"hot_pixel": True},
    "window": {"window": 20, "region": "2:5,6:9"},
}
LAYOUTS = {
    "frames": {"chunks": (1, 12, 14)},
    "tiles": {"chunks": (48, 5, 4)},
    "rows": {"chunks": (48, 1, 14)},
    "one": {"chunks": (48, 12, 14)},
    "sharded": {"chunks": (12, 6, 7), "shards": (24, 12, 14)},
}


@cache
def expected(selection=None):
    return short_fit(FRAMES, dark=0, **SELECTIONS.get(selection, {}))


@cache
def expected_of_every_format():
    return short_fit(STACK, frame_rate=250, region="2:4,3:6")


def shrink_slabs(monkeypatch, size):
    """So that a small recording takes many slabs and a scratch file, as a large one does."""
    monkeypatch.setattr(blocks, "MIN_BLOCK_BYTES", 1)
    monkeypatch.setattr(numpy_files, "PIECE_BYTES", 1)
    monkeypatch.setattr(scratch, "MAX_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(staging, "SLAB_BYTES", size)
    monkeypatch.setattr(slabs, "SURVEY_BYTES", size)
    monkeypatch.setattr(tape, "REPLAY_BYTES", size * 5 // 4)


def most_reads(selection):
    """Once to stage it, once to confirm the dropped frame, and once to find the beam. Bins
    that straddle chunks make those chunks belong to several slabs."""
    return {"aperture": 3, "hot_pixel": 3, "binning": 5}.get(selection, 2)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_identical_maps(name, tmp_path):
    WRITERS[name](tmp_path / name)
    variable = "time-last" if name.endswith(".mat") else None
    found = short_fit(tmp_path / name, variable=variable, frame_rate=250, region="2:4,3:6")
    for map_name, values in expected_of_every_format().maps.items():
        np.testing.assert_array_equal(found.maps[map_name], values, strict=True)


@given(
    tile=st.integers(4, 200),
    threads=st.integers(1, 4),
    memory=st.sampled_from(["64MiB", "100MB", "8GB"]),
    chunks=st.tuples(st.integers(6, 48), st.integers(3, 12), st.integers(3, 14)),
    slab=st.integers(1, 20_000),
    corner=st.tuples(st.integers(0, 11), st.integers(0, 13)),
    sides=st.tuples(st.integers(1, 9), st.integers(1, 9)),
)
def test_a_seed_fixes_the_maps_however_the_work_is_cut(
    tile, threads, memory, chunks, slab, corner, sides
):
    ends = np.minimum(np.add(corner, sides), FRAMES.shape[1:])
    region, whole = tuple(map(slice, corner, ends)), expected()
    with pytest.MonkeyPatch.context() as monkeypatch:
        shrink_slabs(monkeypatch, slab)
        frames = dask.array.from_array(FRAMES, chunks)
        found = short_fit(frames, dark=0, tile=tile, threads=threads, memory=memory, region=region)
    assert_same(found, whole[region])


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_chunk_is_read_a_few_times(layout, selection, tmp_path, monkeypatch):
    zarr.create_array(
        tmp_path / "in.zarr", data=FRAMES, config={"write_empty_chunks": True}, **LAYOUTS[layout]
    )
    reads, read_block, whole = Counter(), blocks._read_block, expected(selection)

    def counting(array, region, **options):
        reads[str(region)] += 1
        return read_block(array, region, **options)

    shrink_slabs(monkeypatch, 2000)
    monkeypatch.setattr(blocks, "_read_block", counting)
    assert_same(short_fit(tmp_path / "in.zarr", dark=0, tile=16, **SELECTIONS[selection]), whole)
    assert 1 <= max(reads.values()) <= most_reads(selection)


@pytest.mark.parametrize("layout", ["frames", "tiles", "rows", "one"])
def test_a_plain_fit_fetches_each_chunk_file_once(layout, tmp_path, monkeypatch):
    array = zarr.create_array(tmp_path / "in.zarr", data=FRAMES + 1, **LAYOUTS[layout])
    reads, read_bytes = Counter(), Path.read_bytes

    def counting(path):  # Zarr's own store reads this way too
        reads[path] += path.is_relative_to(tmp_path / "in.zarr" / "c")
        return read_bytes(path)

    shrink_slabs(monkeypatch, 2000)
    monkeypatch.setattr(Path, "read_bytes", counting)
    short_fit(tmp_path / "in.zarr", dark=0, tile=36)
    assert (max(reads.values()), reads.total()) == (1, array.nchunks)


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("name", ["in.mkv", "in.npz"])
def test_a_stream_is_played_a_few_times(name, selection, tmp_path, monkeypatch):
    (write_video if name == "in.mkv" else np.savez_compressed)(tmp_path / name, FRAMES)
    owner, method = (video.Player, "__call__") if name == "in.mkv" else (numpy_files, "_play")
    decoded, play, whole = Counter(), getattr(owner, method), expected(selection)

    def counting(*args):
        for piece in play(*args):
            decoded[piece[0]] += 1
            yield piece

    shrink_slabs(monkeypatch, 2000)
    monkeypatch.setattr(owner, method, counting)
    found = short_fit(tmp_path / name, dark=0, **SELECTIONS[selection])
    xr.testing.assert_equal(found.draws, whole.draws)  # the maps differ by the video's frame rate
    assert max(decoded.values()) <= 3


@pytest.mark.parametrize("selection", [None, *SELECTIONS])
def test_a_dropped_frame_is_no_fade_for_any_selection(selection):
    maps = expected(selection).maps
    missing = maps.samples_missing.where(maps.samples > 0)
    missing = missing.isel(window=0) if selection == "window" else missing
    assert missing.min() == missing.max() == 1


def test_a_dark_corner_is_not_a_dropped_frame():
    frames = stack(20, 10, 10)
    frames[4, :8, :8] = 0
    assert not short_fit(frames, region="0:8,0:8").maps.samples_missing.any()


@pytest.mark.parametrize(
    ("chunks", "selection"),
    [
        *(((16, 256, 256), selection) for selection in ("mask", "binning", "dark")),
        *(((1024, 32, 32), selection) for selection in ("binning", "aperture", "hot_pixel")),
    ],
)
def test_a_recording_of_twice_the_budget_streams_within_it(chunks, selection, tmp_path):
    values = stack(*chunks)
    path, shape = tmp_path / "in.zarr", (1024, 256, 256)
    array = zarr.create_array(path, shape=shape, chunks=chunks, dtype="u2", compressors=None)
    array.blocks[0, 0, 0] = values
    for place in list(np.ndindex(array.cdata_shape))[1:]:
        link = path.joinpath("c", *map(str, place))
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(path / "c/0/0/0")
    mask = np.zeros(shape[1:], bool)
    mask[::128, ::128] = True
    options = {
        "mask": {"mask": mask, "out": tmp_path / "out.zarr"},
        "binning": {"binning": 64},
        "aperture": {"aperture": 120, "centre": (128, 128)},
        "hot_pixel": {"hot_pixel": True},
        "dark": {"dark": path, "region": "0:1,0:1"},
    }[selection]
    expected()  # imports what a fit needs
    tracemalloc.start()
    try:
        short_fit(path, memory="64MiB", threads=2, **options)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


def test_a_large_dark_stack_is_streamed_to_the_same_maps(tmp_path, monkeypatch):
    dark = stack(20, 12, 14, seed=2) // 100
    np.save(tmp_path / "dark.npy", dark)
    loaded = short_fit(FRAMES, dark=dark, mask=MASK)
    shrink_slabs(monkeypatch, 2000)
    monkeypatch.setattr(readers, "MAX_LOADED_DARK_BYTES", 0)
    assert_same(short_fit(FRAMES, dark=tmp_path / "dark.npy", mask=MASK), loaded)


@pytest.mark.parametrize(
    ("shape", "chunks", "flags", "cause"),
    [
        ((10**7, 10**4, 10**4), (1, 10**4, 10**4), [], "too large"),
        ((10**6, 2000, 2000), (10**6, 2000, 2000), [], "too large for this machine"),
        ((10**6, 2000, 2000), (1, 2000, 2000), [], "GB free"),
        ((100, 1000, 1000), (100, 1000, 1000), ["--memory=100MB"], "at least 801MB"),
        ((100, 2000, 2000), (1, 2000, 2000), ["--tile=1"], "more than 1,000,000"),
        ((10, 400, 400), (1, 400, 400), ["--keep=all", "--draws=1000000"], "GB free"),
        ((100, 8, 8), (1, 8, 8), ["--draws=1000000000"], "draws"),
    ],
)
def test_an_absurd_request_is_refused_unread(shape, chunks, flags, cause, tmp_path, capsys):
    """The store has no chunks, so reading any would give another error."""
    zarr.create_array(tmp_path / "in.zarr", shape=shape, chunks=chunks, dtype="u2")
    command = ["fit", str(tmp_path / "in.zarr"), "-o", str(tmp_path / "out.zarr"), "--dark=0"]
    assert main(command + flags) == 1
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["in.zarr"]


def test_an_absent_input_chunk_is_refused_or_left_out(tmp_path):
    zarr.create_array(tmp_path / "in.zarr", data=FRAMES + 1, chunks=(1, 12, 14))
    (tmp_path / "in.zarr/c/40/0/0").unlink()
    with pytest.raises(ValueError, match="lacks some of its chunks"):
        gpumix.fit(tmp_path / "in.zarr")
    maps = short_fit(tmp_path / "in.zarr", absent="missing", region="0:2,0:2").maps
    assert (maps.samples_missing == 1).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compressors": zarr.codecs.BloscCodec()},
        {"compressors": zarr.codecs.GzipCodec(), "chunk_key_encoding": {"name": "v2"}},
        {"serializer": zarr.codecs.BytesCodec(endian="big")},
        {"filters": [zarr.codecs.TransposeCodec(order=(2, 0, 1))]},
        {"zarr_format": 2},
        {"zarr_format": 2, "order": "F"},
    ],
)
@pytest.mark.parametrize("start", [0, 1, 4])
def test_chunks_read_as_zarr_itself_reads_them(options, start, tmp_path):
    values = np.arange(1, 1 + 11 * 7 * 5, dtype="u2").reshape(11, 7, 5)
    array = zarr.create_array(tmp_path / "in.zarr", data=values, chunks=(4, 3, 2), **options)
    region = slice(start, 11), slice(3, 7), slice(0, 5)
    np.testing.assert_array_equal(read_chunks(array, False, region), values[region])


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/job/step", {"job/memory.max": "5000000", "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": "5000000"}),
        ("4:memory:/outside/the/container", {"memory/memory.limit_in_bytes": "5000000"}),
    ],
)
def test_a_cgroups_memory_limit_is_heeded(groups, limits, tmp_path):
    assert machine_bytes(tmp_path) > 5_000_000
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert machine_bytes(tmp_path) == 5_000_000
