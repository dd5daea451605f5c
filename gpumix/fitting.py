"""The job of fitting: one pure function from raw series to everything a result holds."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpumix.calibration.calibrate import Calibrated, calibrate
from gpumix.calibration.pixels import Pixels
from gpumix.engines import Engine
from gpumix.pipeline.layout import Outputs, fill_rows
from gpumix.rows import Array
from gpumix.sampling.sample import Posterior, sample
from gpumix.settings import Camera, Maps, Prior, Sampler, draw_bytes
from gpumix.summaries.histogram import histogram
from gpumix.summaries.link import Evidence
from gpumix.summaries.summarise import (
    describe_instrument,
    describe_moments,
    describe_posterior,
    describe_samples,
)
from gpumix.summaries.variables import PARTS, evenly_spaced, fit_outputs


@dataclass(frozen=True)
class FitJob:
    prior: Prior
    sampler: Sampler
    camera: Camera
    maps: Maps
    kept: int  # draws stored for each chain
    frame_rate: float | None
    units: str
    dtype: Any  # of the variables that carry the data's units

    kind = "fit"
    sample_bytes = 40

    @cached_property
    def outputs(self) -> Outputs:
        return fit_outputs(self)

    @property
    def device_bytes(self) -> int:
        return draw_bytes(self.prior, self.sampler)

    @np.errstate(over="ignore")  # an absurd value in one pixel must not sink its tile
    def __call__(self, engine: Engine, pixels: Pixels) -> dict[str, Array]:
        results = self.outputs.blanks(len(pixels))
        record = partial(fill_rows, results)
        data = calibrate(pixels, self.camera)
        record(..., describe_instrument(data))
        fittable = np.flatnonzero(data.fittable)
        if not len(fittable):
            return results
        if len(fittable) < len(pixels):
            data = data[fittable]
        known = describe_instrument(data) | describe_samples(data, self.maps, self.frame_rate or 1)
        record(fittable, known | histogram(data.series))
        series, data = data.series, data.without_samples()  # frees the signal before the long wait
        posterior = sample(engine, series, pixels.keys[fittable], self.prior, self.sampler)
        record(fittable, self.describe(engine, posterior, data, known))
        return results

    def describe(
        self, engine: Engine, posterior: Posterior, data: Calibrated, known: dict[str, Array]
    ) -> dict[str, Array]:
        scale = data.series.scale
        found = describe_moments(posterior, data, known, self.camera.gain)
        evidence = Evidence(engine, posterior.draws, scale, known | found)
        found |= describe_posterior(posterior, evidence, self.maps)
        found["status"] = known["status"] | posterior.status

        series, _, draws = posterior.log_likelihood.shape
        chain, draw = np.divmod(posterior.log_likelihood.reshape(series, -1).argmax(1), draws)
        groups = {
            "draws": posterior.draws[:, :, evenly_spaced(draws, self.kept)],
            "best": posterior.draws[np.arange(series), chain, draw],
        }
        for group, picked in groups.items():
            parts = dict(zip(PARTS, np.moveaxis(engine.to_host(picked), -1, 0), strict=True))
            parts["mean"] = (parts["mean"].T * scale).T
            found |= {f"{group}/{name}": values for name, values in parts.items()}
        return found
