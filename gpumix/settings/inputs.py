"""How to read a recording, what its instrument did to it, and which part of it to fit."""

from dataclasses import dataclass
from typing import Any

from gpumix.settings.base import Settings, distinct, flag, number, one_of, setting, several, whole


@dataclass(frozen=True)
class Reading(Settings):
    """Reading the input."""

    variable: str | int | None = setting(
        None, None, "the array, column or channel to read, where there are several", "NAME"
    )
    absent: Any = setting(
        "refuse",
        one_of("refuse", "missing", "fill"),
        "what chunks or planes that the file lacks mean: refuse, missing or fill",
        "WORD",
    )
    raw_dtype: str | None = setting(
        None, None, "read a headerless file of this type, such as uint16 or '>u2'", "NAME"
    )
    raw_shape: tuple[int, ...] = setting(
        (), several(whole(1, 2**31)), "the shape of one of its frames", "Y,X"
    )
    raw_offset: int = setting(0, whole(0, 2**62), "bytes to skip at its start", "N")
    units: str | None = setting(
        None, None, "in place of what the file says; dBm, dBW and dB are turned into power", "NAME"
    )
    frame_rate: float | None = setting(
        None, number(1e-12), "frames per second, in place of what the file says", "HZ"
    )


def _ceiling(name: str, value: Any) -> float:
    return value if value == float("inf") else number()(name, value)


@dataclass(frozen=True)
class Camera(Settings):
    """The instrument, in the file's units. What is left out is found from the data."""

    dark: Any = setting(None, None, "a dark stack, a dark frame or a level, to subtract", "DARK")
    read_noise: float | None = setting(None, number(0), "the standard deviation in the dark")
    gain: float | None = setting(
        None, number(1e-300), "electrons per count, to take shot noise out of the SI"
    )
    detection_limit: float | None = setting(
        None, number(0), "censor samples this far or less above the dark (default: 2 read noises)"
    )
    saturation: float | None = setting(
        None, _ceiling, "censor raw samples at or above this level; inf for none"
    )
    step: float | None = setting(None, number(0), "the quantisation step; 0 for none")
    step_db: float | None = setting(None, number(0, 10), "the step of data logged in decibels")
    subtract_minimum: bool = setting(
        False, flag, "subtract each series' minimum as the paper does, which inflates the SI"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.step and self.step_db:
            raise ValueError("give step or step_db, not both")
        if self.subtract_minimum and self.dark is not None:
            raise ValueError("give dark or subtract_minimum, not both")


def _span(name: str, value: Any) -> slice:
    """From a slice, a range, (start, stop) or "start:stop"."""
    try:
        if isinstance(value, str):
            parts = [int(part) if part.strip() else None for part in value.split(":")]
        else:
            parts = [value.start, value.stop, value.step] if hasattr(value, "stop") else [*value]
        span = slice(*(part if part is None else part.__index__() for part in parts))
        if len(parts) >= 2 and (span.step is None or span.step > 0):
            return span
    except (AttributeError, TypeError, ValueError):
        pass
    raise ValueError(f"{name} takes ranges such as 10:200, not {value!r}")


def _spans(name: str, value: Any) -> tuple[slice, ...]:
    spans = value.split(",") if isinstance(value, str) else value
    if not isinstance(spans, tuple | list) or not any(map(_is_span_like, spans)):
        spans = [value]
    return tuple(_span(name, span) for span in spans)


def _is_span_like(value: Any) -> bool:
    return isinstance(value, str | slice | range | tuple | list)


def _radii(name: str, value: Any) -> float | tuple[float, ...]:
    radii = distinct(number(0, 10**5))(name, value)
    if not radii:
        raise ValueError("aperture needs at least one radius")
    return radii if getattr(value, "ndim", hasattr(value, "__len__")) else radii[0]


@dataclass(frozen=True)
class Selection(Settings):
    """What to fit. Positions are those of the whole recording, counted from 0."""

    frames: Any = setting(None, _span, "only these frames", "START:STOP")
    region: Any = setting(None, _spans, "only these rows and columns", "Y0:Y1,X0:X1")
    mask: Any = setting(None, None, "a frame that is non-zero where pixels are wanted", "MASK")
    binning: int = setting(1, whole(1, 10**5), "sum squares of N x N pixels", "N")
    aperture: Any = setting(
        None, _radii, "sum the pixels within each of these radii of the centre", "R[,R...]"
    )
    centre: tuple[float, float] | None = setting(
        None, several(number(), 2), "of the apertures (default: the beam's centroid)", "Y,X"
    )
    hot_pixel: bool = setting(False, flag, "only the valid pixel that is brightest on average")
    window: int | None = setting(None, whole(10, 2**31), "fit every N frames separately", "N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.aperture is not None and (self.hot_pixel or self.binning > 1):
            raise ValueError("aperture cannot be combined with hot_pixel or binning")
        if self.centre and self.aperture is None:
            raise ValueError("centre needs an aperture")
