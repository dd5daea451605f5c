"""The prior and the sampler's schedule."""

from dataclasses import dataclass
from typing import Self

from gpumix import checks

MAX_COMPONENTS = 100  # as in kernels/portable.h
MAX_DRAW_BYTES = 2**31  # for one series
PART_BYTES = 16  # one component of one draw


@dataclass(frozen=True)
class Prior:
    """The prior, for data divided by its mean. What is left as None is scaled to each series.

    shape_rate: the paper's a. A component's shape is Exponential(a).
    mean_shape, mean_scale: b and c. A component's mean is InverseGamma(b, c). Giving either
        removes the default prior's wide part, which looks for clusters of deep fades.
    concentration: alpha. Larger values favour more components.
    components: K, where the stick breaking is cut off.
    concentration_prior: (d, e), to give each stick its own Gamma(d, e) concentration, started
        at `concentration`. This turns label swaps and pair moves off, so it mixes slowly.
    """

    shape_rate: float | None = None
    mean_shape: float | None = None
    mean_scale: float | None = None
    concentration: float = 1.0
    components: int = 30
    concentration_prior: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        for name in ("shape_rate", "mean_shape", "mean_scale"):
            if getattr(self, name) is not None:
                checks.number(name, getattr(self, name), 1e-12, 1e12)
        checks.number("concentration", self.concentration, 1e-6, 1e6)
        checks.whole("components", self.components, 1, MAX_COMPONENTS)
        match self.concentration_prior:
            case None:
                pass
            case (shape, rate):
                checks.number("concentration_prior's shape d", shape, 1e-12, 1e12)
                checks.number("concentration_prior's rate e", rate, 1e-12, 1e12)
            case other:
                raise ValueError(f"concentration_prior must be a pair (d, e), not {other!r}")

    @classmethod
    def paper(cls) -> Self:
        """K = 30 as published. The paper gives no a, b or c, so these are gpumix's choice."""
        return cls(shape_rate=0.01, mean_shape=2.0, mean_scale=1.0)


@dataclass(frozen=True)
class Sampler:
    """How long the chains run and which moves they make.

    chains, warmup, draws: each chain discards `warmup` iterations and keeps the next `draws`.
    extensions: how often an unconverged series runs on, each time for twice as long.
    pair_moves, swap_passes: the extra moves of one iteration. The reference makes neither.
    shape_proposal: the paper's r, for its random walk on the shapes in place of the
        independence proposal.
    """

    chains: int = 2
    warmup: int = 100
    draws: int = 500
    extensions: int = 3
    pair_moves: int = 96
    swap_passes: int = 3
    shape_proposal: float | None = None

    def __post_init__(self) -> None:
        checks.whole("chains", self.chains, 1, 256)
        checks.whole("warmup", self.warmup, 0, 10**7)
        checks.whole("draws", self.draws, 4, 10**6)
        checks.whole("extensions", self.extensions, 0, 8)
        checks.whole("pair_moves", self.pair_moves, 0, 10**4)
        checks.whole("swap_passes", self.swap_passes, 0, 100)
        if self.shape_proposal is not None:
            checks.number("shape_proposal", self.shape_proposal, 1e-3, 1e9)

    @classmethod
    def paper(cls) -> Self:
        """5,000 + 5,000 plain Gibbs sweeps with r = 10, on two chains so that R-hat can be had."""
        return cls(
            warmup=5000, draws=5000, extensions=0, pair_moves=0, swap_passes=0, shape_proposal=10.0
        )


def draw_bytes(prior: Prior, sampler: Sampler) -> int:
    """The memory that one series' draws take while it is sampled."""
    size = sampler.chains * sampler.draws * prior.components * PART_BYTES
    if size > MAX_DRAW_BYTES:
        raise ValueError(
            f"{sampler.chains} chains of {sampler.draws:,} draws need {size / 2**30:.1f} GiB for "
            f"one series; the limit is {MAX_DRAW_BYTES // 2**30} GiB"
        )
    return size
