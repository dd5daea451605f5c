"""Rank-normalised split R-hat and bulk ESS (Vehtari et al., 2021), for many series at once."""

import math
from typing import Any

import numpy as np
from scipy import fft
from scipy.special import ndtri

from gpumix.engines.base import Engine, Per, Sizes
from gpumix.engines.cpu import CpuEngine
from gpumix.loops import run_loop
from gpumix.rows import Array

MAX_RHAT, MIN_ESS = 1.05, 100
KERNELS = Sizes(entry="diagnostics_entry.cpp")


def converged(rhat: Array, ess: Array) -> Array:
    return (rhat <= MAX_RHAT) & (ess >= MIN_ESS)


def rhat_and_ess(draws: Array) -> tuple[Array, Array]:
    """From (..., chain, draw). A constant quantity gives NaN; one with a NaN draw, inf and 0."""
    with CpuEngine(1) as engine:
        return diagnose(engine, np.ascontiguousarray(draws, np.float64))


def diagnose(engine: Engine, draws: Any) -> tuple[Array, Array]:
    """The same, of contiguous float64 draws on the engine's device."""
    *batch, chains, length = draws.shape
    quantities, ranked = math.prod(batch), 2 * chains * (length // 2)
    teams = max(min(quantities, engine.batch_series), 1)
    by_twice_rank = ndtri((np.arange(2 * ranked - 1) / 2 + 0.625) / (ranked + 0.25))
    entries = engine.empty((teams, 2, chains, length), np.complex128)  # an Entry's size
    scores = engine.empty((teams, chains, length), np.float64)
    results = engine.empty((*batch, 2), np.float64)
    engine.launch(
        "diagnose_chains", teams, teams, draws, quantities, chains, length,
        engine.to_device(by_twice_rank), entries, scores, results, sizes=KERNELS, per=Per.TEAM,
    )  # fmt: skip
    found = engine.to_host(results)
    return found[..., 0], found[..., 1]


def autocovariance(centred: Array, pool: int | tuple[int, ...] = ()) -> Array:
    """At every lag along the last axis, averaged over the axes in `pool`."""
    length = centred.shape[-1]
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(centred, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(pool)
    return fft.irfft(power, padded)[..., :length] / length


def integrated_time(correlation: Array) -> Array:
    """1 + 2 x the sum of autocorrelations, cut off by Geyer's initial monotone sequence."""
    times = np.empty(len(correlation))
    run_loop("integrated_times", correlation, times)
    return times
