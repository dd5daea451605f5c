"""Checks on the numbers that users give, with errors that name the setting."""

import math
from numbers import Integral, Real


def whole(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and math.isfinite(value) and low <= value <= high:  # type: ignore[arg-type,operator]
        return
    limits = "" if low == -math.inf else f" of at least {low:g}"
    if high < math.inf:
        limits = f" from {low:g} to {high:g}"
    raise ValueError(f"{name} must be a finite number{limits}, not {value!r}")
