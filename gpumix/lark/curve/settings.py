from dataclasses import dataclass
KERNELS = ("gaussian", "cut-gaussian", "laplace", "box", "exponential", "norris", "gig")
NOISES = ("gaussian", "poisson", "negative-binomial", "gamma")
LEVIES = ("gamma", "symmetric-gamma", "stable", "cauchy")
@dataclass(frozen=True)
class CurveModel:
    kernel: str = "gaussian"
    levy: str = "symmetric-gamma"
    noise: str = "gaussian"
    trend: bool = False
    min_height: float|None = None
    height_scale: float|None = None
    min_width: float|None = None
    max_width: float|None = None
    expected_pulses: float = 10
    max_pulses: int|None = None
    @property
    def symmetric(self): return self.levy in ("symmetric-gamma","cauchy")
    @property
    def counts(self): return self.noise in ("poisson","negative-binomial")
    @property
    def alpha(self): return {"stable":1.5,"cauchy":1.0}.get(self.levy,0.0)
@dataclass(frozen=True)
class CurveSampler:
    chains: int = 2
    warmup: int = 500
    draws: int = 500
    extensions: int = 3
    moves_per_pulse: int = 20
    joint_share: float = 0.15
    rungs: int = 1
    thinning: float = 0.7
