"""A test recording with known truth: a scintillating beam seen through a 12-bit camera."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from gpumix.pipeline.store import write_groups
from gpumix.rows import Array
from gpumix.settings.simulation import Beam

OFFSET, READ_NOISE, GAIN, FULL_SCALE = 64, 2.0, 4.0, 4095  # counts, and electrons a count
DARK_FRAMES = 64
FADE_DB = (3.0, 6.0, 10.0)
BLOCK_SAMPLES = 2**21
SCORES = np.linspace(-7, 7, 281)


def simulate(**options: Any) -> xr.Dataset:
    """`frames` (lazy) and `dark`, with the truth before the camera as coordinates: `true_mean`,
    `true_si` and `true_fade_probability`. The options are the flags of `gpumix simulate`.

    Each pixel is gamma-gamma, with an SI that doubles from the axis to the beam's radius.
    Pixels are independent of each other. It tests the statistics, and is not wave optics.
    """
    import dask.array

    beam = Beam(**options)
    y, x = np.ogrid[: beam.height, : beam.width]
    radius2 = (y - (beam.height - 1) / 2) ** 2 + (x - (beam.width - 1) / 2) ** 2
    radius2 = radius2 / (0.4 * min(beam.height, beam.width)) ** 2
    mean = beam.peak * np.exp(-2 * radius2)
    # A few distinct densities keep their tables small.
    factors, kind = np.unique(np.round(1 + np.minimum(radius2, 2), 2), return_inverse=True)
    densities = GammaGamma.with_si(beam.si * factors)

    rows = max(BLOCK_SAMPLES // (beam.length * beam.width), 1)

    def band(block_info: Any) -> Array:
        top, bottom = block_info[None]["array-location"][1]
        rngs = {row: np.random.default_rng([beam.seed, 1, row]) for row in range(top, bottom)}
        light = {r: mean[r] * densities.draw(rngs[r], kind[r], beam) for r in rngs}
        return np.stack([_through_camera(rngs[r], light[r]) for r in rngs], 1)

    chunks = dask.array.core.normalize_chunks((-1, rows, -1), (beam.length, *mean.shape))
    frames = dask.array.map_blocks(band, chunks=chunks, meta=np.empty((0, 0, 0), np.uint16))
    rng = np.random.default_rng([beam.seed, 0])
    dark = np.stack([_through_camera(rng, 0 * mean) for _ in range(DARK_FRAMES)])
    counts = {"units": "count"}
    return xr.Dataset(
        {
            "frames": (("time", "y", "x"), frames, counts | {"frame_rate": beam.frame_rate}),
            "dark": (("frame", "y", "x"), dark, counts),
        },
        {
            "fade_db": list(FADE_DB),
            "true_mean": (("y", "x"), mean, counts),
            "true_si": (("y", "x"), beam.si * factors[kind]),
            "true_fade_probability": (("y", "x", "fade_db"), densities.fades(FADE_DB)[kind]),
        },
    )


@dataclass(frozen=True)
class GammaGamma:
    """Unit-mean products of two gammas, with shapes `large` and `small` for each kind."""

    large: Array
    small: Array

    @classmethod
    def with_si(cls, si: Array) -> "GammaGamma":
        inverse = (np.sqrt(9 + 8 * si) - 3) / 4  # solves SI = 1/a + 1/b + 1/(ab) with a = 2b
        return cls(1 / inverse, 0.5 / inverse)

    def draw(self, rng: np.random.Generator, kinds: Array, beam: Beam) -> Array:
        """(time, pixel). Each factor is a transformed Gaussian autoregression."""
        product, rho = np.ones((beam.length, len(kinds))), beam.correlation
        for shapes in self.large[kinds], self.small[kinds]:
            if not rho:
                product *= rng.gamma(shapes, 1 / shapes, product.shape)
                continue
            scores = autoregression(rng.normal(size=product.shape), rho)
            for shape in np.unique(shapes):
                own = shapes == shape
                product[:, own] *= np.exp(np.interp(scores[:, own], SCORES, _log_quantiles(shape)))
        return product

    def fades(self, fade_db: tuple[float, ...]) -> Array:
        """(kind, depth): one factor's CDF, averaged over the other."""
        thresholds, small = 10 ** (-np.array(fade_db)[:, None] / 10), self.small[:, None, None]
        large = np.exp(_log_quantiles(self.large[:, None, None]))
        weights = np.exp(-(SCORES**2) / 2)
        return special.gammainc(small, small * thresholds / large) @ weights / weights.sum()


def autoregression(noise: Array, rho: float) -> Array:
    """Standard normals with lag-1 correlation `rho` along the first axis, from independent ones."""
    from scipy.signal import lfilter

    return lfilter([1], [1, -rho], np.r_[noise[:1], np.sqrt(1 - rho**2) * noise[1:]], axis=0)


def _log_quantiles(shape: Any) -> Array:
    return np.log(special.gammaincinv(shape, special.ndtr(SCORES)) / shape + 1e-300)


def _through_camera(rng: np.random.Generator, light: Array) -> Array:
    counts = OFFSET + rng.poisson(GAIN * light) / GAIN + rng.normal(0, READ_NOISE, light.shape)
    return np.clip(np.rint(counts), 0, FULL_SCALE).astype(np.uint16)


def save(recording: xr.Dataset, path: Path) -> None:
    """As a Zarr store with a group `truth`. It appears only once it is whole."""
    if path.exists():
        raise FileExistsError(f"{path} exists; a recording is never replaced")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", f"{path.name}.", path.parent) as folder:
        truth = xr.Dataset(coords=recording.coords).reset_coords()
        groups = {"": recording.drop_vars(recording.coords), "truth": truth}
        write_groups(groups, Path(folder) / "store")
        (Path(folder) / "store").rename(path)
