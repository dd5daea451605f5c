"""Checks on the numbers that users give, with errors that name the setting."""

import math
from numbers import Integral, Real
from typing import Any


def whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and math.isfinite(value) and low <= value <= high:
        return float(value)
    limits = "" if low == -math.inf else f" of at least {low:g}"
    if high < math.inf:
        limits = f" from {low:g} to {high:g}"
    raise ValueError(f"{name} must be a finite number{limits}, not {value!r}")
