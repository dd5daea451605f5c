"""The priors and the schedule of the spatial models."""

from dataclasses import dataclass
from typing import Any

from gpumix.settings.base import Settings, number, setting, whole

KERNELS = ("gaussian", "adjacency")
RUN_OPTIONS = ("out", "overwrite", "seed", "progress")  # the parts of Execution that apply

positive = number(1e-100, 1e100)


def spread(default: float, of: str) -> Any:
    return setting(default, number(0, 5), f"the standard deviation of {of}; 0 fixes it")


@dataclass(frozen=True)
class LatentPrior(Settings):
    """Each parameter is log-normal, given by its median and by the spread of its log."""

    width: float | None = setting(
        None, positive, "the Gaussian kernel's median width (default: a tenth of the longer side)"
    )
    width_spread: float = spread(1.0, "the log width")
    stretch_spread: float = spread(0.5, "the Gaussian kernel's stretch, which 0 keeps round")
    neighbour_weight: float = setting(
        1.0, number(1e-6, 1e6), "the adjacency kernel's median weight for all neighbours together"
    )
    neighbour_weight_spread: float = spread(1.0, "the log neighbour weight")
    contrast: float = setting(
        0.7, number(1e-3, 30), "the median of the field's standard deviation over its mean"
    )
    contrast_spread: float = spread(1.2, "the log contrast")
    shape: float | None = setting(
        None,
        positive,
        "instead of the contrast, the median gamma shape: per unit area for the Gaussian kernel, "
        "else per source",
    )
    shape_spread: float = spread(1.0, "the log shape")


@dataclass(frozen=True)
class FieldPrior(LatentPrior):
    """The prior of an intensity field."""

    scale: float | None = setting(
        None, positive, "the sources' median gamma scale (default: set by the number of points)"
    )
    scale_spread: float = setting(1.0, number(0.01, 5), "the standard deviation of the log scale")


@dataclass(frozen=True)
class RiskPrior(LatentPrior):
    """The prior of a risk regression."""

    # A flat latent field would be a second baseline, and take half of the first one's cases.
    contrast: float = setting(
        1.0, number(1e-3, 30), "the median of the latent risk's standard deviation over its mean"
    )
    contrast_spread: float = spread(0.5, "the log contrast")
    source_shape: float = setting(
        0.575, number(0.05, 1e4), "the gamma shape of each source's cases, whose means are equal"
    )
    ratio_spread: float = spread(1.5, "a log risk ratio across two deviations of its factor")


@dataclass(frozen=True)
class FieldSampler(Settings):
    """How long the chains run, and on how fine a lattice."""

    chains: int = setting(4, whole(1, 64), "independent chains", "N")
    warmup: int = setting(100, whole(20, 10**5), "iterations that tune a chain", "N")
    draws: int = setting(150, whole(4, 10**5), "draws kept from a chain", "N")
    extensions: int = setting(4, whole(0, 8), "how often an unconverged run is doubled", "N")
    cells: int | None = setting(
        None,
        whole(2, 50_000),
        "lattice cells along the longer side (default: as many as the kernel's width needs)",
        "N",
    )
