"""What the results of both models share: estimates with limits, maps, and the run's record."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from tqdm import tqdm

import gpumix
from gpumix import checks
from gpumix.lark.field.inference import Draws
from gpumix.lark.field.layers import Points
from gpumix.lark.field.raster import Raster, sides
from gpumix.lark.field.smoothers import Gaussian
from gpumix.pipeline.layout import STATUS, Variable, with_limits
from gpumix.pipeline.provenance import describe
from gpumix.pipeline.store import Groups, save_groups
from gpumix.pipeline.workspace import check_target
from gpumix.rows import Array
from gpumix.sampling.diagnostics import converged
from gpumix.settings import Execution
from gpumix.status import Status
from gpumix.summaries.intervals import quantiles

PIXELS = {1: 1024, 2: 128}  # along a map's longer side, by dimensions
MAX_PIXELS = 2**22
MAP_DRAWS = 1000
BLOCK_VALUES = 2**22

LATENT = {
    "width": Variable("standard deviation of the kernel, averaged over its axes", "length"),
    "aspect": Variable("the kernel's length over its breadth"),
    "angle": Variable("direction of the kernel's long axis, from x towards y", "degree"),
    "neighbour_weight": Variable("weight of all of a region's neighbours together"),
    "shape": Variable("gamma shape, per unit area for the Gaussian kernel and else per source"),
}
HEALTH = {
    "status": STATUS,
    "rhat": Variable("largest R-hat"),
    "ess": Variable("smallest effective sample size"),
    "lattice_spacing": Variable("distance between the lattice's nodes", "length"),
}
ADVICE = {
    Status.UNCONVERGED: "the chains have not converged; raise `extensions` or `draws`",
    Status.UNRESOLVED: "the clusters are narrower than the lattice resolves; raise `cells`",
}


@contextmanager
def running(execution: Execution) -> Iterator[Callable[[], object]]:
    """Refuses an occupied store before any work is done, and gives a counter of iterations."""
    if execution.out is not None:
        check_target(Path(execution.out).expanduser(), execution.overwrite)
    silent, delay = execution.progress is False, 0 if execution.progress else 2
    with tqdm(desc="Sampling", disable=silent, delay=delay, leave=False) as bar:
        yield bar.update


def map_raster(bounds: Array, pixels: int | None, like: Raster | None = None) -> Raster:
    """By default, each cell of `like` is cut into a whole number of pixels."""
    if pixels is None and like is not None:
        factor = -(-PIXELS[len(bounds)] // max(like.shape))
        return Raster.even(bounds, np.multiply(like.shape, factor))
    most = round(MAX_PIXELS ** (1 / len(bounds)))
    pixels = checks.whole("pixels", PIXELS[len(bounds)] if pixels is None else pixels, 1, most)
    return Raster.spaced(bounds, sides(bounds).max() / pixels)


def axes_of(raster: Raster) -> tuple[str, ...]:
    return ("y", "x")[-len(raster.shape) :]


def summarised(draws: Array) -> Array:
    """From (..., draw) to (mean, low and high, ...). Means add up, as medians would not."""
    limits = quantiles(draws[..., None, :])
    return np.array([draws.mean(-1), limits.low, limits.high])


def mapped(
    fits: Sequence[Draws],
    raster: Raster,
    inside: Array,
    derive: Callable[[Array], Array] = lambda fields: fields,
) -> Array:
    """(mean, low and high, map, *raster), of maps derived from (fit, pixel, draw) fields."""
    every = -(-len(fits[0].flat("field")) // MAP_DRAWS)
    nodes = [np.ascontiguousarray(fit.flat("field")[::every].T) for fit in fits]
    centres, widths, pixels = raster.centres(), raster.widths(), np.flatnonzero(inside)
    blocks = []
    count = -(-len(pixels) * len(fits) * nodes[0].shape[1] // BLOCK_VALUES)
    for block in np.array_split(pixels, max(count, 1)):
        fields = [
            fit.posterior.smoother.basis.weights(centres[block], widths[block]).astype("f4") @ own
            for fit, own in zip(fits, nodes, strict=True)
        ]
        blocks.append(summarised(derive(np.array(fields))))
    maps = np.full((*blocks[0].shape[:2], raster.size), np.nan, np.float32)
    maps[..., pixels] = np.concatenate(blocks, 2)
    return maps.reshape(*maps.shape[:2], *raster.shape)


def estimates(name: str, variable: Variable, summary: Array) -> dict[str, Any]:
    named = with_limits({name: variable}).items()
    return {k: (v.dims, part, v.all_attrs) for (k, v), part in zip(named, summary, strict=True)}


def parameters(fit: Draws, own: dict[str, tuple[Variable, Array]], label: str = "") -> Groups:
    """One fit's numbers, summarised and as draws. `own` adds a model's, as (chain, draw, ...)."""
    smoother, leading = fit.posterior.smoother, fit.values["shape"].shape
    latent = smoother.describe(fit.flat("kernel"))
    latent["shape"] = fit.flat("shape") / smoother.source_size
    own = own | {name: (LATENT[name], values.reshape(leading)) for name, values in latent.items()}
    maps: dict[str, Any] = {}
    draws = {}
    for name, (variable, values) in own.items():
        draws[name] = (("chain", "draw", *variable.dims), values, variable.all_attrs)
        flat = values.reshape(np.prod(leading), *values.shape[2:])
        maps |= estimates(name, variable, summarised(flat.T))

    status = Status.UNRESOLVED if fit.unresolved else Status(0)
    if not converged(np.array(fit.rhat), np.array(fit.ess)):
        status |= Status.UNCONVERGED
    for flag in status:
        logging.getLogger("gpumix").warning(
            "Warning%s: %s", label and f" for {label}", ADVICE[flag]
        )
    health = {"status": np.uint16(status), "rhat": fit.rhat, "ess": fit.ess}
    if isinstance(smoother, Gaussian):
        health["lattice_spacing"] = smoother.basis.spacing
    maps |= {name: ((), value, HEALTH[name].all_attrs) for name, value in health.items()}
    return {"": xr.Dataset(maps), "draws": xr.Dataset(draws)}


def point_group(points: Sequence[Points]) -> xr.Dataset:
    """For plots to lay over the maps."""
    if not points:
        return xr.Dataset()
    places = np.concatenate([layer.places[layer.values > 0] for layer in points])
    return xr.Dataset({axis: ("point", at) for axis, at in zip("xy", places.T[::-1], strict=False)})


def finish(
    groups: Groups, raster: Raster, execution: Execution, settings: dict[str, Any], **attrs: Any
) -> Groups:
    """Label the maps, and store the result if that was asked for."""
    coords = {
        axis: (axis, middles, Variable(f"{axis} of the pixel's centre", "length").all_attrs)
        for axis, middles in zip(axes_of(raster), raster.middles, strict=True)
    }
    attrs |= {
        "gpumix_version": gpumix.__version__,
        "engine": "cpu",
        "seed": execution.seed,
        "settings": describe(settings),
        "extent": raster.bounds[::-1].ravel().tolist(),
    }
    groups = groups | {"": groups[""].assign_coords(coords).assign_attrs(attrs)}
    if execution.out is None:
        return groups
    return save_groups(groups, Path(execution.out).expanduser(), execution.overwrite)
