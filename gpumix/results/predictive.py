"""Evaluates stored draws with the CPU kernels, a block of pixels at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from gpumix.engines import Engine, start_engine
from gpumix.pipeline.layout import tile_shape
from gpumix.pipeline.slabs import cut
from gpumix.rows import Array
from gpumix.sampling.figures import Figure, evaluate
from gpumix.summaries.link import EVIDENCE, Evidence, LinkFigure
from gpumix.summaries.variables import PARTS

BLOCK_VALUES = 2**23


@dataclass(frozen=True)
class Block:
    """The fitted pixels among some of a result's."""

    engine: Engine
    draws: Array  # as an engine holds them, in units of each pixel's mean
    maps: dict[str, Array]

    @property
    def scale(self) -> Array:
        return self.maps["mean"].astype(float)


def over_pixels(
    maps: xr.Dataset, draws: xr.Dataset, width: int, compute: Callable[[Block], dict[str, Array]]
) -> dict[str, Array]:
    """Arrays of (pixel, width) from every block, as (*shape, width); NaN where unfitted."""
    shape = maps["status"].shape
    size = math.prod(draws["weight"].shape[-3:-1]) * max(width, 4 * draws.sizes["component"])
    sides = (1,) * (len(shape) - 2) + tile_shape(shape[-2:], 1, max(BLOCK_VALUES // size, 1))
    results: dict[str, Array] = {}
    with start_engine("cpu") as engine:
        for index in cut(shape, sides):
            own = {name: np.asarray(maps[name].variable[index]) for name in EVIDENCE}
            fitted = np.isfinite(own["mean"])
            if not fitted.any():
                continue
            own = {name: values[fitted] for name, values in own.items()}
            parts = [np.asarray(draws[name].variable[index])[fitted] for name in PARTS]
            parts[2] = (parts[2].T / own["mean"].astype(float)).T
            packed = engine.to_device(np.stack(parts, -1, dtype=np.float32))
            for name, values in compute(Block(engine, packed, own)).items():
                if name not in results:
                    results[name] = np.full((*shape, width), np.nan)
                results[name][index][fitted] = values
    return results


def average(maps: xr.Dataset, draws: xr.Dataset, figure: Figure, points: Array) -> Array:
    """A figure's mean over the draws at positive, finite points: (*shape, point)."""
    count = math.prod(draws["weight"].shape[-3:-1])

    def at(block: Block, some: Array) -> Array:
        scale = block.scale[:, None]
        values = evaluate(block.engine, block.draws, {"": (figure, some / scale)})[""]
        if figure == Figure.LOG_DENSITY:
            return logsumexp(values, (2, 3)) - np.log(count * scale)
        return values.mean((2, 3))

    pieces = np.array_split(points, 1 + count * len(points) // BLOCK_VALUES)
    found = over_pixels(
        maps, draws, len(points), lambda block: {"": np.hstack([at(block, p) for p in pieces])}
    )
    return found.get("", np.full((*maps["status"].shape, len(points)), np.nan))


def link_figure(
    maps: xr.Dataset, draws: xr.Dataset, figure: LinkFigure, arguments: tuple[float, ...]
) -> xr.Dataset:
    def compute(block: Block) -> dict[str, Array]:
        return figure(Evidence(block.engine, block.draws, block.scale, block.maps), arguments)

    found, status = over_pixels(maps, draws, len(arguments), compute), maps["status"]
    unfitted = np.full((*status.shape, len(arguments)), np.nan)
    result = xr.Dataset(coords=status.coords)
    result.coords[figure.dim] = figure.dim, list(arguments), figure.axis.all_attrs
    for name, variable in figure.variables(maps["mean"].attrs["units"], float).items():
        values = found.get(name, unfitted)
        values = values == 1 if name.endswith("_extrapolated") else values
        result[name] = (*status.dims, figure.dim), values, variable.all_attrs
    return result
