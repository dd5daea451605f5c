"""The job of comparing: one pure function from raw series to everything a comparison holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpumix.calibration.calibrate import Calibrated, calibrate
from gpumix.calibration.pixels import Pixels
from gpumix.comparison.adequacy import assess
from gpumix.comparison.folds import Split, splits
from gpumix.comparison.scoring import fit_rival, fold_sampler, score_mixture, score_rival, totals
from gpumix.comparison.variables import SCORES, comparison_outputs
from gpumix.comparison.verdict import judge
from gpumix.engines import Engine
from gpumix.fitting import FitJob
from gpumix.pipeline.layout import Outputs, fill_rows
from gpumix.rows import Array
from gpumix.sampling.tabulate import tabulate
from gpumix.settings import draw_bytes
from gpumix.settings.comparison import MIXTURE, Contest, Folding
from gpumix.summaries.summarise import describe_samples


@dataclass(frozen=True)
class CompareJob:
    fit: FitJob  # of the mixture to a whole series
    folding: Folding
    contest: Contest

    kind = "compare"
    sample_bytes = 200

    @cached_property
    def outputs(self) -> Outputs:
        return comparison_outputs(self.fit, self.folding.folds, self.contest.models)

    @property
    def device_bytes(self) -> int:
        one_fold = draw_bytes(self.fit.prior, fold_sampler(self.fit.sampler))
        return max(self.fit.device_bytes, self.folding.folds * one_fold)

    @np.errstate(over="ignore")  # as in FitJob
    def __call__(self, engine: Engine, pixels: Pixels) -> dict[str, Array]:
        results = self.outputs.blanks(len(pixels))
        data = calibrate(pixels, self.fit.camera)
        fill_rows(results, ..., {"status": data.status, "samples": data.series.samples})
        rows = np.flatnonzero(data.fittable)
        if not len(rows):
            return results
        pixels, data = pixels[rows], data[rows]
        known = describe_samples(data, self.fit.maps, frame_rate=1)
        found = assess(engine, data, pixels.keys, self.fit, self.contest)
        scores, by_fold, refusal = self._cross_validate(engine, pixels, data)
        found["status"] |= known["status"] | refusal
        fill_rows(results, rows, found | {"n_eff": known["n_eff"]})

        if (whole := refusal == 0).any():
            sums = dict(zip(SCORES, by_fold[:, whole], strict=True))
            verdict = judge(scores[whole], ~np.isnan(data.signal[whole]), sums["log_likelihood"])
            fill_rows(results, rows[whole], sums | verdict)
        return results

    def _cross_validate(
        self, engine: Engine, pixels: Pixels, data: Calibrated
    ) -> tuple[Array, Array, Array]:
        """The predictive scores as (series, model, time), both kinds of total as
        (2, series, model, fold), and the status of any fold that could not be fitted."""
        series, models = len(pixels), len(self.contest.models)
        scores = np.zeros((series, models, data.signal.shape[1]))
        by_fold = np.zeros((2, series, models, self.folding.folds))
        refusal = np.zeros(series, int)
        for rows, fold, split in splits(pixels, data, self.folding, self.fit.camera, refusal):
            row, column = np.nonzero(~np.isnan(split.held_out))
            for model, own in enumerate(self._score(engine, split, pixels.keys[rows], fold)):
                scores[rows[row], model, split.frames[row, column]] = own[0, row, column]
                by_fold[:, rows, model, fold] = totals(own)
        return scores, by_fold, refusal

    def _score(self, engine: Engine, split: Split, keys: Array, fold: Array) -> list[Array]:
        """For each model, (kind of score, row, held-out sample). A rival's two kinds are one."""
        table, method = tabulate(split.training), self.contest.method
        return [
            score_mixture(engine, split, keys, fold, self.fit.prior, fold_sampler(self.fit.sampler))
            if name == MIXTURE
            else score_rival(fit_rival(name, split.training, table, method), split)[None]
            for name in self.contest.models
        ]
