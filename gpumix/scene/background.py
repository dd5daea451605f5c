"""Each pixel's dark level and read noise."""

from numbers import Real
from typing import Any

import numpy as np

from gpumix import checks
from gpumix.readers import read_dark
from gpumix.recording import Recording
from gpumix.scene.dark_stack import level_and_noise, without_strays
from gpumix.scene.scene import Background
from gpumix.scene.survey import find_pedestal
from gpumix.settings import Camera


def measure_background(recording: Recording, camera: Camera) -> tuple[Background, str]:
    """The background, and a sentence on where it came from."""
    level: Any = 0.0
    noise: Any = np.nan
    error: Any = 0.0
    pedestal = 0.0
    dark = recording.dark if camera.dark is None else _read(camera.dark)
    if camera.subtract_minimum:
        note = "Each series' minimum was subtracted, which inflates the SI and the fades."
    elif dark is None:
        note = "No dark was given, so zero was taken to mean no light."
        if found := find_pedestal(recording.frames):
            pedestal, noise = found
            note += f" The darkest pixels rest near {pedestal:g}: give a dark, or the SI reads low."
    elif dark.shape[1:] == recording.shape and dark.ndim > len(recording.shape):
        recorded, dark = len(dark), without_strays(dark)
        level, noise = level_and_noise(dark)
        error = np.nan_to_num(noise) / len(dark) ** 0.5
        origin = "stored beside the frames" if camera.dark is None else "given"
        note = f"The dark level and read noise come from the {len(dark):,} dark frames {origin}."
        if len(dark) < recorded:
            note += f" Another {recorded - len(dark):,} stood out, and were left out."
    elif dark.shape in ((), recording.shape):
        level, note = dark.astype(float), "The dark level was subtracted."
        if camera.read_noise is None:
            note += " With no dark stack, read noise is known only where samples fall below it."
    else:
        raise ValueError(
            f"dark has shape {dark.shape}; expected a number, a frame of shape {recording.shape} "
            "or a stack of such frames"
        )
    noise = noise if camera.read_noise is None else camera.read_noise
    parts = (np.broadcast_to(part, recording.shape) for part in (level, noise, error, pedestal))
    return Background(*parts), note


def _read(dark: Any) -> Any:
    if isinstance(dark, Real):
        return np.array(checks.number("dark", dark))
    return read_dark(dark)
