"""The figures of docs/scaling.md: streaming, each reader and export, at two sizes.

Each measurement runs in a fresh process, and gives its CPU seconds and peak resident memory.
Stacks are hard links to a few chunk files, so they are cheap to make and read from the page cache.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import av
import h5py
import numpy as np
import scipy.io
import tifffile
import xarray as xr
import zarr
from astropy.io import fits
from nptdms import ChannelObject, TdmsWriter
from PIL import Image

import gpumix
from gpumix.pipeline.execute import execute
from gpumix.pipeline.layout import Outputs, tile_shape
from gpumix.pipeline.slabs import cut, pieces
from gpumix.pipeline.staging import stage
from gpumix.readers import read
from gpumix.scene import open_scene
from gpumix.settings import Camera, Execution, Reading, Selection

FRAMES, DISTINCT_FRAMES = 3636, 37
MEMORY = "1280MiB"  # the default on two cores


def counts(*shape):
    return np.random.default_rng(0).gamma(4, 100, shape).astype(np.uint16)


def timed(work, *args):
    start = time.process_time()
    work(*args)
    return time.process_time() - start


def _with_peak(work, *args):
    return work(*args), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def alone(work, *args):
    """What `work` returns, and the peak gigabytes of a process that did nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, work, *args).result()


def write_stack(path, shape):
    array = zarr.create_array(path, shape=(FRAMES, *shape), chunks=(1, *shape), dtype=np.uint16)
    array[:DISTINCT_FRAMES] = counts(DISTINCT_FRAMES, *shape)
    for frame in range(DISTINCT_FRAMES, FRAMES):
        (path / f"c/{frame}/0").mkdir(parents=True)
        os.link(path / f"c/{frame % DISTINCT_FRAMES}/0/0", path / f"c/{frame}/0/0")


def scene_of(path):
    return open_scene(path, Reading(), Camera(dark=0), Selection())


def plain_read(path):
    array = zarr.open_array(path, mode="r")
    step = 2**26 // (array.nbytes // FRAMES)
    for start in range(0, FRAMES, step):
        array[start : start + step]


def transpose(path):
    scene = scene_of(path)
    tiles = cut(scene.shape, tile_shape(scene.shape, scene.pixel_bytes, None))
    with stage(scene, tiles, Execution(memory=MEMORY).memory, path.parent) as staged:
        staged.fill(lambda size: None)
        for index in range(len(tiles)):
            staged.read(index)


@dataclass(frozen=True)
class Replay:
    """A job that hands back the rows of a real fit, so that they cost as much to store."""

    outputs: Outputs
    rows: dict
    kind = "fit"
    sample_bytes = 1
    device_bytes = 1

    def __call__(self, engine, pixels):
        return {name: rows[pixels.keys % len(rows)] for name, rows in self.rows.items()}


def replay_of_a_fit():
    from gpumix.api import KEEP_FEW, fit_job
    from gpumix.calibration.pixels import Pixels
    from gpumix.engines import start_engine
    from gpumix.settings import Maps

    values = counts(FRAMES, 64)
    settings = gpumix.Prior(), gpumix.Sampler(), Camera(), Maps(keep=KEEP_FEW)
    job = fit_job(scene_of(values), *settings)
    with start_engine("cpu") as engine:
        return Replay(job.outputs, job(engine, Pixels.bare(values.T)))


def all_but_sampling(path, job):
    execution = Execution(out=path.with_name("out.zarr"), memory=MEMORY, progress=False)
    execute(job, scene_of(path), execution, {})


