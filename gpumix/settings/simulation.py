"""The settings of a simulated recording."""

from dataclasses import dataclass

from gpumix.settings.base import Settings, number, setting, whole


@dataclass(frozen=True)
class Beam(Settings):
    """The simulated beam."""

    length: int = setting(3636, whole(10, 10**7), "frames", "N")
    height: int = setting(32, whole(1, 8192), "rows of pixels", "N")
    width: int = setting(32, whole(1, 8192), "columns of pixels", "N")
    peak: float = setting(800.0, number(0, 1e6), "mean counts on the axis, of 4095 at most")
    si: float = setting(0.1, number(1e-6, 10), "scintillation index on the axis")
    correlation: float = setting(0.0, number(0, 0.999999), "between one frame and the next")
    frame_rate: float = setting(30.0, number(1e-12), "frames per second", "HZ")
    seed: int = setting(0, whole(0, 2**63 - 1), "of the random numbers", "N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.length * self.width > 10**8:
            raise ValueError("length x width must be at most 100,000,000: a row is made at once")
