"""A rival model, as users hold it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpumix import checks
from gpumix.rivals.arrays import quiet
from gpumix.rivals.model import Model
from gpumix.rows import Array


@dataclass(frozen=True, eq=False)
class Rival:
    """One model for each series, in the data's units. An unfitted series gives NaN."""

    name: str
    model: Model
    shape: tuple[int, ...]

    @property
    def parameters(self) -> dict[str, Array]:
        return {name: self._by_series(value) for name, value in self.model.parameters.items()}

    @property
    @quiet
    def mean(self) -> Array:
        return self._by_series(self.model.moments()[0])

    @property
    @quiet
    def si(self) -> Array:
        return self._by_series(self.model.moments()[1])

    def pdf(self, x: ArrayLike) -> Array:
        """The density: (..., len(x))."""
        return self._evaluate(self.model.pdf, x)

    def logpdf(self, x: ArrayLike) -> Array:
        return self._evaluate(self.model.logpdf, x)

    def cdf(self, x: ArrayLike) -> Array:
        """P(I < x): (..., len(x))."""
        return self._evaluate(self.model.cdf, x)

    def logcdf(self, x: ArrayLike) -> Array:
        return self._evaluate(self.model.logcdf, x)

    def sf(self, x: ArrayLike) -> Array:
        """P(I > x), accurate where 1 - cdf would not be."""
        return self._evaluate(self.model.sf, x)

    def logsf(self, x: ArrayLike) -> Array:
        return self._evaluate(self.model.logsf, x)

    def fade_probability(self, fade_db: ArrayLike = (3, 6, 10)) -> Array:
        """P(I < mean x 10^(-dB/10)): (..., len(fade_db))."""
        mean = np.reshape(self.mean, (-1, 1))
        return self._evaluate(lambda db: self.model.cdf(mean * 10 ** (-db / 10)), fade_db)

    def bit_error_rate(self, snr_db: ArrayLike) -> Array:
        """Of on-off keying, as for a `Fit`: (..., len(snr_db))."""
        mean = np.reshape(self.mean, (-1, 1))
        # A bit is wrong where the intensity is under the noise: average the CDF over the noise.
        log_noise, step = np.linspace(np.log(1e-8), np.log(40), 6000, retstep=True)
        noise = np.exp(log_noise)
        weights = step * noise * np.exp(-(noise**2) / 2) / np.sqrt(2 * np.pi)

        def rates(decibels: Array) -> Array:
            gains = 10 ** (decibels[0] / 20) / 2
            return np.stack([self.model.cdf(mean * noise / gain) @ weights for gain in gains], 1)

        return self._evaluate(rates, snr_db)

    @quiet
    def draw(self, size: int, seed: int | np.random.Generator | None = None) -> Array:
        """Independent samples: (..., size)."""
        checks.whole("size", size, 0, 2**40)
        return self._by_series(self.model.draw(np.random.default_rng(seed), size))

    def _evaluate(self, figure: Callable[[Array], Array], x: ArrayLike) -> Array:
        points = np.asarray(x, float)
        return figure(points.reshape(1, -1)).reshape(self.shape + points.shape)[()]

    def _by_series(self, values: Array) -> Array:
        return values.reshape(self.shape + values.shape[1:])[()]

    def __repr__(self) -> str:
        if self.shape:
            return f"{self.name} model of {' x '.join(map(str, self.shape))} series"
        return f"{self.name} model with mean {self.mean:.4g} and SI {self.si:.4g}"
