"""Fitted curves, as users hold them."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from gpumix import checks
from gpumix.engines import start_engine
from gpumix.fitting import evenly_spaced
from gpumix.lark.curve import plots
from gpumix.lark.curve.design import Design, Detector, numbers, per_point, typical_weight
from gpumix.lark.curve.draws import Draws, limits
from gpumix.lark.curve.pulses import count_probabilities, pulse_table
from gpumix.lark.curve.settings import CurveModel
from gpumix.pipeline.store import Groups
from gpumix.results.per_series import PerSeries
from gpumix.rows import Array
from gpumix.status import Status

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PREDICTIONS = 1000  # at least, for each point of a predictive band

# Takes draws, their curves at a block of points, and that block.
Reduction = Callable[[Draws, Array, Array], Any]


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit(PerSeries):
    """The posterior of one series, or of every series of a batch or a stack.

    maps: one value a series, such as `status`, `count` and `rhat`.
    curve: at the data's times, `observed`, `mean`, and the 95% limits `low` and `high`.
    table: the pulses of `pulses()`, and `count_probability`.
    draws: every pulse over (..., chain, draw, pulse), padded with NaN; the baseline; the noise.

    Curves come as (..., len(x)), or as (..., len(x), channel) if there are several channels.
    With no `x` they are taken at the data's own times and bins.
    """

    curve: xr.Dataset
    table: xr.Dataset
    draws: xr.Dataset

    @classmethod
    def from_groups(cls, groups: Groups) -> Self:
        return cls(groups[""], groups["curve"], groups["pulses"], groups["draws"])

    @cached_property
    def model(self) -> CurveModel:
        return CurveModel(**json.loads(self.maps.attrs["settings"])["model"])

    @cached_property
    def design(self) -> Design:
        detector = json.loads(self.maps.attrs["settings"])["detector"]
        known = self.maps["status"].values != Status.MASKED
        first = np.unravel_index(known.argmax(), self.shape)
        bins, weight = (
            self.curve[name][first].values if name in self.curve and known.any() else None
            for name in ("bin_width", "weight")
        )
        own = Detector(**{name: np.array(values) for name, values in detector.items()})
        return Design.checked(self.curve["time"].values, bins, weight, own)

    def mean(self, x: ArrayLike | None = None, bin_width: ArrayLike | None = None) -> Array:
        """The posterior mean of the curve. For counts it is a rate for each unit of exposure."""
        if self._is_own(x, bin_width):
            return self._channels_last(self.curve["mean"].values)
        return self._reduce(x, bin_width, 1, lambda _, curves, __: curves.mean(0))[0]

    def band(
        self, x: ArrayLike | None = None, level: float = 0.95, bin_width: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """The lower and the upper limit of the pointwise credible band of the curve."""
        checks.number("level", level, 0.01, 0.999)
        if level == 0.95 and self._is_own(x, bin_width):
            low, high = (self._channels_last(self.curve[name].values) for name in ("low", "high"))
        else:
            low, high = self._reduce(x, bin_width, 2, lambda _, curves, __: limits(curves, level))
        return low, high

    def predictive(
        self,
        x: ArrayLike | None = None,
        level: float = 0.95,
        bin_width: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> tuple[Array, Array]:
        """The limits within which a new observation falls. `weights` are the exposures of counts.

        Left out, they are those of the data at its own times, the widths of the bins for counts,
        and else the median of the data's.
        """
        checks.number("level", level, 0.01, 0.999)
        design, rng = self.design, np.random.default_rng(self.maps.attrs["seed"])
        usual = typical_weight(design.weight)
        if weights is None and bin_width is None and self._is_own(x, None):
            x, weights = None, design.weight
        elif weights is None and self.model.counts:
            weights = bin_width
        weight = per_point("weights", weights, np.size(design.x if x is None else x), usual)
        weight[weight == 0] = usual

        def reduce(draws: Draws, curves: Array, block: Array) -> Any:
            repeats = range(-(-PREDICTIONS // len(draws)))
            fresh = np.concatenate([draws.observe(rng, curves, weight[block]) for _ in repeats])
            return limits(fresh, level)

        low, high = self._reduce(x, bin_width, 2, reduce)
        return low, high

    def samples(
        self, x: ArrayLike | None = None, count: int = 6, bin_width: ArrayLike | None = None
    ) -> Array:
        """Curves drawn from the posterior, along a new first axis."""
        stored = self.draws.sizes["chain"] * self.draws.sizes["draw"]
        picked = evenly_spaced(stored, checks.whole("count", count, 1, stored))
        return self._reduce(x, bin_width, count, lambda _, curves, __: curves, picked)

    def count(self, height: float | None = None) -> xr.DataArray:
        """The probability of each number of pulses that are at least so tall, up or down."""
        stored = self.table["count_probability"]
        if height is None:
            return stored
        checks.number("height", height, 0)
        found = np.full(stored.shape, np.nan)
        for index, draws in self._each_series():
            found[index] = count_probabilities(draws.counted(height).sum(1), found.shape[-1] - 1)
        return stored.copy(data=found)

    def pulses(self, height: float | None = None) -> pd.DataFrame:
        """A row for each pulse that is at least so tall: medians, 90% limits, and probability."""
        names = [str(name) for name in self.table if name != "count_probability"]
        if height is None:
            arrays = {name: self.table[name].values for name in names}
            places = np.argwhere(np.isfinite(arrays["time"]))
            columns = {name: values[*places.T] for name, values in arrays.items()}
        else:
            checks.number("height", height, 0)
            tables = [
                (index, pulse_table(draws, height, self.table.sizes["pulse"]))
                for index, draws in self._each_series()
            ]
            rows = [(index, row) for index, table in tables for row in table]
            places = np.array([index for index, _ in rows], int).reshape(len(rows), len(self.dims))
            columns = {name: np.array([row[name] for _, row in rows]) for name in names}
        if "share" in columns:
            shares = columns.pop("share").reshape(-1, self.table.sizes["band"])
            columns |= {f"share_{band}": share for band, share in enumerate(shares.T)}
        labels = {dim: self.maps[dim].values[places[:, i]] for i, dim in enumerate(self.dims)}
        frame = pd.DataFrame(labels | columns)
        first = [*self.dims, "time", "height", "width", "probability"]
        return frame[first + sorted(set(frame) - set(first))]

    def plot(self, ax: Axes | None = None, samples: int = 0, predictive: bool = True) -> Axes:
        """The data, the mean and the 95% bands; or, in their place, so many sample curves."""
        return plots.plot_curve(self._alone(), ax, samples, predictive)

    def plot_count(self, ax: Axes | None = None, height: float | None = None) -> Axes:
        return plots.plot_count(self._alone(), ax, height)

    def plot_pulses(self, ax: Axes | None = None, height: float | None = None) -> Axes:
        return plots.plot_pulses(self._alone(), ax, height)

    def summary(self) -> dict[str, Any]:
        """The headline numbers, as plain values."""
        status, count = self.maps["status"].values, self.maps["count"].values
        fitted = np.isfinite(count)
        flagged = {str(flag.name).lower(): int(np.count_nonzero(status & flag)) for flag in Status}
        found: dict[str, Any] = {
            "series": status.size,
            "fitted": int(fitted.sum()),
            "clean": int((status == 0).sum()),
            "flagged": {name: number for name, number in flagged.items() if number},
            "engine": self.maps.attrs["engine"],
        }
        for name in ("count", "count_height", "count_rhat", "rhat", "ess"):
            values = self.maps[name].values[np.isfinite(self.maps[name].values)]
            found[f"median_{name}"] = float(np.median(values)) if values.size else None
        return found

    def __repr__(self) -> str:
        found, model = self.summary(), self.model
        size = " x ".join(map(str, self.shape)) + " series" if self.shape else "one series"
        counts = {"clean": found["clean"], **found["flagged"]}
        lines = [
            f"LARK fit of {size}: {model.kernel} kernel, {model.levy} measure, {model.noise} noise",
            "  status  " + ", ".join(f"{n:,} {name}" for name, n in counts.items() if n),
        ]
        if found["fitted"]:
            typical = " (medians)" if self.shape else ""
            lines += [
                "  pulses  {median_count:g} of height {median_count_height:.4g} or more",
                "  R-hat   {median_rhat:.3f}, with an ESS of {median_ess:.0f}" + typical,
            ]
        return "\n".join(lines).format_map(found)

    def _alone(self) -> Self:
        if self.shape:
            raise ValueError(
                f"plot one series at a time, such as fit[{', '.join('0' * len(self.shape))}]"
            )
        if np.isnan(self.maps["count"]):
            raise ValueError(
                f"this series was not fitted: it is {', '.join(self.summary()['flagged'])}"
            )
        return self

    def _is_own(self, x: ArrayLike | None, bin_width: ArrayLike | None) -> bool:
        return x is None or (bin_width is None and np.array_equal(x, self.design.x))

    def _channels_last(self, curves: Array) -> Array:
        return curves[..., 0, :] if curves.shape[-2] == 1 else curves.swapaxes(-1, -2)

    def _each_series(self) -> Any:
        """The index and the draws of each fitted series, read a row of the stack at a time."""
        fitted = np.isfinite(self.maps["count"].values)
        for row in np.ndindex(self.shape[:-1]):
            arrays = {str(name): array[row].values for name, array in self.draws.items()}
            for column in map(tuple, np.argwhere(fitted[row])):
                own = {name: np.concatenate(a[column]).astype(float) for name, a in arrays.items()}
                yield row + column, Draws(self.model, self.design, own)

    def _reduce(
        self, x: Any, bin_width: Any, size: int, reduce: Reduction, picked: Any = slice(None)
    ) -> Array:
        """Applies `reduce`, which gives `size` curves, to each series. They go along axis 0."""
        if self._is_own(x, bin_width):
            x, bins = self.design.x, self.design.bin_width
        else:
            bins = per_point("bin_width", bin_width, np.size(x), 0)
        points = numbers("x", x)
        if points.ndim > 1:
            raise ValueError(f"x must be one number or one row, not of shape {points.shape}")
        found = np.full((size, *self.shape, self.design.detector.channels, points.size), np.nan)
        with start_engine("cpu") as engine:
            for index, draws in self._each_series() if points.size else ():
                for block, curves in draws[picked].curves(engine, points.ravel(), bins):
                    found[:, *index][..., block] = reduce(draws, curves, block)
        curves = self._channels_last(found)
        return curves if points.ndim else curves.take(0, 1 + len(self.shape))
