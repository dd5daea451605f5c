"""Chain iterations per second on the GPU, for each way of sharing a multiprocessor.

The best belongs in Crew's defaults, in gpumix/engines/cuda.py.
"""

import time

import numpy as np
from densities import DENSITIES, SAMPLES

import gpumix
from gpumix.calibration.calibrate import calibrate
from gpumix.calibration.pixels import Pixels
from gpumix.engines import Engine, Schedule
from gpumix.engines.cuda import Crew, CudaEngine
from gpumix.sampling.model import pose
from gpumix.sampling.starts import starting_states

CREWS = Crew(), Crew(8, 2), Crew(12, 1), Crew(20, 1, 6), Crew(1, 16)
SERIES, ITERATIONS = 8448, 400


def rate(engine: Engine, x: np.ndarray) -> float:
    prior, sampler, pixels = gpumix.Prior(), gpumix.Sampler(), Pixels.bare(x)
    problems = pose(calibrate(pixels).series, pixels.keys, prior, sampler)
    states = starting_states(problems, prior, sampler.chains)
    warm = engine.advance(problems, states, Schedule(0, sampler.warmup, 1)).states
    rows = np.arange(SERIES) % len(x)
    problems, warm = problems[rows], warm[rows]
    problems.models["key"] = np.arange(SERIES)
    start = time.perf_counter()
    engine.advance(problems, warm, Schedule(0, ITERATIONS - 1, 1))
    return SERIES * sampler.chains * ITERATIONS / (time.perf_counter() - start)


def main() -> None:
    clean = DENSITIES["weak"].draw(np.random.default_rng(0), (128, SAMPLES))
    clipped = np.minimum(clean, np.quantile(clean, 0.96))
    print(f"{'millions of iterations a second':45}{'clean':>8}{'clipped':>8}")
    for crew in CREWS:
        with CudaEngine(crew=crew) as engine:
            rates = [rate(engine, x) / 1e6 for x in (clean, clipped)]
        print(f"{crew!s:45}{rates[0]:8.1f}{rates[1]:8.1f}", flush=True)


if __name__ == "__main__":
    main()
