"""Times the report of a 1600 x 1200 result: python scripts/benchmarks/report.py NEW_FOLDER.

The result repeats one fitted tile. Its chunks are hard links, so it takes little disk, and reading
it costs the decompression of a real one but not the disk's time.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import zarr

import gpumix
from gpumix.pipeline.store import write_groups

HEIGHT, WIDTH, TILE, MAP_CHUNK = 1200, 1600, 32, 352  # the chunks that `fit` would choose


def synthesise(path: Path) -> None:
    small = gpumix.fit(gpumix.simulate(height=8, width=8), keep=12)
    rng = np.random.default_rng(0)
    groups = dict(zip(("", "draws", "best", "histogram"), vars(small).values(), strict=True))
    frame = {"y": np.arange(HEIGHT), "x": np.arange(WIDTH)}
    for group, dataset in groups.items():
        for name, array in dataset.items():
            side = TILE if group else MAP_CHUNK
            stored = zarr.create_array(
                path,
                name=f"{group}/{name}",
                shape=(HEIGHT, WIDTH, *array.shape[2:]),
                chunks=(side, side, *array.shape[2:]),
                dtype=array.dtype,
                compressors=[zarr.codecs.BloscCodec(clevel=1), zarr.codecs.Crc32cCodec()],
                dimension_names=array.dims,
                attributes=array.attrs,
            )
            rows, columns = (
                np.arange(size) % 8 for size in ((side,) * 2 if group else (HEIGHT, WIDTH))
            )
            values = array.values[rows][:, columns] if group else _enlarged(array.values)
            if values.dtype.kind == "f":  # repeats would compress far better than real values
                values = values * (1 + 1e-3 * rng.random(values.shape, np.float32))
            stored[: len(rows), : len(columns)] = values
            if group:
                _link_chunks(path / group / name / "c", array.ndim)
    write_groups(
        {g: d.drop_vars(d).drop_vars(frame).assign_coords(frame) for g, d in groups.items()}, path
    )


def _enlarged(values: np.ndarray) -> np.ndarray:
    return values.repeat(HEIGHT // 8, 0).repeat(WIDTH // 8, 1)


def _link_chunks(folder: Path, ndim: int) -> None:
    rest = ["0"] * (ndim - 2)
    for row, column in list(np.ndindex(-(-HEIGHT // TILE), WIDTH // TILE))[1:]:
        link = folder.joinpath(str(row), str(column), *rest)
        link.parent.mkdir(parents=True)
        link.hardlink_to(folder.joinpath("0", "0", *rest))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    synthesise(folder / "large.zarr")
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "gpumix", "report", folder / "large.zarr"], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{(folder / 'large.html').stat().st_size / 1e6:.1f} MB in "
        f"{time.perf_counter() - start:.0f} s ({usage.ru_utime + usage.ru_stime:.0f} s of CPU), "
        f"with {usage.ru_maxrss / 1e3:.0f} MB of memory"
    )
