"""The settings of a comparison."""

from dataclasses import dataclass
from typing import Any

from gpumix.settings.base import Settings, distinct, one_of, setting, whole

MIXTURE = "mixture"  # the DP-GaMM's name among the models


@dataclass(frozen=True)
class Folding(Settings):
    """Holding samples out."""

    folds: int = setting(6, whole(2, 100), "parts that are held out in turn", "N")
    split: str = setting(
        "contiguous",
        one_of("contiguous", "random"),
        "contiguous, or random as in the paper, which flatters flexible models",
        "WORD",
    )


def _models(name: str, value: Any) -> tuple[str, ...]:
    from gpumix.rivals import CLASSIC, MODELS

    if value is None:
        return MIXTURE, *CLASSIC
    known = MIXTURE, *(own for own, family in MODELS.items() if family.scored)
    names = distinct(one_of(*known))(name, value.split(",") if isinstance(value, str) else value)
    if len(names) < 2:
        raise ValueError(f"{name} must name at least two of {', '.join(known)}, not {value!r}")
    return names


@dataclass(frozen=True)
class Contest(Settings):
    """The models to compare."""

    models: Any = setting(
        None, None, "their names (default: mixture and the five classic ones)", "NAME,..."
    )
    method: str = setting(
        "likelihood",
        one_of("likelihood", "moments"),
        "fit the rivals by likelihood, or by moments where they can be",
        "WORD",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "models", _models("models", self.models))
