"""The model of a curve, its sampler and what to report. This imports no numerical library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpumix.settings.base import Settings, flag, number, one_of, setting, whole

# The first two are in the order of the enums in kernels/lark_model.h.
KERNELS = ("gaussian", "cut-gaussian", "laplace", "box", "exponential", "norris", "gig")
NOISES = ("gaussian", "poisson", "negative-binomial", "gamma")
LEVIES = ("gamma", "symmetric-gamma", "stable", "cauchy")
# Its edges make many modes, and only a slide moves one while the overlapping pulses make up for it.
CUT_GAUSSIAN_SAMPLER: dict[str, Any] = {"chains": 3, "slide_share": 0.25}

positive = number(1e-300)


def _word(*choices: str) -> Callable[[str, Any], str]:
    def check(name: str, value: Any) -> str:
        spelled = value.lower().replace("_", "-").replace(" ", "-") if isinstance(value, str) else 0
        return one_of(*choices)(name, spelled if spelled in choices else value)

    return check


@dataclass(frozen=True)
class CurveModel(Settings):
    """The model, in the data's units. What is left out is scaled to each series."""

    kernel: str = setting("gaussian", _word(*KERNELS), ", ".join(KERNELS), "WORD")
    levy: str | None = setting(
        None,
        _word(*LEVIES),
        f"{', '.join(LEVIES)} (default: symmetric-gamma for Gaussian noise, else gamma)",
        "WORD",
    )
    noise: str = setting("gaussian", _word(*NOISES), ", ".join(NOISES), "WORD")
    trend: bool = setting(False, flag, "let the baseline slope")
    min_height: float | None = setting(None, positive, "of any pulse (default: near the noise)")
    height_scale: float | None = setting(
        None, positive, "above which a gamma measure falls off (default: from the amplitude)"
    )
    min_width: float | None = setting(None, positive, "of a pulse (default: half the spacing)")
    max_width: float | None = setting(None, positive, "of a pulse (default: from the range of x)")
    expected_pulses: float = setting(10.0, number(0.01, 1e4), "the prior mean of their number")
    max_pulses: int | None = setting(
        None, whole(1, 4096), "in one curve (default: an eighth of the points, 48 to 512)", "N"
    )
    correlation: float | None = setting(
        None, number(1, 1e5), "points for each independent sample of the noise (default: found)"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.levy is None:
            default = "symmetric-gamma" if self.noise == "gaussian" else "gamma"
            object.__setattr__(self, "levy", default)
        if self.symmetric and self.noise != "gaussian":
            raise ValueError(
                f"{self.noise} noise needs a positive curve, so levy must be gamma or stable, "
                f"not {self.levy}"
            )
        if self.height_scale and self.alpha:
            raise ValueError(f"height_scale belongs to the gamma measures, not to {self.levy}")

    @property
    def symmetric(self) -> bool:
        return self.levy in ("symmetric-gamma", "cauchy")

    @property
    def alpha(self) -> float:
        """The stable index, or 0 for a gamma measure."""
        return {"stable": 1.5, "cauchy": 1.0}.get(str(self.levy), 0.0)

    @property
    def counts(self) -> bool:
        return self.noise in ("poisson", "negative-binomial")


@dataclass(frozen=True)
class CurveSampler(Settings):
    """The sampler."""

    chains: int = setting(
        2, whole(1, 64), "for each series; cut-gaussian takes one more by default", "N"
    )
    warmup: int = setting(300, whole(1, 10**6), "iterations to discard", "N")
    draws: int = setting(500, whole(4, 10**5), "to keep from each chain", "N")
    max_moves: float | None = setting(
        None,
        number(0, 1e11),
        "of a chain, for which an unconverged series runs on (default: 2e6 to 2e7, by its size)",
        "N",
    )
    moves_per_pulse: int = setting(20, whole(1, 10**4), "in one iteration", "N")
    slide_share: float = setting(
        0.05,
        number(0, 0.9),
        "of the moves, that shift overlapping pulses together; cut-gaussian takes more by default",
    )
    probes_per_move: int | None = setting(
        None,
        whole(0, 1000),
        "quick births or deaths of narrow pulses after each move (default: up to 8)",
        "N",
    )
    flight_steps: int | None = setting(
        None,
        whole(0, 10**4),
        "in each iteration's Hamiltonian move (default: 12 for each coordinate of a pulse)",
        "N",
    )
    rungs: int = setting(1, whole(1, 32), "above 1, the rungs of a parallel thinning ladder", "N")
    thinning: float = setting(
        0.7, number(0.3, 0.999), "the share of the data that a rung passes on"
    )


@dataclass(frozen=True)
class CurveReport(Settings):
    """What to report."""

    height: float | None = setting(
        None, number(0), "count and list the pulses at least this tall (default: 3 x the noise)"
    )
    keep: int | None = setting(
        None,
        whole(1, 2**31),
        "draws to store for each series (default: all, up to 100 series)",
        "N",
    )
