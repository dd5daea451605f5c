"""A map together with the variables that qualify it."""

import xarray as xr

COMPANIONS = ("_low", "_high", "_extrapolated")


def family(maps: xr.Dataset, name: str) -> xr.Dataset:
    """A map with its interval, its mark of extrapolation and the status. Folds are totalled."""
    names = [str(own) for own in maps if set(maps["status"].dims) <= set(maps[own].dims)]
    if name not in names:
        plain = (own for own in names if not own.endswith(COMPANIONS))
        raise ValueError(f"there is no map {name!r}; there are {', '.join(plain)}")
    found = maps[[own for own in names if own in ("status", name, *(name + c for c in COMPANIONS))]]
    if "fold" in found.dims:
        total = found[name].sum("fold", skipna=False, keep_attrs=True)
        found[name] = total.assign_attrs(long_name=f"total {total.attrs['long_name']}")
    return found.drop_dims("fold", errors="ignore")
