"""However a run ends, the same command finishes it, and nothing else is mixed in."""

import errno
import itertools
import multiprocessing
import os
import resource
import signal
import subprocess
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
from support.recordings import (
    PATIENCE,
    assert_same,
    finished_tiles,
    fit_arguments,
    launch,
    short_fit,
    stack,
    wait_until,
)

import gpumix
from gpumix.cli import main
from gpumix.pipeline import scratch
from gpumix.pipeline.store import ZarrResult
from gpumix.pipeline.workspace import Workspace

FRAMES = stack(30, 4, 6)
DARK, MASK = np.ones((4, 6)), np.arange(24).reshape(4, 6) > 0
OPTIONS = {"tile": 4, "threads": 1, "dark": DARK, "mask": MASK}


@pytest.fixture(scope="module")
def whole():
    return short_fit(FRAMES, **OPTIONS)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.zarr"


@pytest.fixture
def unfinished(out, monkeypatch):
    saves, save = itertools.count(), ZarrResult.save

    def save_two(*args):
        if next(saves) >= 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(*args)

    with monkeypatch.context() as patch:
        patch.setattr(ZarrResult, "save", save_two)
        with pytest.raises(OSError, match="No space left on device; make room"):
            short_fit(FRAMES, out=out, **OPTIONS)
    assert len(finished_tiles(out)) == 2
    return out


def test_only_the_unfinished_tiles_are_fitted(unfinished, whole, monkeypatch):
    with pytest.raises(FileNotFoundError, match="unfinished"):
        gpumix.open(unfinished)
    saved, save = [], ZarrResult.save
    monkeypatch.setattr(ZarrResult, "save", lambda *args: saved.append(save(*args)))
    other_means = {"threads": 3, "memory": "64MiB"}
    assert_same(short_fit(FRAMES, out=unfinished, **OPTIONS | other_means), whole)
    assert len(saved) == 4
    assert list(unfinished.parent.iterdir()) == [unfinished]


def test_a_damaged_record_is_fitted_again(unfinished, whole):
    empty, zeroed = finished_tiles(unfinished)
    empty.write_bytes(b"")
    zeroed.write_bytes(bytes(zeroed.stat().st_size))
    assert_same(short_fit(FRAMES, out=unfinished, **OPTIONS), whole)


def test_a_run_keeps_the_tile_that_it_began_with(unfinished, whole, monkeypatch):
    saved, save = [], ZarrResult.save
    monkeypatch.setattr(ZarrResult, "save", lambda *args: saved.append(save(*args)))
    assert_same(short_fit(FRAMES, out=unfinished, **OPTIONS | {"tile": None}), whole)
    assert len(saved) == 4


def test_any_change_is_refused_and_loses_nothing(unfinished):
    edited = FRAMES.copy()
    edited[-1, -1, -1] += 1
    changes = [
        ({"seed": 1}, "seed"),
        ({"engine": "reference"}, "engine"),
        ({"prior": gpumix.Prior(components=4, concentration=2)}, "concentration"),
        ({"fade_db": 4}, "fade_db"),
        ({"tile": 8}, "tile"),
        ({"data": edited}, "input"),
        ({"data": FRAMES[:-1]}, "frames"),
        ({"dark": 2 * DARK}, "dark"),
        ({"mask": MASK[::-1]}, "mask"),
    ]
    for change, name in changes:
        with pytest.raises(ValueError, match=f"unfinished run with another .*{name}.*;"):
            short_fit(**{"data": FRAMES, "out": unfinished} | OPTIONS | change)
        assert len(finished_tiles(unfinished)) == 2
    afresh = short_fit(edited, out=unfinished, overwrite=True, seed=1, **OPTIONS)
    assert_same(afresh, short_fit(edited, seed=1, **OPTIONS))


def test_a_second_run_is_refused(unfinished, whole):
    with Workspace(unfinished, overwrite=False):
        with pytest.raises(FileExistsError, match="another run"):
            short_fit(FRAMES, out=unfinished, overwrite=True, seed=1, **OPTIONS)
        assert len(finished_tiles(unfinished)) == 2
    assert_same(short_fit(FRAMES, out=unfinished, **OPTIONS), whole)


def test_no_thread_writes_after_a_failure_is_reported(out, monkeypatch):
    both_saving, failed = threading.Barrier(2), threading.Event()
    ended, turns = [], itertools.count()

    def save(*_):
        if next(turns) >= 2:  # a third tile may start before the failure is noticed
            return
        if both_saving.wait(PATIENCE):
            raise OSError("failed")
        failed.wait(0.3)
        ended.append(not failed.is_set())

    monkeypatch.setattr(ZarrResult, "save", save)
    with pytest.raises(OSError, match="failed"):
        short_fit(FRAMES, out=out, tile=12)
    failed.set()
    assert ended == [True]


def test_a_full_scratch_disk_is_one_clear_error(out, tmp_path, monkeypatch, capsys):
    np.save(tmp_path / "in.npy", FRAMES)
    monkeypatch.setattr(scratch, "MAX_IN_MEMORY_BYTES", 0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        status = main(fit_arguments(tmp_path / "in.npy", out))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert "make room" in capsys.readouterr().err
    assert main(fit_arguments(tmp_path / "in.npy", out)) == 0


def fit_until_killed(out, renames):
    """Every file is renamed into place, so the instants before a rename are the awkward ones."""
    count, replace, rename = itertools.count(), Path.replace, Path.rename

    def deadly(move):
        def counted(*args):
            if next(count) == renames or args[1] == out:
                os.kill(os.getpid(), signal.SIGKILL)
            return move(*args)

        return counted

    Path.replace, Path.rename = deadly(replace), deadly(rename)
    warnings.simplefilter("error")
    short_fit(FRAMES, out=out, **OPTIONS)


def test_ten_kills_at_random_moments_change_nothing(out, whole):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["gpumix.api", "zarr", "dask.array", "pytest"])
    random = np.random.default_rng(0)
    # First while the store is made and the tiles are saved, then while the maps are gathered,
    # and last just before the result is published.
    for renames in [*np.sort(random.integers(0, 45, 6)), *random.integers(70, 140, 4), None]:
        run = context.Process(target=fit_until_killed, args=(out, renames))
        run.start()
        run.join(PATIENCE)
        assert run.exitcode == -signal.SIGKILL
        assert not out.exists()
    assert len(finished_tiles(out)) == 6
    assert_same(short_fit(FRAMES, out=out, **OPTIONS), whole)
    assert not list(out.parent.rglob("*.partial"))


def test_ctrl_c_ends_quietly_and_the_command_continues(out, tmp_path):
    frames = stack(30, 6, 8)
    np.save(tmp_path / "in.npy", frames)
    arguments = fit_arguments(tmp_path / "in.npy", out, "--tile=2", "--threads=1")
    # A shell has its background jobs ignore the signal, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with launch("gpumix", *arguments, stderr=subprocess.PIPE) as run:
        wait_until(lambda: finished_tiles(out))
        run.send_signal(signal.SIGINT)
        errors = run.communicate(timeout=PATIENCE)[1]
    assert run.returncode == 130
    assert "interrupted" in errors
    assert "Traceback" not in errors
    assert 0 < len(finished_tiles(out)) < 24
    assert main(arguments) == 0
    assert_same(gpumix.open(out), short_fit(frames))
