"""Cutting a population into pieces that lie in one unit of every layer, and finding their cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from gpumix.lark.field.layers import Layer, Points, Tiling
from gpumix.lark.field.raster import OUTSIDE, Raster, sides
from gpumix.rows import Array, Rows

MAX_PIECES = 2**22
CELLS_UNDER_POINT_MAPS = 256


@dataclass(frozen=True)
class Pieces(Rows):
    """Boxes, or points, whose people all have the same factors."""

    centres: Array
    widths: Array
    people: Array
    factors: Array  # (piece, factor): the excess factors, then the relative ones
    site: Array  # shared by pieces in the same place


@dataclass(frozen=True)
class Study:
    """What was observed. A field is a study with no factors, whose population is its area."""

    cases: Sequence[Layer]
    population: Sequence[Layer]
    maps: Mapping[str, Layer] = field(default_factory=dict)
    excess: Sequence[str] = ()
    relative: Sequence[str] = ()
    regions: Layer | None = None  # of an adjacency kernel or a kernel matrix

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys([*self.excess, *self.relative]))

    @property
    def layers(self) -> list[Layer]:
        layers = [*self.population, *self.cases, *self.maps.values(), self.regions]
        return [layer for layer in layers if layer is not None]

    @cached_property
    def bounds(self) -> Array:
        each = np.array([layer.bounds for layer in self.population])
        return np.stack([each[..., 0].min(0), each[..., 1].max(0)], 1)

    @property
    def side(self) -> float:
        return float(sides(self.bounds).max())

    @property
    def case_count(self) -> float:
        return float(sum(np.nansum(layer.values) for layer in self.cases))

    def observe(self, fine: Raster) -> tuple[Pieces, Array, Array]:
        """The observed pieces, the observation that each is part of, and the observed counts.

        Located cases are counted in the cells of `fine`, cut further by the other layers.
        """
        sites = self._sites(fine)
        pieces = _joined([self._cut(layer, sites) for layer in self.population])
        partition = self.cases[0]
        known = [name for name in self.factors if name in partition.attributes.keys() - self.maps]
        located = isinstance(partition, Points)
        unit = pieces.site if located else partition.locate(pieces.centres)
        keys = [np.column_stack([unit, pieces.factors[:, [*map(self.factors.index, known)]]])]
        for layer in self.cases:
            own = sites.locate(layer.places) if isinstance(layer, Points) else _numbers(layer)
            keys.append(np.column_stack([own, *(layer.attributes[name] for name in known)]))

        numbers = classes(np.concatenate(keys))
        observation, *of_cases = np.split(numbers, np.cumsum([len(key) for key in keys[:-1]]))
        counts = np.zeros(numbers.max() + 1)
        alike = f" with the same {' and '.join(known)}" if known else ""
        for layer, own in zip(self.cases, of_cases, strict=True):
            alone = (layer.values > 0) & ~np.isin(own, observation)
            layer.refuse(alone, f"cases have no population{alike}")
            np.add.at(counts, own, np.nan_to_num(layer.values))
        pieces, observation = pieces[unit != OUTSIDE], observation[unit != OUTSIDE]
        self._check_coverage(pieces)
        return pieces, observation, counts

    def _sites(self, fine: Raster) -> Raster | Points:
        if isinstance(self.population[0], Points):
            places = np.concatenate([p.places for p in self.population if isinstance(p, Points)])
            return Points(places[:, ::-1])
        rasters = [layer.raster for layer in self.layers if isinstance(layer, Tiling)]
        if isinstance(self.cases[0], Points):
            rasters.append(fine)
        if any(isinstance(layer, Points) for layer in [*self.maps.values(), self.regions]):
            rasters.append(Raster.spaced(self.bounds, self.side / CELLS_UNDER_POINT_MAPS))
        overlay = Raster.overlay(self.bounds, rasters)
        if overlay.size * len(self.population) > MAX_PIECES:
            raise ValueError(
                f"the rasters cut each other into {overlay.size * len(self.population):,} pieces, "
                f"where the limit is {MAX_PIECES:,}; coarsen them, or let them share their edges"
            )
        return overlay

    def _cut(self, layer: Layer, sites: Raster | Points) -> Pieces:
        if isinstance(layer, Points):
            centres, widths, unit = layer.places, np.zeros_like(layer.places), _numbers(layer)
            people = layer.values
        else:
            assert isinstance(layer, Tiling)
            assert isinstance(sites, Raster)
            centres, widths = sites.centres(), sites.widths()
            unit = layer.locate(centres)
            with np.errstate(invalid="ignore"):
                density = layer.values / layer.sizes()
            people = np.where(unit == OUTSIDE, 0, density[unit] * widths.prod(1))
        factors = np.empty((len(unit), len(self.factors)))
        for column, name in enumerate(self.factors):
            mapped = name in self.maps
            factors[:, column] = (
                self.maps[name].at(centres) if mapped else layer.attributes[name][unit]
            )
        return Pieces(centres, widths, people, factors, sites.locate(centres))[people > 0]

    def _check_coverage(self, pieces: Pieces) -> None:
        gaps = {
            f"no value of {name!r}": np.isnan(pieces.factors[:, column])
            for column, name in enumerate(self.factors)
        }
        if self.regions is not None:
            gaps["no region of the kernel"] = self.regions.locate(pieces.centres) == OUTSIDE
        for lack, gap in gaps.items():
            for layer in self.population if gap.any() else ():
                faulty = np.isin(_numbers(layer), layer.locate(pieces.centres[gap]))
                layer.refuse(faulty, f"there is {lack} for part of the population")
        for name, values in zip(self.factors, pieces.factors.T, strict=True):
            if not np.ptp(values):
                raise ValueError(
                    f"{name!r} is {values[0]:g} for everyone, so its effect is unknown"
                )


def classes(keys: Array) -> Array:
    """A number for each row, from 0 up in order of appearance, that equal rows share."""
    numbers = np.zeros(len(keys), int)
    for column in keys.T:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(distinct) + codes)[0]
    return numbers


def _numbers(layer: Layer) -> Array:
    return np.arange(len(layer.values))


def _joined(parts: list[Pieces]) -> Pieces:
    return Pieces(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
