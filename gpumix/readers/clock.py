"""Recognising time and index columns, and the frame rate that they imply."""

import re
from typing import Any

import numpy as np

from gpumix.rows import Array

SECONDS_PER = {
    spelling: seconds
    for seconds, spellings in {
        1e-12: "ps picosecond",
        1e-9: "ns nanosecond",
        1e-6: "us \N{MICRO SIGN}s \N{GREEK SMALL LETTER MU}s microsecond",
        1e-3: "ms msec millisecond",
        1.0: "s sec second",
        60.0: "min minute",
        3600.0: "h hr hour",
        86400.0: "day",
    }.items()
    for spelling in spellings.split()
}
TIME_NAME = re.compile(
    r"t|x_value|seconds?|zeit|temps|(elapsed|relative)?[ _]?(date|time)[ _]?(s|time|stamps?)?", re.I
)
INDEX_NAME = re.compile(
    r"index|idx|id|#|no\.?|row(name)?s?|unnamed: 0|sequence|frame"
    r"|(frame|sample|row)[ _]?(no\.?|number|index|id)",
    re.I,
)


def split_unit(heading: str) -> tuple[str, str | None]:
    """'Power (mW)', 'Power [mW]' and 'time_ms' each hold a name and a unit."""
    if found := re.fullmatch(r"(.*?)\s*[(\[]([^()\[\]]+)[)\]]", heading):
        return found[1], found[2].strip()
    found = re.fullmatch(r"(.+?)(?: in |\s*[_/ ]\s*)(\w+)", heading)
    return (found[1], found[2]) if found and seconds_per(found[2]) else (heading, None)


def is_time(heading: str) -> bool:
    return bool(TIME_NAME.fullmatch(split_unit(heading)[0]))


def is_time_or_index(heading: str) -> bool:
    return is_time(heading) or bool(INDEX_NAME.fullmatch(heading))


def seconds_per(unit: Any) -> float | None:
    word = str(unit).lower().partition(" since ")[0].strip()
    return SECONDS_PER.get(word) or SECONDS_PER.get(word.removesuffix("s"))


def even_step(values: Array) -> float | None:
    """The mean step, unless a gap or a repeat would make it misleading."""
    steps = np.diff(values.astype(float))
    if not steps.size or not np.isfinite(steps).all():
        return None
    step = float(steps.mean())
    return step if np.abs(steps - step).max() < abs(step) / 2 else None


def rate_of_interval(interval: Any, unit: Any = "s") -> float | None:
    seconds = float(interval or 0) * (seconds_per(unit) or 0)
    return float(f"{1 / seconds:.9g}") if seconds > 0 else None


def rate_of_times(times: Array, unit: Any) -> float | None:
    if times.dtype.kind in "mM":
        times, unit = (times - times[0]) / np.timedelta64(1, "s"), "s"
    return rate_of_interval(even_step(times), unit) if times.dtype.kind in "iuf" else None
