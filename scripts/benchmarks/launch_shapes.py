"""Iterations per second on the GPU for each team width and batch size.

The best width belongs in TEAM_WIDTH, in gpumix/engines/cuda.py.
"""

import time

import numpy as np
from densities import DENSITIES, SAMPLES

import gpumix
from gpumix.calibration.calibrate import calibrate
from gpumix.calibration.pixels import Pixels
from gpumix.engines import Schedule
from gpumix.engines.cuda import CudaEngine
from gpumix.sampling.model import pose, starting_states

WIDTHS, BATCHES, ITERATIONS = (8, 16, 32), (1024, 4096, 16384), 200


def main() -> None:
    prior, sampler = gpumix.Prior(), gpumix.Sampler()
    pixels = Pixels.bare(DENSITIES["weak"].draw(np.random.default_rng(0), (BATCHES[0], SAMPLES)))
    problems = pose(calibrate(pixels).series, pixels.keys, prior, sampler)
    states = starting_states(problems, prior, sampler.chains)
    print("millions of iterations a second\nseries  " + "".join(f"{n:9,}" for n in BATCHES))
    for width in WIDTHS:
        with CudaEngine(width=width) as engine:
            warm = engine.advance(problems, states, Schedule(0, sampler.warmup, 1)).states
            rates = []
            for batch in BATCHES:
                rows = np.arange(batch) % len(problems)
                many, start_states = problems[rows], warm[rows]
                many.models["key"] = np.arange(batch)
                start = time.perf_counter()
                engine.advance(many, start_states, Schedule(0, ITERATIONS - 1, 1))
                rates.append(batch * sampler.chains * ITERATIONS / (time.perf_counter() - start))
        print(f"width {width:<2}" + "".join(f"{rate / 1e6:9.2f}" for rate in rates))


if __name__ == "__main__":
    main()
