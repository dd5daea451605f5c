"""The job of sweeping: fits each series under many priors, samplers and seeds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpumix.calibration.calibrate import Calibrated, calibrate
from gpumix.calibration.pixels import Pixels, series_keys
from gpumix.comparison.folds import BATCH_SAMPLES, batches, splits
from gpumix.comparison.scoring import fold_sampler, score_mixture, totals
from gpumix.comparison.variables import SCORES, score_outputs
from gpumix.engines import Engine
from gpumix.fitting import FitJob
from gpumix.pipeline.layout import Outputs, Variable, fill_rows
from gpumix.rows import Array, Rows
from gpumix.sampling.model import launch_sizes
from gpumix.sampling.sample import sample
from gpumix.settings import Prior, Sampler, draw_bytes
from gpumix.settings.comparison import Folding
from gpumix.summaries.summarise import describe_instrument, describe_samples


class Cell(NamedTuple):
    prior: Prior
    sampler: Sampler
    seed: int


@dataclass(frozen=True)
class Launch(Rows):
    """Pairs of a series and a cell that run together."""

    series: Array
    cell: Array
    keys: Array
    prior: Array
    sampler: Array


@dataclass(frozen=True)
class SweepJob:
    fit: FitJob  # whose prior and sampler each cell replaces
    cells: tuple[Cell, ...]
    folding: Folding | None

    kind = "sweep"
    sample_bytes = 200

    @cached_property
    def outputs(self) -> Outputs:
        variables = {name: v for name, v in self.fit.outputs.variables.items() if "/" not in name}
        coords = self.fit.outputs.coords | {"cell": (np.arange(len(self.cells)), Variable("cell"))}
        if self.folding:
            scores = score_outputs(self.folding.folds)
            variables, coords = variables | scores.variables, coords | scores.coords
        return Outputs(
            {n: replace(v, dims=("cell", *v.dims)) for n, v in variables.items()}, coords
        )

    @property
    def device_bytes(self) -> int:
        return max(draw_bytes(cell.prior, cell.sampler) for cell in self.cells)

    @np.errstate(over="ignore")  # as in FitJob
    def __call__(self, engine: Engine, pixels: Pixels) -> dict[str, Array]:
        results = self.outputs.blanks(len(pixels))
        data = calibrate(pixels, self.fit.camera)
        fill_rows(results, ..., _for_all_cells(describe_instrument(data)))
        rows = np.flatnonzero(data.fittable)
        if not len(rows):
            return results
        pixels, data = pixels[rows], data[rows]
        known = describe_instrument(data)
        known |= describe_samples(data, self.fit.maps, self.fit.frame_rate or 1)
        fill_rows(results, rows, _for_all_cells(known))

        for launch in self._launches(engine, pixels):
            series = data.series[launch.series]
            posterior = sample(engine, series, launch.keys, launch.prior, launch.sampler)
            own = {name: values[launch.series] for name, values in known.items()}
            found = self.fit.describe(engine, posterior, data.without_samples()[launch.series], own)
            del posterior  # the folds' draws need its room
            maps = {name: values for name, values in found.items() if name in results}
            fill_rows(results, (rows[launch.series], launch.cell), maps)
            if self.folding:
                scores, refusal = self._cross_validate(engine, pixels, data, launch, self.folding)
                fill_rows(results, (rows[launch.series], launch.cell), scores)
                results["status"][rows[launch.series], launch.cell] |= refusal
        return results

    def _launches(self, engine: Engine, pixels: Pixels) -> list[Launch]:
        alike: dict[Any, list[int]] = {}
        for index, cell in enumerate(self.cells):
            alike.setdefault(launch_sizes(cell.prior, cell.sampler), []).append(index)
        priors, samplers, seeds = map(np.array, zip(*self.cells, strict=True))
        launches = []
        for members in alike.values():
            series, member = np.divmod(np.arange(len(pixels) * len(members)), len(members))
            cells = np.array(members)[member]
            keys = series_keys(seeds[cells], *pixels.places[series].T)
            pairs = Launch(series, cells, keys, priors[cells], samplers[cells])
            row_bytes = draw_bytes(pairs.prior[0], pairs.sampler[0])
            row_bytes *= self.folding.folds if self.folding else 1
            size = min(engine.batch_bytes // row_bytes, BATCH_SAMPLES // pixels.raw.shape[1])
            launches += [
                pairs[some] for some in batches(len(pairs), min(engine.batch_series, size))
            ]
        return launches

    def _cross_validate(
        self, engine: Engine, pixels: Pixels, data: Calibrated, launch: Launch, folding: Folding
    ) -> tuple[dict[str, Array], Array]:
        """Each pair's scores by fold, and the status of any fold that could not be fitted."""
        pixels = replace(pixels[launch.series], keys=launch.keys)
        samplers = np.array([fold_sampler(sampler) for sampler in launch.sampler])
        by_fold = np.empty((2, len(launch), folding.folds))
        refusal = np.zeros(len(launch), np.uint16)
        for rows, fold, split in splits(
            pixels, data[launch.series], folding, self.fit.camera, refusal
        ):
            chosen = launch.keys[rows], fold, launch.prior[rows], samplers[rows]
            by_fold[:, rows, fold] = totals(score_mixture(engine, split, *chosen))
        by_fold[:, refusal != 0] = np.nan
        return dict(zip(SCORES, by_fold, strict=True)), refusal


def _for_all_cells(found: dict[str, Array]) -> dict[str, Array]:
    return {name: values[:, None] for name, values in found.items()}
