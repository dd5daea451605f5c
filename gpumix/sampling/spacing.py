"""A rough view of each series' histogram, from the spacing of its quantiles."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpumix.calibration.calibrate import Series
from gpumix.rows import Array, Rows

MARKS = 144
FLANK = 6  # gaps on each side of a valley
PEAKED_CONTRAST = 25  # one smooth peak, however skewed, has under half of this


@dataclass(frozen=True)
class Spacing(Rows):
    marks: Array  # evenly spaced quantiles of the uncensored samples
    gaps: Array  # before each mark, in log x; wide where the density is low
    samples: Array

    @classmethod
    def of(cls, series: Series) -> Self:
        marks = series.quantiles(np.linspace(0.002, 0.998, MARKS), uncensored=True)
        resolution = series.step[:, None] / marks + series.log_step[:, None]
        gaps = np.diff(np.log(marks), prepend=-np.inf) + 2 * resolution
        return cls(marks, gaps, series.samples)

    def is_peaked(self) -> Array:
        """Whether, the outer 5% aside, some samples lie far more densely than others."""
        inner = self.gaps[:, MARKS // 20 : -MARKS // 20]
        finest = (inner[:, :-3] + inner[:, 1:-2] + inner[:, 2:-1] + inner[:, 3:]).min(1) / 4
        return inner.max(1) > PEAKED_CONTRAST * finest

    @cached_property
    def flanks(self) -> tuple[Array, Array]:
        """The finest of the few gaps before each one, and of those after it."""
        # A short series repeats its samples among the marks, which is no sign of a peak.
        gaps = np.pad(np.where(self.gaps > 0, self.gaps, np.inf), [(0, 0), (FLANK, FLANK)], "edge")
        finest = sliding_window_view(gaps, MARKS + FLANK + 1, 1)[:, :FLANK].min(1)
        return finest[:, :MARKS], finest[:, -MARKS:]

    def valleys(self) -> Array:
        """Which gaps stand out from both flanks. A false valley costs little, so many do."""
        gaps = self.gaps
        is_widest = (gaps >= np.roll(gaps, 1, 1)) & (gaps >= np.roll(gaps, -1, 1))
        depth = 1.5 + 5 * MARKS / self.samples[:, None]  # gaps that hold few samples are noisy
        return is_widest & (gaps > depth * np.maximum(*self.flanks))
