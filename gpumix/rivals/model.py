"""What every rival model offers, for a batch with one row for each series."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from gpumix.calibration.calibrate import Series
from gpumix.rivals.arrays import namespace, quiet
from gpumix.rows import Array, Rows, at
from gpumix.sampling.tabulate import CENSORED_NODES, Table


@dataclass(frozen=True)
class Model(Rows, ABC):
    """A density on x > 0. Its fields are its parameters; points are (row, point) arrays."""

    methods: ClassVar[tuple[str, ...]] = ("likelihood",)  # the first is the default
    unit: ClassVar[str] = "mean"  # the one parameter that has the data's units
    listed_parameters: ClassVar[tuple[str, ...]] = ()  # those with several values a row
    scored: ClassVar[bool] = True  # false where the density can be negative

    @classmethod
    @quiet
    def fit(cls, series: Series, table: Table, method: str | None = None, **options: Any) -> Self:
        """Fit every row, in units of `series.scale`."""
        return cls._fit(series, table, cls.choose_method(method), **options)

    @classmethod
    def choose_method(cls, method: str | None) -> str:
        if method is not None and method not in cls.methods:
            raise ValueError(f"method must be {' or '.join(cls.methods)} here, not {method!r}")
        return method or cls.methods[0]

    @classmethod
    @abstractmethod
    def _fit(cls, series: Series, table: Table, method: str) -> Self: ...

    @abstractmethod
    def log_density(self, t: Array) -> Array:
        """The log density of t = log x, at finite t."""

    @abstractmethod
    def log_tail(self, t: Array, upper: bool) -> Array:
        """The log probability above or below t = log x, at finite t."""

    @abstractmethod
    def moments(self) -> tuple[Array, Array]:
        """The mean and the scintillation index."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, size: int) -> Array:
        """Independent samples, (row, size)."""

    @property
    def parameters(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def rescaled(self, scale: Array) -> Self:
        """The model of scale times x."""
        return replace(self, **{self.unit: (getattr(self, self.unit).T * scale).T})

    @quiet
    def logpdf(self, x: Array) -> Array:
        t = self._logs(x)
        return self._with_limits(x, self.log_density(t) - t, -np.inf, -np.inf)

    @quiet
    def logcdf(self, x: Array) -> Array:
        return self._with_limits(x, self.log_tail(self._logs(x), upper=False), -np.inf, 0)

    @quiet
    def logsf(self, x: Array) -> Array:
        return self._with_limits(x, self.log_tail(self._logs(x), upper=True), 0, -np.inf)

    @quiet
    def pdf(self, x: Array) -> Array:
        return namespace(x).exp(self.logpdf(x))

    def cdf(self, x: Array) -> Array:
        return namespace(x).exp(self.logcdf(x))

    def sf(self, x: Array) -> Array:
        return namespace(x).exp(self.logsf(x))

    def _logs(self, x: Array) -> Array:
        xp = namespace(x)
        t = xp.log(xp.where((x <= 0) | (x == np.inf), 1.0, x.astype(float)))
        return xp.broadcast_to(t, (len(self), t.shape[-1]))

    def _with_limits(self, x: Array, values: Array, at_zero: float, at_infinity: float) -> Array:
        xp = namespace(x)
        limit = xp.where(x <= 0, at_zero, at_infinity)
        return xp.where(((x <= 0) | (x == np.inf)) & ~xp.isnan(values), limit, values)


def nodes(series: Series, table: Table) -> tuple[Array, Array]:
    """The table's values and shares, with censored samples standing where `series` puts them."""
    xp = namespace(table.values)
    stand_ins = xp.stack([series.low / 2, series.high], 1)
    values = xp.concatenate([stand_ins, table.values[:, CENSORED_NODES:]], 1)
    return xp.where(table.counts > 0, values, 1.0), table.counts / series.samples[:, None]


def quantiles(series: Series, levels: Array) -> tuple[Array, Array]:
    """The uncensored samples' quantiles and their levels among all samples, on either device."""
    ranks = series.below[:, None] + (series.stop - series.below)[:, None] * levels
    return at(series.values, ranks.astype(int)), ranks / series.samples[:, None]


def mean_and_variance(values: Array, shares: Array) -> tuple[Array, Array]:
    mean = (shares * values).sum(1)
    return mean, (shares * (values - mean[:, None]) ** 2).sum(1)
