"""Several GPUs, emulated, and a real scheduler with worker processes on loopback."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import dask.array
import numpy as np
import pytest
from distributed import Client, LocalCluster
from support.builds import emulated_cupy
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

FRAMES = stack(30, 8, 8)
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def test_both_gpus_work_and_give_the_maps_of_one():
    frames, used = FRAMES[:, :2, :2], set()
    with emulated_cupy(used=used):
        one_tile = short_fit(frames, engine="cuda", threads=1)
        assert used == {0}
        assert_same(short_fit(frames, engine="cuda", threads=1, tile=1), one_tile)
    assert used == {0, 1}


@pytest.fixture(scope="module")
def cluster():
    """A client, and its workers' processes by name."""
    with (
        LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **LOOPBACK) as scheduler,
        Client(scheduler) as client,
    ):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in LOOPBACK.items()]
        flags += [scheduler.scheduler_address, "--nthreads=1", "--no-nanny", "--no-dashboard"]
        workers = {
            name: launch("dask", "worker", *flags, f"--name={name}", stderr=subprocess.DEVNULL)
            for name in ("first", "second")
        }
        try:
            client.wait_for_workers(2, PATIENCE)
            yield client, workers
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


def test_a_cluster_gives_the_local_maps(cluster, tmp_path):
    client, _ = cluster
    np.save(tmp_path / "in.npy", FRAMES)
    flags = "--tile=8", f"--scheduler={client.scheduler.address}"
    assert main(fit_arguments(tmp_path / "in.npy", tmp_path / "out.zarr", *flags)) == 0
    assert_same(gpumix.open(tmp_path / "out.zarr"), short_fit(FRAMES))
    tiles = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert min(tiles) > 0
    assert sum(tiles) == 8


def test_an_array_that_lives_on_the_cluster_is_read(cluster):
    client, _ = cluster
    frames = client.persist(dask.array.from_array(FRAMES[:, :2], (10, 2, 8)) + 0)
    assert_same(short_fit(frames, scheduler=client), short_fit(FRAMES[:, :2]))


def test_a_worker_of_another_version_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(gpumix, "__version__", "0.0.0")
    with pytest.raises(ValueError, match="a worker has gpumix"):
        short_fit(FRAMES, scheduler=cluster[0])


def test_a_killed_worker_changes_nothing(cluster, tmp_path):
    (client, workers), out = cluster, tmp_path / "out.zarr"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(short_fit, FRAMES, out=out, tile=2, scheduler=client)
        wait_until(lambda: len(finished_tiles(out)) >= 3 or running.done())
        workers["first"].kill()
        assert 0 < len(finished_tiles(out)) < 32
        assert_same(running.result(PATIENCE), short_fit(FRAMES))
    assert len(client.nthreads()) == 1
