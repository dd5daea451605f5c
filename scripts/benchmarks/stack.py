"""Pixels per second from a Zarr stack of frames to a stored result, at the default settings.

python scripts/benchmarks/stack.py [--engine cuda] [--side 512] [--threads N]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import zarr

import gpumix

PATCH = 32  # simulating is slower than a GPU fits, so one patch is repeated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--side", type=int, help="in pixels (default: 32, or 512 on a GPU)")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    side = options.side or (PATCH if options.engine == "cpu" else 512)
    patch = gpumix.simulate(height=PATCH, width=PATCH, peak=1500).compute()
    repeat = np.arange(side) % PATCH

    with tempfile.TemporaryDirectory(dir=".") as folder:
        path, frames = Path(folder) / "stack.zarr", patch["frames"].values
        shape = len(frames), side, side
        stack = zarr.create_array(path, shape=shape, chunks=(1, side, side), dtype=frames.dtype)
        for start in range(0, len(frames), 256):
            stack[start : start + 256] = frames[start : start + 256, repeat][:, :, repeat]
        dark = patch["dark"].values[:, repeat][:, :, repeat]
        settings = {"engine": options.engine, "threads": options.threads, "progress": False}
        gpumix.fit(frames[:, 16, 16], **settings)  # imports and compiles

        start = time.perf_counter()
        fit = gpumix.fit(path, dark=dark, out=Path(folder) / "maps.zarr", **settings)
        seconds, fitted = time.perf_counter() - start, fit.summary()["fitted"]
    print(f"{fitted:,} pixels fitted in {seconds:.1f} s: {fitted / seconds:,.1f} pixels/s")


if __name__ == "__main__":
    main()
