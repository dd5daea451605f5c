"""The numbers on the maps: from a series' samples, then from its posterior draws."""

import numpy as np

from gpumix.calibration.calibrate import Calibrated
from gpumix.rows import Array
from gpumix.sampling.figures import Figure
from gpumix.sampling.sample import Posterior
from gpumix.settings import Maps
from gpumix.status import Status
from gpumix.summaries.intervals import Interval, interval, quantiles, redundancy
from gpumix.summaries.link import FIGURES, Evidence
from gpumix.summaries.temporal import count_fades, is_drifting, measure_correlation, scaled_signal

HEAVY_WEIGHT = 0.01
MIN_INDEPENDENT = 10


def describe_instrument(data: Calibrated) -> dict[str, Array]:
    """For every series, fitted or not."""
    series = data.series
    return {
        "status": data.status,
        "si_sample": data.si_sample,
        "samples": series.samples,
        "samples_missing": data.signal.shape[1] - series.samples,
        "samples_below": series.below,
        "samples_above": series.above,
        "read_noise": data.noise,
        "saturation": data.ceiling,
    }


def describe_samples(data: Calibrated, maps: Maps, frame_rate: float) -> dict[str, Array]:
    """For series that can be fitted."""
    series = data.series
    signal = scaled_signal(data)
    found = measure_correlation(signal, series)
    found["correlation_time"] /= frame_rate
    if maps.fade_db:
        fades = count_fades(signal, maps.fade_db)
        found["fade_rate"] = fades["fade_rate"] * frame_rate
        found["fade_time"] = fades["fade_time"] / frame_rate
    is_clamped = (series.below > 0) & (series.hidden[:, 0] == 0)
    _, mean_below, square_below = np.where(is_clamped, np.nan, series.hidden.T)
    status = data.status | Status.DRIFTING * is_drifting(signal)
    return found | {
        "status": status | Status.TOO_FEW_SAMPLES * (found["n_eff"] < MIN_INDEPENDENT),
        "detection_limit": series.low * series.scale,
        "saturation_limit": series.high * series.scale,
        "mean_below": mean_below * series.scale,
        "rms_below": np.sqrt(square_below) * series.scale,
        "step": series.step * series.scale,
        "step_db": series.log_step * 10 / np.log(10),
    }


def describe_moments(
    posterior: Posterior, data: Calibrated, known: dict[str, Array], gain: float | None
) -> dict[str, Array]:
    """The mean, and the SI of the light alone: less what the instrument added to the variance."""
    series = data.series
    log_mean, log_si = interval(np.log(posterior.mean)), interval(np.log(posterior.si))
    unit = np.exp(log_mean.value) * series.scale
    level_error, read_part = data.level_error / unit, (data.noise / unit) ** 2
    # Noise measured in the dark already includes the rounding.
    added = np.maximum(read_part, (series.step * series.scale / unit) ** 2 / 12)
    added += 1 / (gain * unit) if gain else 0
    # The dark's own error enters through the mean, and through the read noise's variance.
    si_error = np.hypot(
        2 * level_error, level_error * np.sqrt(2 * read_part) / np.exp(log_si.value)
    )

    mean = (
        np.exp(log_mean.widened(redundancy(series.samples, known["n_eff"]), level_error))
        * series.scale
    )
    si = np.exp(log_si.widened(redundancy(series.samples, known["n_eff_si"]), si_error))
    rounding = series.log_step**2 / 12
    si = np.maximum((si - added - rounding) / (1 + rounding), 0)
    return Interval(*mean).named("mean") | Interval(*si).named("si")


def describe_posterior(posterior: Posterior, evidence: Evidence, maps: Maps) -> dict[str, Array]:
    heavy = evidence.each_draw(Figure.HEAVY_COMPONENTS, np.array([HEAVY_WEIGHT]))
    found = quantiles(heavy[:, 0]).named("components")
    for figure in FIGURES.values():
        if arguments := getattr(maps, figure.dim):
            found |= figure(evidence, arguments)
    return found | {
        "rhat": posterior.rhat,
        "ess": posterior.ess,
        "iterations": posterior.iterations,
    }
