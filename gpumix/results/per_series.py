"""What all results with an entry for each series share."""

from dataclasses import dataclass, fields
from typing import Any, Self

import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class PerSeries:
    """Every field is a Dataset that leads with the series' own dimensions."""

    maps: xr.Dataset

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(map(str, self.maps["status"].dims))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.maps["status"].shape

    def __getitem__(self, index: Any) -> Self:
        """Some series, by position, as a result of their own."""
        index = index if isinstance(index, tuple) else (index,)
        if len(index) > len(self.dims):
            raise IndexError(f"{len(index)} indices for a fit with dimensions {self.dims}")
        picks = dict(zip(self.dims, index, strict=False))
        return type(self)(*(getattr(self, field.name).isel(picks) for field in fields(self)))
