"""One number for each cell of a sweep, for its table, its plots and its report alike."""

import warnings

import xarray as xr

from gpumix.results.families import family
from gpumix.status import Status


def each_cell(sweep: xr.Dataset, name: str) -> xr.Dataset:
    """A figure and `flagged` over the swept axes, with the series reduced to their median."""
    cells, swept = family(sweep, name).compute(), swept_axes(sweep)
    status = cells["status"]
    series = [dim for dim in status.dims if dim not in swept]
    if not series:
        return cells.assign(flagged=status != 0)
    fitted = cells[name].notnull().any([dim for dim in cells[name].dims if dim not in status.dims])
    clean, present = fitted & (status == 0), status != Status.MASKED
    # Cells are alike only over the same series, but windows or inputs may not line up.
    counted, which = clean.all(swept), "series clean in all cells"
    if not counted.any() or (present.any(swept) != present.all(swept)).any():
        counted, which = fitted, "fitted series"
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # for an empty cell
        median = cells[name].where(counted).median(series, keep_attrs=True)
    found = {name: median, "flagged": ~clean.any(series)}
    return xr.Dataset(found, attrs={"over": f"median over the {which}"})


def swept_axes(sweep: xr.Dataset) -> list[str]:
    return [axis for axis in sweep.attrs["axes"] if axis in sweep["status"].dims]