def streaming(shapes, parent):
    job = replay_of_a_fit()
    print("| stack | GB | plain read, s | read and transpose, s | and store, s | px/s | peak GB |")
    for shape in shapes:
        with tempfile.TemporaryDirectory(dir=parent) as folder:
            path = Path(folder, "stack.zarr")
            write_stack(path, shape)
            plain, turned = (alone(timed, work, path)[0] for work in (plain_read, transpose))
            whole, peak = alone(timed, all_but_sampling, path, job)
        pixels = shape[0] * shape[1]
        print(
            f"| {shape[0]} x {shape[1]} | {2 * FRAMES * pixels / 1e9:.2f} | {plain:.1f} "
            f"| {turned:.1f} | {whole:.1f} | {pixels / whole:,.0f} | {peak:.2f} |",
            flush=True,
        )


def write_hdf5(path, stack):
    with h5py.File(path, "w") as file:
        file.create_dataset("frames", data=stack, chunks=(1, *stack.shape[1:]))


def write_pngs(path, stack):
    path.mkdir()
    for number, frame in enumerate(stack):
        Image.fromarray(frame).save(path / f"{number}.png", compress_level=1)


def write_video(path, stack):
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", rate=100)
        encoder = stream.codec_context
        (encoder.height, encoder.width), encoder.pix_fmt = stack.shape[1:], "gray16le"
        for frame in stack:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray16le")))
        container.mux(stream.encode())


def write_tdms(path, stack):
    with TdmsWriter(path) as writer:
        writer.write_segment([ChannelObject("run", "power", stack.ravel())])


WRITERS = {
    "stack.zarr": lambda path, x: zarr.create_array(path, data=x, chunks=(1, *x.shape[1:])),
    "stack.tif": tifffile.imwrite,
    "pngs": write_pngs,
    "stack.h5": write_hdf5,
    "stack.nc": lambda path, x: xr.DataArray(x.astype("i2")).to_netcdf(path, engine="scipy"),
    "stack.fits": fits.writeto,
    "stack.npy": np.save,
    "compressed.npz": np.savez_compressed,
    "stack.mat": lambda path, x: scipy.io.savemat(path, {"x": x.reshape(len(x), -1)}),
    "ffv1.mkv": write_video,
    "series.tdms": write_tdms,
    "one_in_100_values.csv": lambda path, x: np.savetxt(path, x.ravel()[::100], "%d"),
}


def read_through(path):
    for _ in pieces(read(path).frames):
        pass


def warm(work, *args):
    """The second of two runs, so that imports do not count."""
    work(*args)
    return timed(work, *args)


def readers(length, parent):
    print(f"\n| 256 x 256, as | {length} frames, s | {10 * length} frames, s |")
    stacks = [counts(frames, 256, 256) for frames in (length, 10 * length)]
    for name, write in WRITERS.items():
        seconds = []
        for stack in stacks:
            with tempfile.TemporaryDirectory(dir=parent) as folder:
                write(Path(folder, name), stack)
                seconds.append(warm(read_through, Path(folder, name)))
        print(f"| {name} | {seconds[0]:.3f} | {seconds[1]:.3f} |", flush=True)


def exports(rows, parent):
    print(f"\n| export | {100 * rows:,} pixels, s | {1000 * rows:,} pixels, s |")
    maps = gpumix.fit(counts(200, 2, 2)).maps
    sized = [
        maps.isel(y=np.arange(n) % 2, x=np.arange(100) % 2).assign_coords(y=range(n), x=range(100))
        for n in (rows, 10 * rows)
    ]
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        for suffix in ("csv", "nc", "tif"):
            small, large = (warm(gpumix.export, m, f"{folder}/maps.{suffix}", True) for m in sized)
            print(f"| .{suffix} | {small:.3f} | {large:.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of each size")
    parser.add_argument("--full", action="store_true", help="only a 14 GB stack; takes 25 GB")
    parser.add_argument("--folder", default=".", help="on a disk, for the temporary files")
    options = parser.parse_args()
    if options.full:
        streaming([(1200, 1600)], options.folder)
    else:
        shapes = [(64, 64), (208, 200), (640, 650)]
        streaming(shapes[:2] if options.quick else shapes[1:], options.folder)
        readers(2 if options.quick else 20, options.folder)
        exports(2 if options.quick else 20, options.folder)
