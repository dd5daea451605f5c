"""A fit, as users hold it."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from gpumix.engines import Engine, start_engine
from gpumix.figures import Figure, evaluate
from gpumix.fitting import PARTS
from gpumix.rows import Array
from gpumix.status import Status

BLOCK_VALUES = 2**22  # per-draw values held at once


@dataclass(frozen=True, eq=False)
class Fit:
    """The posterior of one series, or of every pixel of a recording.

    maps: one value a pixel, with its 90% interval as `_low` and `_high`.
    draws: `weight`, `shape`, `mean` and `count` over (..., chain, draw, component).
    best: the same for the draw with the highest likelihood, over (..., component).
    """

    maps: xr.Dataset
    draws: xr.Dataset
    best: xr.Dataset

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(map(str, self.maps["status"].dims))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.maps["status"].shape

    def __getitem__(self, index: Any) -> Self:
        """Some pixels, by position, as a fit of their own."""
        index = index if isinstance(index, tuple) else (index,)
        if len(index) > len(self.dims):
            raise IndexError(f"{len(index)} indices for a fit with dimensions {self.dims}")
        picks = dict(zip(self.dims, index, strict=False))
        return type(self)(self.maps.isel(picks), self.draws.isel(picks), self.best.isel(picks))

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

    def _predict(self, figure: Figure, x: ArrayLike, at_zero: float, at_infinity: float) -> Array:
        points = np.asarray(x, float)
        with start_engine("cpu") as engine:
            values = self._average(engine, figure, points.ravel())
        values = values.reshape(self.shape + points.shape)
        values = np.select([points <= 0, points == np.inf], [at_zero, at_infinity], values)
        fitted = np.isfinite(self.maps["mean"].values).reshape(self.shape + (1,) * points.ndim)
        return np.where(fitted & ~np.isnan(points), values, np.nan)[()]

    def _average(self, engine: Engine, figure: Figure, points: Array) -> Array:
        """A figure's mean over the draws, as (pixel, point), a block at a time."""
        draws = self.draws.sizes["chain"] * self.draws.sizes["draw"]
        per_pixel = draws * max(len(points), 4 * self.draws.sizes["component"])
        if self.dims and math.prod(self.shape) * per_pixel > BLOCK_VALUES:
            rows = BLOCK_VALUES // (math.prod(self.shape[1:]) * per_pixel)
            blocks = [slice(i, i + rows) if rows else i for i in range(0, self.shape[0], rows or 1)]
            return np.concatenate([self[i]._average(engine, figure, points) for i in blocks])
        if len(points) > 1 and draws * len(points) > BLOCK_VALUES:
            halves = np.array_split(points, 2)
            return np.hstack([self._average(engine, figure, half) for half in halves])

        scale = self.maps["mean"].values.reshape(-1, 1).astype(float)
        fitted, usable = np.isfinite(scale[:, 0]), (points > 0) & (points < np.inf)
        result = np.full((len(scale), len(points)), np.nan)
        if not (fitted.any() and usable.any()):
            return result
        parts = [self.draws[name].values for name in PARTS]
        parts = [part.reshape(len(scale), *part.shape[-3:])[fitted] for part in parts]
        scale = scale[fitted]
        parts[2] = parts[2] / scale[..., None, None]
        packed = engine.to_device(np.stack(parts, -1, dtype=np.float32))
        values = evaluate(engine, packed, {"": (figure, points[usable] / scale)})[""]
        if figure == Figure.LOG_DENSITY:
            result[np.ix_(fitted, usable)] = logsumexp(values, (2, 3)) - np.log(draws * scale)
        else:
            result[np.ix_(fitted, usable)] = values.mean((2, 3))
        return result

    def summary(self) -> dict[str, Any]:
        """The headline numbers, as plain values."""
        status, si = self.maps["status"].values, self.maps["si"].values
        fitted = np.isfinite(si)
        return {
            "pixels": status.size,
            "fitted": int(fitted.sum()),
            "clean": int((status == 0).sum()),
            "flagged": {
                name.lower(): int(np.count_nonzero(status & flag))
                for name, flag in Status.__members__.items()
            },
            "median_si": float(np.median(si[fitted])) if fitted.any() else None,
            "engine": self.maps.attrs["engine"],
        }

    def __repr__(self) -> str:
        summary = self.summary()
        size = " x ".join(map(str, self.shape)) + " pixels" if self.shape else "one series"
        counts = {"clean": summary["clean"], **summary["flagged"]}
        lines = [
            f"DP-GaMM fit of {size} ({summary['engine']} engine)",
            "  status     " + ", ".join(f"{n:,} {name}" for name, n in counts.items() if n),
        ]
        if summary["fitted"]:
            lines.append(f"  median SI  {summary['median_si']:.4g}")
        return "\n".join(lines)
