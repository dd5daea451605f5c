"""The reference sampler behind the engine interface. Summaries still use the CPU kernels."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from gpumix.engines.base import Run, Schedule
from gpumix.engines.cpu import CpuEngine
from gpumix.rows import Array
from gpumix.sampling import reference

if TYPE_CHECKING:
    from gpumix.sampling.model import Problems


class ReferenceEngine(CpuEngine):
    name = "reference"
    batch_series = 1

    def advance(self, problems: Problems, states: Array, schedule: Schedule) -> Run:
        series, chains, components, _ = states.shape
        run = Run(
            states.copy(),
            np.empty((series, chains, schedule.draws, components, 4), np.float32),
            np.empty((series, chains, schedule.draws), np.float32),
            np.zeros((series, chains, 2), np.int64),
        )
        for row, chain in product(range(series), range(chains)):
            own, model = problems.series, problems.models[row]
            values = own.values[row, own.below[row] : own.stop[row]]
            data = reference.Data(values, own.below[row], own.above[row])
            rng = np.random.default_rng([model["key"], chain, schedule.begin])
            state = reference.State(*states[row, chain].T)
            for since in range(1 - schedule.warmup, schedule.draws * schedule.thin + 1):
                self.check_open()
                following, info = reference.sweep(rng, state, data, model)
                if since > 0 and since % schedule.thin == 0:
                    draw = row, chain, since // schedule.thin - 1
                    run.draws[draw] = np.stack([*state[:3], info.total], 1)
                    run.log_likelihood[draw] = info.log_likelihood
                state = following
            run.states[row, chain] = np.stack(state, 1)
        return run
