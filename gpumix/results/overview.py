"""A fit's headline numbers, statuses and assumptions, for people and for programs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from gpumix.results.markup import bullets, table, tag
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


def typical_series(status: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    return status == 0 if (status == 0).any() else fitted


def overview(maps: xr.Dataset) -> dict[str, Any]:
    """For one series, its estimates. For many, their medians over the clean ones if there are
    any, else over the fitted ones."""
    status, fitted = maps["status"].values, np.isfinite(maps["si"].values)
    typical = typical_series(status, fitted)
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
    if not fitted.any() and (maps["status"].values & Status.DARK).any():
        notes.append(
            "Little rises above zero and the noise. Values must be proportional to power: check "
            "the dark, that the trace is DC-coupled and positive, and for dBm give --units dBm."
        )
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


def spell_sizes(sizes: Mapping[Any, int]) -> str:
    return " x ".join(f"{size:,} {dim}" for dim, size in sizes.items()) or "one series"


def spell_statuses(summary: dict[str, Any]) -> str:
    counts = summary["status"].items()
    words = [f"{n:,} {name}" if summary["sizes"] else name for name, n in counts if n]
    return f"Status: {', '.join(words).replace('_', ' ')}"


def _headings(summary: dict[str, Any]) -> tuple[str, str, str]:
    """What was fitted, its status, and what the estimates are."""
    return (
        f"DP-GaMM fit of {summary['source']}: {spell_sizes(summary['sizes'])}, "
        f"{summary['frames']:,} frames, {summary['engine']} engine",
        spell_statuses(summary),
        "Medians of the maps" if summary["sizes"] else "Estimates (90% intervals)",
    )


def estimate_rows(summary: dict[str, Any]) -> list[tuple[str, str, str, str]]:
    """Each estimate's name, value, interval and mark of extrapolation."""
    return [(label, *_spell_estimate(**own)) for label, own in summary["estimates"].items()]


def _spell_estimate(
    value: float, low: float | None = None, high: float | None = None, extrapolated: bool = False
) -> tuple[str, str, str]:
    mark = "beyond the data" if extrapolated else ""
    if low is None or high is None:
        return f"{value:.4g}", "", mark
    # A steady signal's interval shows only in the later digits.
    digits = next((n for n in range(4, 8) if abs(value) <= 10 ** (n - 2) * (high - low)), 7)
    return f"{value:.{digits}g}", f"({low:.{digits}g} to {high:.{digits}g})", mark


def as_text(summary: dict[str, Any]) -> str:
    title, status, caption = _headings(summary)
    rows = ["  {:26}{:11}{}  {}".format(*row).rstrip() for row in estimate_rows(summary)]
    estimates = [f"{caption}:", *rows] if rows else []
    notes = [f"  {note}" for note in summary["notes"]]
    return "\n".join([title, status, *estimates, "Assumed or found:", *notes])


def as_html(summary: dict[str, Any]) -> str:
    """For Jupyter, whose own style sheet dresses the table."""
    title, status, caption = _headings(summary)
    rows = estimate_rows(summary)
    parts = [
        tag("p", tag("strong", title), tag("br"), status),
        table(rows, [caption, "", "", ""]) if rows else "",
        tag("details", tag("summary", "Assumed or found"), bullets(summary["notes"]), open=""),
    ]
    return tag("div", *parts)
