"""The job of fitting: one pure function from raw series to everything a result holds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpumix.calibrate import calibrate
from gpumix.engines import Engine
from gpumix.layout import Outputs, Variable
from gpumix.rows import Array
from gpumix.sample import Posterior, sample
from gpumix.settings import Prior, Sampler, draw_bytes
from gpumix.status import Status
from gpumix.summarise import summarise

PARTS = ("weight", "shape", "mean", "count")  # the last axis of an engine's draws
MAX_BATCH_SAMPLES = 2**22


@dataclass(frozen=True)
class FitJob:
    prior: Prior
    sampler: Sampler
    saturation: float | None
    fade_db: tuple[float, ...]
    kept: int  # draws stored for each chain
    units: str
    dtype: Any  # of the variables that carry the data's units

    def __call__(self, engine: Engine, raw: Array, keys: Array) -> dict[str, Array]:
        """Fit (series, time) samples. Each result has a row for each series."""
        results = {name: self.outputs.blank(name, len(raw)) for name in self.outputs.variables}
        by_draws = engine.batch_bytes // draw_bytes(self.prior, self.sampler)
        size = max(min(engine.batch_series, by_draws, MAX_BATCH_SAMPLES // raw.shape[1]), 1)
        for start in range(0, len(raw), size):
            batch = slice(start, start + size)
            self._fit(engine, raw[batch], keys[batch], {k: v[batch] for k, v in results.items()})
        return results

    def _fit(self, engine: Engine, raw: Array, keys: Array, results: dict[str, Array]) -> None:
        calibrated = calibrate(raw, self.saturation)
        results["status"][:] = calibrated.status
        results["si_sample"][:] = calibrated.si_sample
        results["samples"][:] = calibrated.series.samples
        fittable = np.flatnonzero(calibrated.fittable)
        if not len(fittable):
            return
        series = calibrated.series[fittable]
        for posterior in sample(engine, series, keys[fittable], self.prior, self.sampler):
            own, rows = series[posterior.rows], fittable[posterior.rows]
            found = summarise(engine, posterior, own, np.array(self.fade_db))
            found |= self._stored_draws(engine, posterior, own.scale)
            found["status"] = calibrated.status[rows] | posterior.status
            for name, values in found.items():
                results[name][rows] = values

    def _stored_draws(self, engine: Engine, posterior: Posterior, scale: Array) -> dict[str, Array]:
        series, _, draws = posterior.log_likelihood.shape
        chain, draw = np.divmod(posterior.log_likelihood.reshape(series, -1).argmax(1), draws)
        groups = {
            "draws": posterior.draws[:, :, evenly_spaced(draws, self.kept)],
            "best": posterior.draws[np.arange(series), chain, draw],
        }
        stored = {}
        for group, picked in groups.items():
            parts = dict(zip(PARTS, np.moveaxis(engine.to_host(picked), -1, 0), strict=True))
            parts["mean"] = (parts["mean"].T * scale).T
            stored |= {f"{group}/{name}": values for name, values in parts.items()}
        return stored

    @cached_property
    def outputs(self) -> Outputs:
        estimates = {
            "mean": Variable("mean intensity", self.units, dtype=self.dtype),
            "si": Variable("scintillation index"),
            "fade_probability": Variable("fade probability", dims=("fade_db",)),
            "components": Variable("components with at least 1% of the weight"),
        }
        flags = {
            "flag_masks": [flag.value for flag in Status],
            "flag_meanings": " ".join(name.lower() for name in Status.__members__),
        }
        variables = {
            "status": Variable("status of the fit", dtype=np.uint16, attrs=flags),
            **with_limits(estimates),
            "si_sample": Variable("scintillation index of the samples"),
            "samples": Variable("samples that are not missing", dtype=np.int32),
            "rhat": Variable("worst rank-normalised split R-hat"),
            "ess": Variable("worst bulk effective sample size"),
            "iterations": Variable("iterations of each chain", dtype=np.int32),
            **self._mixture("draws", ("chain", "draw", "component")),
            **self._mixture("best", ("component",)),
        }
        coords = {
            "fade_db": (np.array(self.fade_db), Variable("fade depth below the mean", "dB")),
            "chain": (np.arange(self.sampler.chains), Variable("chain")),
            "draw": (evenly_spaced(self.sampler.draws, self.kept), Variable("draw")),
            "component": (np.arange(self.prior.components), Variable("component")),
        }
        return Outputs(variables, coords)

    def _mixture(self, group: str, dims: tuple[str, ...]) -> dict[str, Variable]:
        return {
            f"{group}/weight": Variable("component weight", dims=dims),
            f"{group}/shape": Variable("component shape", dims=dims),
            f"{group}/mean": Variable("component mean", self.units, dims, self.dtype),
            f"{group}/count": Variable("samples in the component", dims=dims, dtype=np.int32),
        }


def with_limits(estimates: dict[str, Variable]) -> dict[str, Variable]:
    suffixes = {"": "", "_low": ", lower 90% limit", "_high": ", upper 90% limit"}
    return {
        name + suffix: replace(variable, long_name=variable.long_name + words)
        for name, variable in estimates.items()
        for suffix, words in suffixes.items()
    }


def evenly_spaced(total: int, count: int) -> Array:
    return np.arange(1, count + 1) * total // count - 1
