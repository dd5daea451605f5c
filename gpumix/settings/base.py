"""A setting is declared once, with its check and its help; Python and the command line share it."""

import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, TypeAlias

from gpumix import checks

Check: TypeAlias = Callable[[str, Any], Any]  # takes a name and a value, returns the value tidied

MAX_LIST = 1000


def setting(default: Any, check: Check | None, help: str, metavar: str = "X") -> Any:
    return field(default=default, metadata={"check": check, "help": help, "metavar": metavar})


@dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        for own in fields(self):
            value, check = getattr(self, own.name), own.metadata["check"]
            if check and not (value is None and own.default is None):
                object.__setattr__(self, own.name, check(own.name, value))


def route(options: dict[str, Any], *kinds: type[Settings]) -> list[Any]:
    """One instance of each kind, from keyword arguments meant for any of them."""
    known = [own.name for kind in kinds for own in fields(kind)]
    for name in options.keys() - known:
        close = difflib.get_close_matches(name, known, 1)
        raise TypeError(
            f"unknown option {name!r}" + (f"; did you mean {close[0]!r}?" if close else "")
        )
    return [
        kind(**{own.name: options[own.name] for own in fields(kind) if own.name in options})
        for kind in kinds
    ]


def by_name(*settings: Settings) -> dict[str, Any]:
    """As a result records them: a Prior under "prior", and so on."""
    return {type(own).__name__.lower(): own for own in settings}


def whole(low: int, high: int) -> Check:
    return partial(checks.whole, low=low, high=high)


def number(low: float = -1e300, high: float = 1e300) -> Check:
    return partial(checks.number, low=low, high=high)


def several(each: Check, count: int | None = None) -> Check:
    """A tuple, of exactly `count` values if that is given. A lone value will do for one."""

    def check(name: str, given: Any) -> tuple[Any, ...]:
        given = given.tolist() if hasattr(given, "tolist") else given
        listed = isinstance(given, Iterable) and not isinstance(given, str)
        values = tuple(each(name, value) for value in (given if listed else [given]))
        if count and len(values) != count:
            raise ValueError(f"{name} must be {count} numbers, not {given!r}")
        if len(values) > MAX_LIST:
            raise ValueError(f"{name} has {len(values):,} values; the limit is {MAX_LIST:,}")
        return values

    return check


def distinct(each: Check) -> Check:
    return lambda name, given: tuple(dict.fromkeys(several(each)(name, given)))


def one_of(*choices: Any) -> Check:
    def check(name: str, value: Any) -> Any:
        if value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
        return choices[choices.index(value)]

    return check


flag = one_of(False, True)
