"""A fit's headline numbers, statuses and assumptions, for people and for programs."""

from typing import Any

import numpy as np
import xarray as xr

from gpumix.status import Status

HEADLINES = {
    "mean": "mean",
    "si": "SI",
    "fade_probability": "P(fade of {:g} dB)",
    "surge_probability": "P(surge of {:g} dB)",
    "fade_margin": "dB margin, {:g} outage",
    "bit_error_rate": "BER at {:g} dB",
    "intensity_quantile": "{:g} quantile",
    "moment": "moment {:g}",
    "components": "components",
    "n_eff": "independent frames",
    "ess": "effective draws",
}


def count_statuses(status: np.ndarray) -> dict[str, int]:
    flagged = {name.lower(): status & flag for name, flag in Status.__members__.items()}
    return {
        name: int(np.count_nonzero(hit)) for name, hit in {"clean": status == 0, **flagged}.items()
    }


def overview(maps: xr.Dataset) -> dict[str, Any]:
    """For one series, its estimates. For many, their medians over the clean ones if there are
    any, else over the fitted ones."""
    status, fitted = maps["status"].values, np.isfinite(maps["si"].values)
    typical = status == 0 if (status == 0).any() else fitted
    estimates = {}
    for name, label in HEADLINES.items() if fitted.any() else ():
        if name not in maps:
            continue
        parts = {"value": name}
        if not status.ndim:
            parts |= {end: f"{name}_{end}" for end in ("low", "high", "extrapolated")}
        medians = {
            end: np.atleast_1d(np.median(maps[part].values[typical], 0))
            for end, part in parts.items()
            if part in maps
        }
        extra = maps[name].dims[status.ndim :]
        for i, argument in enumerate(maps[extra[0]].values if extra else [0]):
            estimates[label.format(argument)] = {end: float(v[i]) for end, v in medians.items()}
    return {
        "source": maps.attrs["source"],
        "frames": maps.attrs["frames"],
        "sizes": dict(maps["status"].sizes),
        "engine": maps.attrs["engine"],
        "fitted": int(fitted.sum()),
        "status": count_statuses(status),
        "estimates": estimates,
        "notes": [*maps.attrs["notes"].splitlines(), *_findings(maps, fitted)],
    }


def _findings(maps: xr.Dataset, fitted: np.ndarray) -> list[str]:
    """What calibration found, pixel by pixel, in a few sentences."""
    notes = []
    if missing := int(maps["samples_missing"].values.sum()):
        notes.append(f"{missing:,} missing samples were left out.")
    sentences = {
        "saturation": ("samples_above", "Samples at {:g} were censored as saturated"),
        "detection_limit": ("samples_below", "Samples under about {:.3g} were censored"),
        "step": ("step", "Values come in steps of {:.3g}"),
        "step_db": ("step_db", "Values come in steps of {:.3g} dB"),
    }
    for name, (evidence, sentence) in sentences.items():
        where = fitted & (maps[evidence].values > 0)
        if where.any():
            share = f" in {where.sum():,} series" if where.ndim else ""
            notes.append(sentence.format(np.median(maps[name].values[where])) + f"{share}.")
    if "frame_rate" not in maps.attrs:
        notes.append("The frame rate is unknown, so times are in frames.")
    return notes


def as_text(summary: dict[str, Any]) -> str:
    sizes = " x ".join(f"{size:,} {dim}" for dim, size in summary["sizes"].items()) or "one series"
    counts = summary["status"].items()
    words = [f"{n:,} {name}" if summary["sizes"] else name for name, n in counts if n]
    lines = [
        f"DP-GaMM fit of {summary['source']}: {sizes}, {summary['frames']:,} frames, "
        f"{summary['engine']} engine",
        f"Status: {', '.join(words).replace('_', ' ')}",
    ]
    if summary["estimates"]:
        lines.append("Medians of the maps:" if summary["sizes"] else "Estimates (90% intervals):")
    for label, estimate in summary["estimates"].items():
        line = f"  {label:26}{estimate['value']:<11.4g}"
        if "low" in estimate:
            line += f"({estimate['low']:.4g} to {estimate['high']:.4g})"
        lines.append(line.rstrip() + "  beyond the data" * bool(estimate.get("extrapolated")))
    return "\n".join([*lines, "Assumed or found:", *(f"  {note}" for note in summary["notes"])])
