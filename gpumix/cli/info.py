import math
import time
from pathlib import Path
from typing import Any

import gpumix
from gpumix.cli.arguments import add_command, add_json, add_settings, show
from gpumix.settings import Camera, Maps, Prior, Reading, Sampler, Selection


def add(commands: Any) -> None:
    parser = add_command(commands, "info", run)
    parser.add_argument("input", metavar="INPUT", help="a recording or a result")
    add_json(parser)
    add_settings(parser, Reading)


def run(input: str, as_json: bool, **options: Any) -> None:
    """Show what a recording or a result holds, and what a fit would cost."""
    from gpumix.pipeline.workspace import partial_path, stored_format

    path = Path(input)
    if stored_format(path) is not None or (path.name and partial_path(path).exists()):
        result = gpumix.open(path)
        plain = result.summary() if hasattr(result, "summary") else result.to_dict(data=False)
        show(plain, repr(result), as_json)
        return
    facts = _describe(input, Reading(**options))
    lines = (f"{name.replace('_', ' '):23}{_spell(value)}" for name, value in facts.items())
    show(facts, "\n".join(lines), as_json)


def _describe(input: str, reading: Reading) -> dict[str, Any]:
    from gpumix.api import fit_job
    from gpumix.calibration.calibrate import MIN_SAMPLES
    from gpumix.scene.select import open_recording, whole_scene

    recording = open_recording(input, reading)
    frames, rate = recording.frames, recording.frame_rate
    facts = {
        "source": recording.source,
        "frames": recording.length,
        "frame": dict(zip(recording.dims, recording.shape, strict=True)) or "one value",
        "type": str(frames.dtype),
        "megabytes": frames.nbytes / 1e6,
        "read_in_chunks_of": getattr(frames, "chunksize", frames.shape),
        "frame_rate_hz": rate,
        "duration_s": rate and recording.length / rate,
        "units": recording.units,
        "dark": None if recording.dark is None else recording.dark.shape,
    }
    if recording.length < MIN_SAMPLES:
        return facts
    # With a dark level given, nothing is read.
    scene, pixels = whole_scene(recording, Camera(dark=0), Selection()), math.prod(recording.shape)
    outputs = fit_job(scene, Prior(), Sampler(), Camera(), Maps()).outputs
    return facts | {
        "result_megabytes": pixels * outputs.bytes_per_series() / 1e6,
        "estimated_cpu_seconds": pixels * _seconds_per_pixel(min(recording.length, 20_000)),
    }


def _seconds_per_pixel(length: int) -> float:
    """Timed here and now, on a few simulated series."""
    import numpy as np

    x = np.random.default_rng(0).lognormal(sigma=0.4, size=(length, 8))
    gpumix.fit(x[:100, :1], engine="cpu", progress=False)  # so that loading is not timed
    start = time.process_time()
    gpumix.fit(x, engine="cpu", keep=2, progress=False)
    return (time.process_time() - start) / x.shape[1]


def _spell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{dim} {size:,}" for dim, size in value.items())
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
    return "not in the file" if value is None else str(value)
