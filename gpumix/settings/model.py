"""The prior and the sampler's schedule."""

from dataclasses import dataclass
from typing import Self

from gpumix.settings.base import Settings, number, setting, several, whole

MAX_COMPONENTS = 100  # as in kernels/portable.h
MAX_DRAW_BYTES = 2**31  # for one series
PART_BYTES = 16  # one component of one draw
FIGURE_BYTES = 200  # a draw's watched figures, their copies and the diagnostics' scratch

positive = number(1e-12, 1e12)


@dataclass(frozen=True)
class Prior(Settings):
    """The prior, for data divided by its mean. What is left out is scaled to each series."""

    shape_rate: float | None = setting(
        None, positive, "the paper's a: a shape is then Exponential(a), with no power-law tail"
    )
    mean_shape: float | None = setting(
        None, positive, "the paper's b: a component's mean is InverseGamma(b, c)"
    )
    mean_scale: float | None = setting(
        None, positive, "the paper's c; giving b or c removes the default prior's wide part"
    )
    concentration: float = setting(
        1.0, number(1e-6, 1e6), "alpha; larger values favour more components"
    )
    components: int = setting(
        30, whole(1, MAX_COMPONENTS), "K, where the stick breaking is cut off", "N"
    )
    concentration_prior: tuple[float, float] | None = setting(
        None,
        several(positive, 2),
        "give each stick its own Gamma(d, e) concentration; this turns swaps and pair moves off",
        "D,E",
    )

    @classmethod
    def paper(cls) -> Self:
        """K = 30 as published. The paper gives no a, b or c, so these are gpumix's choice."""
        return cls(shape_rate=0.01, mean_shape=2.0, mean_scale=1.0)


@dataclass(frozen=True)
class Sampler(Settings):
    """How long the chains run and which moves they make."""

    chains: int = setting(2, whole(1, 256), "chains for each series", "N")
    warmup: int = setting(60, whole(0, 10**6), "iterations that each chain discards", "N")
    draws: int = setting(500, whole(4, 10**6), "iterations that each chain keeps", "N")
    extensions: int | None = setting(
        None,
        whole(0, 8),
        "how often an unconverged series runs on, each time twice as long (default: 3, and up to 6 "
        "for very long series)",
        "N",
    )
    pair_moves: int = setting(48, whole(0, 10**4), "pair moves in one iteration", "N")
    swap_passes: int = setting(2, whole(0, 100), "passes of label swaps in one iteration", "N")
    shape_proposal: float | None = setting(
        None, number(1e-3, 1e9), "the paper's r, for its random walk on the shapes"
    )

    @classmethod
    def paper(cls) -> Self:
        """5,000 + 5,000 plain Gibbs sweeps with r = 10, on two chains so that R-hat can be had."""
        return cls(
            warmup=5000, draws=5000, extensions=0, pair_moves=0, swap_passes=0, shape_proposal=10.0
        )


def or_defaults(prior: Prior | None, sampler: Sampler | None) -> tuple[Prior, Sampler]:
    for given, kind in (prior, Prior), (sampler, Sampler):
        if not isinstance(given, kind | None):
            raise ValueError(f"expected a gpumix.{kind.__name__}, not {given!r}")
    return prior or Prior(), sampler or Sampler()


def draw_bytes(prior: Prior, sampler: Sampler) -> int:
    """The memory that one series' draws, and the figures of each, take while it is sampled."""
    size = sampler.chains * sampler.draws * prior.components * PART_BYTES
    if size > MAX_DRAW_BYTES:
        raise ValueError(
            f"{sampler.chains} chains of {sampler.draws:,} draws need {size / 2**30:.1f} GiB for "
            f"one series; the limit is {MAX_DRAW_BYTES // 2**30} GiB"
        )
    return size + sampler.chains * sampler.draws * FIGURE_BYTES
