"""The numbers behind a picture of a density, for one series or for a batch."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from gpumix.engines import start_engine
from gpumix.rows import Array
from gpumix.sampling.figures import Figure, evaluate
from gpumix.summaries.intervals import interval
from gpumix.summaries.summarise import HEAVY_WEIGHT

MIXTURE = ("weight", "shape", "mean")
MARGIN = 0.04  # of the data's range, drawn on each side of it


@dataclass(frozen=True)
class Bars:
    """Histograms as densities, over (..., bin). Their area leaves out the censored samples."""

    edges: Array
    heights: Array

    @classmethod
    def of(cls, histogram: xr.Dataset, maps: xr.Dataset) -> Self:
        edges, counts = histogram["edges"].values.astype(float), histogram["count"].values
        if "detection_limit" in maps:  # a bin that reaches past a limit is filled only up to it
            limits = maps["detection_limit"], maps["saturation_limit"]
            edges = np.clip(edges, *(limit.values[..., None] for limit in limits))
        area = np.diff(edges) * maps["samples"].values[..., None]
        return cls(edges, np.divide(counts, area, out=np.zeros(area.shape), where=area > 0))

    def grid(self, points: int) -> Array:
        """Intensities, even in log x, that span the samples: (..., point)."""
        filled = self.heights > 0
        last = np.where(filled, self.edges[..., 1:], 0).max(-1)
        first = np.where(filled, self.edges[..., :-1], np.inf).min(-1)
        first = np.where(first > 0, first, self.edges[..., 1] / 10)
        margin = MARGIN * (last - first)
        return np.geomspace(np.maximum(first - margin, 0.7 * first), last + margin, points, axis=-1)


def densities(draws: xr.Dataset, x: Array) -> Array:
    """Of mixtures over (series, chain, draw, component) at (series, point), as (series, point,
    chain, draw)."""
    weight, shape, mean = (draws[name].values for name in MIXTURE)
    scale = x[:, x.shape[1] // 2, None]  # the kernels hold means in float32
    # The last part is a component's count, which its density does not depend on.
    packed = np.stack([weight, shape, mean / scale[..., None, None], weight], -1, dtype=np.float32)
    with start_engine("cpu") as engine:
        logs = evaluate(engine, engine.to_device(packed), {"": (Figure.LOG_DENSITY, x / scale)})
    return np.exp(logs[""]) / scale[..., None, None]


def density_and_band(draws: xr.Dataset, maps: xr.Dataset, x: Array) -> tuple[Array, Array, Array]:
    """The mean over the draws, and its pointwise 90% limits widened for correlated frames."""
    each = densities(draws, x)
    # Like a count, a density is nearly normal in its square root, even where it nears zero.
    redundancy = maps["samples"].values / maps["n_eff"].values
    _, low, high = interval(np.sqrt(each)).widened(redundancy[:, None])
    return each.mean((2, 3)), np.maximum(low, 0) ** 2, high**2


def components(best: xr.Dataset, x: Array, most: int | None = None) -> Array:
    """Weighted densities over (series, component, point), heaviest first. Light ones are NaN."""
    order = np.argsort(-best["weight"].values)[:, :most]
    parts = {name: np.take_along_axis(best[name].values, order, 1) for name in MIXTURE}
    dims = "series", "chain", "draw", "component"
    alone = xr.Dataset({name: (dims, part[:, :, None, None]) for name, part in parts.items()})
    curves = densities(alone, x)[..., 0].swapaxes(1, 2)
    return np.where(parts["weight"][..., None] >= HEAVY_WEIGHT, curves, np.nan)
