"""A fit, as users hold it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from gpumix.beam import si_by_radius
from gpumix.pipeline.store import Groups
from gpumix.results.chains import as_arviz
from gpumix.results.overview import as_html, as_text, overview
from gpumix.results.per_series import PerSeries
from gpumix.results.predictive import average, link_figure
from gpumix.rows import Array
from gpumix.sampling.figures import Figure
from gpumix.settings import Maps
from gpumix.summaries.link import FIGURES

if TYPE_CHECKING:
    from gpumix.plot.accessor import FitPlots


@dataclass(frozen=True, eq=False, repr=False)
class Fit(PerSeries):
    """The posterior of one series, or of every pixel of a recording.

    maps: one value a pixel, with its 90% interval as `_low` and `_high`.
    draws: `weight`, `shape`, `mean` and `count` over (..., chain, draw, component).
    best: the same for the draw with the highest likelihood, over (..., component).
    histogram: the `edges` and the `count` of each pixel's samples.

    A link figure comes as a Dataset of the estimate, its `_low` and `_high`, and
    `_extrapolated`, which is true where it lies beyond the data.
    """

    draws: xr.Dataset
    best: xr.Dataset
    histogram: xr.Dataset

    @classmethod
    def from_groups(cls, groups: Groups) -> Self:
        return cls(groups[""], groups["draws"], groups["best"], groups["histogram"])

    def logpdf(self, x: ArrayLike) -> Array:
        """The log of the posterior predictive density, in the data's units: (..., len(x))."""
        return self._predict(Figure.LOG_DENSITY, x, at_zero=-np.inf, at_infinity=-np.inf)

    def pdf(self, x: ArrayLike) -> Array:
        """The posterior predictive density, in the data's units: (..., len(x))."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Array:
        """The posterior predictive P(I < x): (..., len(x))."""
        return self._predict(Figure.BELOW, x, at_zero=0, at_infinity=1)

    def sf(self, x: ArrayLike) -> Array:
        """The posterior predictive P(I > x), accurate where 1 - cdf would not be."""
        return self._predict(Figure.ABOVE, x, at_zero=1, at_infinity=0)

    def fade_probability(self, fade_db: ArrayLike) -> xr.Dataset:
        """P(I < mean x 10^(-dB/10))."""
        return self._link("fade_probability", fade_db)

    def surge_probability(self, surge_db: ArrayLike) -> xr.Dataset:
        """P(I > mean x 10^(dB/10))."""
        return self._link("surge_probability", surge_db)

    def fade_margin(self, outage: ArrayLike) -> xr.Dataset:
        """How many dB below its mean the intensity falls with the given probability."""
        return self._link("fade_margin", outage)

    def bit_error_rate(self, snr_db: ArrayLike) -> xr.Dataset:
        """E[Q(snr I / (2 mean))] for on-off keying, where snr = 10^(snr_db/20) is the mean
        signal of a one over the deviation of the noise."""
        return self._link("bit_error_rate", snr_db)

    def quantile(self, probability: ArrayLike) -> xr.Dataset:
        """The intensity, in the data's units, that is not exceeded with the given probability."""
        return self._link("intensity_quantile", probability)

    def moment(self, order: ArrayLike) -> xr.Dataset:
        """E[I^order] / E[I]^order."""
        return self._link("moment", order)

    def si_by_radius(
        self, centre: tuple[float, float] | None = None, width: float | None = None
    ) -> xr.Dataset:
        """The median SI of the clean pixels in rings about `centre` (y, x), or the centroid."""
        return si_by_radius(self.maps, centre, width)

    def summary(self) -> dict[str, Any]:
        """The headline numbers, the count of each status and what was assumed, as plain values."""
        return overview(self.maps)

    @property
    def plot(self) -> "FitPlots":
        """Matplotlib plots: `fit.plot.map("si")`, `fit.plot.density(y=12, x=40)` and others."""
        from gpumix.plot.accessor import FitPlots

        return FitPlots(self)

    def to_arviz(self, parameters: bool = False) -> xr.DataTree:
        """The stored draws of `mean`, `si`, the 3 dB `fade_probability` and `components`, as the
        group `posterior` that ArviZ reads. `parameters` adds each component's, whose labels
        switch, so that their R-hat means nothing."""
        return as_arviz(self.maps, self.draws, parameters)

    def __repr__(self) -> str:
        return as_text(self.summary())

    def _repr_html_(self) -> str:
        return as_html(self.summary())

    def _link(self, name: str, given: ArrayLike) -> xr.Dataset:
        figure = FIGURES[name]
        arguments = getattr(Maps(**{figure.dim: given}), figure.dim)  # type: ignore[arg-type]
        if not arguments:
            raise ValueError(f"{figure.dim} is empty")
        found = link_figure(self.maps, self.draws, figure, arguments)
        return found if np.ndim(given) else found.isel({figure.dim: 0})

    def _predict(self, figure: Figure, x: ArrayLike, at_zero: float, at_infinity: float) -> Array:
        points = np.asarray(x, float)
        usable = np.where((points > 0) & (points < np.inf), points, 1).ravel()
        values = average(self.maps, self.draws, figure, usable).reshape(self.shape + points.shape)
        edges = np.select([points <= 0, points == np.inf], [at_zero, at_infinity], values)
        return np.where(np.isnan(values) | np.isnan(points), np.nan, edges)[()]
