"""The job of fitting curves: one pure function from raw series to everything a result holds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpumix.calibration.pixels import Pixels
from gpumix.engines import Engine
from gpumix.lark.curve.chains import scratch_rows, stored_coordinates
from gpumix.lark.curve.correlation import correlations
from gpumix.lark.curve.design import Design
from gpumix.lark.curve.draws import Draws, limits
from gpumix.lark.curve.model import capacity, shared_record
from gpumix.lark.curve.pulses import count_probabilities, pulse_table
from gpumix.lark.curve.records import moves_made
from gpumix.lark.curve.sample import Posterior, Sampling
from gpumix.lark.curve.screen import screen
from gpumix.lark.curve.settings import CurveModel, CurveSampler
from gpumix.lark.curve.variables import curve_outputs
from gpumix.pipeline.layout import Outputs
from gpumix.pipeline.schedule import Results
from gpumix.rows import Array
from gpumix.sampling.diagnostics import converged, rhat_and_ess
from gpumix.status import Status

MAX_DEVICE_BYTES = 2**31  # for one series
NOISES_TALL = 3  # the default height of a pulse that is counted
CROWDED_SHARE = 0.01  # of the draws, at the limit on the number of pulses


@dataclass(frozen=True)
class CurveJob:
    design: Design
    model: CurveModel
    sampler: CurveSampler
    height: float | None
    kept: int  # draws stored for each chain
    units: str
    dtype: Any  # of the variables that carry the data's units

    kind = "curve"
    sample_bytes = 200

    @cached_property
    def outputs(self) -> Outputs:
        return curve_outputs(
            self.design, self.model, self.sampler, self.kept, self.units, self.dtype
        )

    @cached_property
    def device_bytes(self) -> int:
        record, sampler = shared_record(self.model, self.sampler, self.design), self.sampler
        values = len(self.design.x) * self.design.detector.channels
        scratch = values * scratch_rows(record, sampler.rungs)
        draws = sampler.draws * int(record["capacity"]) * stored_coordinates(record)
        size = 4 * sampler.chains * (scratch + draws)
        if size > MAX_DEVICE_BYTES:
            raise ValueError(
                f"one series would need {size / 2**30:.1f} GiB, and the limit is "
                f"{MAX_DEVICE_BYTES // 2**30}; ask for fewer chains, draws or pulses"
            )
        return size

    def __call__(self, engine: Engine, pixels: Pixels) -> Results:
        """A row of `pixels` holds a series' channels end to end."""
        results = {name: self.outputs.blank(name, len(pixels)) for name in self.outputs.variables}
        y = pixels.raw.reshape(len(pixels), self.design.detector.channels, -1).astype(float)
        results["curve/observed"][:] = y
        for name in ("bin_width", "weight"):
            if f"curve/{name}" in results:
                results[f"curve/{name}"][:] = getattr(self.design, name)
        y[np.isinf(y) | (self.design.weight == 0)] = np.nan
        results["status"][:] = [screen(series, self.model) for series in y]
        rows = np.flatnonzero(results["status"] == 0)
        if len(rows):
            sampling = Sampling(engine, self.design, self.model, self.sampler)
            y, keys = y[rows], pixels.keys[rows]
            correlation = correlations(sampling, y, keys)
            results["correlation"][rows] = correlation
            for posterior in sampling.posteriors(y, keys, correlation):
                for name, values in self._summarise(engine, posterior).items():
                    # What runs over pulses is shorter than its room.
                    part = tuple(map(slice, np.shape(values)))
                    results[name][rows[posterior.row], *part] = values
            if not self.model.correlation:
                results["status"][rows[correlation > 1]] |= Status.CORRELATED.value
        return results

    def _summarise(self, engine: Engine, posterior: Posterior) -> dict[str, Any]:
        draws, problem, room = posterior.draws, posterior.problem, capacity(self.model, self.design)
        height = NOISES_TALL * float(problem.deviation) if self.height is None else self.height
        counts = draws.counted(height).sum(1)
        probabilities = count_probabilities(counts, room)
        crowded = (np.isfinite(draws.values["height"]).sum(1) == room).mean() > CROWDED_SHARE
        status = Status.UNCONVERGED * ~converged(posterior.rhat, posterior.ess)
        status |= Status.CROWDED * crowded
        tried, accepted = (posterior.ledgers[name][:, 0].sum(0) for name in ("tried", "accepted"))
        found = {
            "status": status,
            "count": probabilities.argmax(),
            "count_height": height,
            "count_rhat": rhat_and_ess(counts.reshape(self.sampler.chains, -1).astype(float))[0],
            "min_height": problem.models["min_height"] * problem.scale,
            "baseline": draws.values["baseline"].mean((0, 1)),
            "rhat": posterior.rhat,
            "ess": posterior.ess,
            "moves": moves_made(posterior.ledgers[:, 0]).mean(),
            "acceptance": accepted / np.where(tried * accepted.any(), tried, np.nan),
            "pulses/count_probability": probabilities,
        }
        if "noise" in draws.values:
            found["noise"] = np.median(draws.values["noise"], 0)
        table = pulse_table(draws, height, room)
        for name in table[0] if table else ():
            found[f"pulses/{name}"] = np.array([row[name] for row in table])
        return found | self._curve(engine, draws) | self._stored(draws)

    def _curve(self, engine: Engine, draws: Draws) -> dict[str, Array]:
        design = self.design
        mean, low, high = np.empty((3, design.detector.channels, len(design.x)))
        for block, curves in draws.curves(engine, design.x, design.bin_width):
            mean[:, block] = curves.mean(0)
            low[:, block], high[:, block] = limits(curves, 0.95)
        return {"curve/mean": mean, "curve/low": low, "curve/high": high}

    def _stored(self, draws: Draws) -> dict[str, Array]:
        picked = self.outputs.coords["draw"][0]
        return {
            f"draws/{name}": values.reshape(
                self.sampler.chains, self.sampler.draws, *values.shape[1:]
            )[:, picked]
            for name, values in draws.values.items()
        }
