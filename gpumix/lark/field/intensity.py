"""gpumix.lark.fit_field: the intensity of points or counts, and the diversity of species."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import entr

from gpumix.lark.field import files, outputs
from gpumix.lark.field.inference import Draws, infer, needs_regions
from gpumix.lark.field.layers import Grid, Layer, Points, as_numbers
from gpumix.lark.field.raster import Raster, bounds_of, sides
from gpumix.lark.field.result import FieldFit
from gpumix.lark.field.settings import FieldPrior, FieldSampler
from gpumix.lark.field.study import Study
from gpumix.pipeline.layout import Variable
from gpumix.pipeline.store import Groups
from gpumix.readers import read_array
from gpumix.readers.columns import NamedTable
from gpumix.rows import Array
from gpumix.settings import Execution

MAX_SPECIES = 200
MAX_MAP_VALUES = 2**27


def fit_field(
    points: Any = None,
    species: Any = None,
    *,
    counts: Any = None,
    window: Any = None,
    mask: Any = None,
    kernel: Any = "gaussian",
    regions: Layer | None = None,
    pixels: int | None = None,
    prior: FieldPrior | None = None,
    sampler: FieldSampler | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    seed: int = 0,
    progress: bool | None = None,
) -> FieldFit:
    """Map the intensity behind points, event times or counts.

    points: (n, 2) columns x and y, (n,) times, or a DataFrame or text file with columns `x`,
        `y` and optionally `species`.
    species: a label for each point, or for each layer of `counts`.
    counts: in place of points, an array or image file over (y, x) or (x,), with NaN where
        nothing was observed. With `species`, they are its first axis.
    window: (x0, x1, y0, y1) or (x0, x1). By default, the points' bounding box, or one unit for
        each cell of the counts or the mask.
    mask: a raster over the window that is true where points were looked for.
    kernel: "gaussian", "adjacency", or a matrix of weights over (region, source).
    regions: for those last two, a Grid or Areas. By default, the cells of the counts or mask.
    pixels: along the longer side of the maps. By default, counts keep their own cells.
    """
    prior, sampler = prior or FieldPrior(), sampler or FieldSampler()
    execution = Execution(out=out, overwrite=overwrite, seed=seed, progress=progress)
    if (points is None) == (counts is None):
        raise ValueError("give either points or counts")
    mask = None if mask is None else np.nan_to_num(_raster("the mask", mask)) != 0
    if counts is None:
        cases, area = _located(*_points_and_species(points, species), window, mask)
    else:
        cases, area = _counted(_raster("counts", counts), species, window, mask)
    if len(cases) > MAX_SPECIES:
        raise ValueError(f"there are {len(cases):,} species, and the limit is {MAX_SPECIES}")
    if needs_regions(kernel, regions) and regions is None:
        if area.raster.size == 1:
            raise ValueError("this kernel needs cells: give `regions`, a `mask` or counts")
        regions = area
    raster = outputs.map_raster(area.bounds, pixels, None if area.raster.size == 1 else area.raster)
    if counts is not None and pixels is None:
        raster = area.raster
    if raster.size * len(cases) > MAX_MAP_VALUES:
        raise ValueError(f"the maps would hold over {MAX_MAP_VALUES:,} values; lower `pixels`")

    studies = [Study([layer], [area], regions=regions) for layer in cases.values()]
    streams = np.random.default_rng(execution.seed).spawn(len(studies))
    with outputs.running(execution) as tick:
        fits = [
            infer(study, kernel, prior, sampler, rng, tick)
            for study, rng in zip(studies, streams, strict=True)
        ]
    groups = _groups(cases, fits, raster, inside=area.at(raster.centres()) > 0)
    settings = {"prior": prior, "sampler": sampler, "kernel": kernel}
    return FieldFit.from_groups(outputs.finish(groups, raster, execution, settings, kind="field"))


def hill_number(intensities: Array) -> Array:
    """The equivalent number of species, which lie along the first axis."""
    intensities = np.maximum(intensities, np.finfo(intensities.dtype).tiny)
    return np.exp(entr(intensities / intensities.sum(0)).sum(0)).clip(1, len(intensities))


def _raster(name: str, given: Any) -> Array:
    return as_numbers(name, read_array(given) if files.is_path(given) else given)


def _points_and_species(given: Any, species: Any) -> tuple[Points, Any]:
    if files.is_path(given):
        table = NamedTable(given)
        points = Points(files.places_in(table), lines=table.lines)
        labels = table.words("species") if "species" in table else None
    elif isinstance(given, pd.DataFrame):
        if "x" not in (table := given):
            raise ValueError(f"the table has no column 'x', only {list(given.columns)}")
        points = Points(given[[axis for axis in "xy" if axis in given]])
        labels = given.get("species")
    else:
        return Points(given), species
    if "count" in table or "counts" in table:
        raise ValueError("the table has counts, but its rows must be single points; see `counts`")
    return points, labels if species is None else species


def _located(
    points: Points, species: Any, window: Any, mask: Array | None
) -> tuple[dict[Any, Layer], Grid]:
    dimensions = points.places.shape[1]
    if mask is None:
        mask = np.ones((1,) * dimensions, bool)
        if window is None and not sides(points.bounds).all():
            raise ValueError("the points do not span a region, so give a `window`")
        window = points.bounds[::-1] if window is None else window
    if mask.ndim != dimensions:
        raise ValueError(f"the mask has shape {mask.shape}, but the points have {dimensions} axes")
    area = _area(mask, window)
    points.refuse(np.isnan(area.at(points.places)), "points lie outside the window")
    if species is None:
        return {None: points}, area
    if np.shape(species) != points.values.shape:
        raise ValueError(
            f"species must hold a label for each of the {len(points.values):,} points, "
            f"not have shape {np.shape(species)}"
        )
    codes, names = pd.factorize(np.asarray(species), sort=True)
    points.refuse(codes < 0, "points have no species")
    return {name: Points(points.places[codes == i, ::-1]) for i, name in enumerate(names)}, area


def _counted(
    counts: Array, species: Any, window: Any, mask: Array | None
) -> tuple[dict[Any, Layer], Grid]:
    names, stack = ([None], counts[None]) if species is None else (list(species), counts)
    if stack.ndim not in (2, 3) or not len(stack) == len(names) == len(set(names)):
        raise ValueError(
            f"counts must be (y, x) or (x,), after a first axis for distinct `species` if any "
            f"are given, not {counts.shape}; sum a stack of frames first"
        )
    if mask is not None and mask.shape != stack.shape[1:]:
        raise ValueError(f"the mask has shape {mask.shape}, but the counts {stack.shape[1:]}")
    stack = stack if mask is None else np.where(mask, stack, np.nan)
    area = _area(np.asarray(~np.isnan(stack).all(0)), window)
    cases: dict[Any, Layer] = {}
    for name, own in zip(names, stack, strict=True):
        cases[name] = Grid(own, window)
        cases[name].require_counts("counts" if name is None else f"counts of {name}")
        if not np.nansum(own):
            raise ValueError(f"there is no count above zero{'' if name is None else f' of {name}'}")
    return cases, area


def _area(observed: Array, window: Any) -> Grid:
    """The population of a field: the size of each observed cell."""
    size = 1.0
    if window is not None:
        size = sides(bounds_of(window, observed.ndim, "window")).prod() / observed.size
    return Grid(np.where(observed, size, np.nan), window)


def _groups(cases: dict[Any, Layer], fits: list[Draws], raster: Raster, inside: Array) -> Groups:
    axes = outputs.axes_of(raster)
    intensity = Variable("expected points per unit area", f"length-{len(axes)}", axes)
    total = Variable("expected number of points")
    parts = [
        outputs.parameters(
            fit, {"total": (total, fit.values["cases"][..., 0])}, "" if name is None else str(name)
        )
        for name, fit in zip(cases, fits, strict=True)
    ]
    located = [layer for layer in cases.values() if isinstance(layer, Points)]
    points = outputs.point_group(located)
    if None in cases:
        maps = outputs.estimates("intensity", intensity, outputs.mapped(fits, raster, inside)[:, 0])
        return parts[0] | {"": parts[0][""].assign(maps), "points": points}

    names = np.array(list(cases))
    groups: Groups = {
        group: xr.concat([part[group] for part in parts], "species").assign_coords(species=names)
        for group in parts[0]
    }
    both = outputs.mapped(fits, raster, inside, lambda each: np.vstack([each, [hill_number(each)]]))
    diversity = Variable("Hill's equivalent number of species", dims=axes)
    groups[""] = groups[""].assign(
        outputs.estimates("intensity", replace(intensity, dims=("species", *axes)), both[:, :-1])
        | outputs.estimates("diversity", diversity, both[:, -1])
    )
    if located:
        points["species"] = "point", np.repeat(names, [len(each.values) for each in located])
    return groups | {"points": points}
