from dataclasses import dataclass
@dataclass(frozen=True)
class LatentPrior:
    width: float | None = None
    width_spread: float = 1.0
    stretch_spread: float = 0.5
    neighbour_weight: float = 1.0
    neighbour_weight_spread: float = 1.0
    contrast: float = 0.7
    contrast_spread: float = 1.2
    shape: float | None = None
    shape_spread: float = 1.0
@dataclass(frozen=True)
class FieldPrior(LatentPrior):
    scale: float | None = None
    scale_spread: float = 1.0
@dataclass(frozen=True)
class RiskPrior(LatentPrior):
    source_shape: float = 0.575
    ratio_spread: float = 1.5
@dataclass(frozen=True)
class FieldSampler:
    chains: int = 2
    warmup: int = 150
    draws: int = 400
    extensions: int = 3
    cells: int | None = None
