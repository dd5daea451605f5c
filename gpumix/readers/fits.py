"""FITS images, cubes and table columns."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.readers.blocks import Blocks, Region, check_size, one_frame
from gpumix.readers.clock import rate_of_interval
from gpumix.readers.errors import require
from gpumix.readers.stored import Contents, Stored, distinct
from gpumix.rows import Array


def fits_contents(path: Path) -> Contents:
    require("astropy", "fits", path)
    from astropy.io import fits

    contents: Contents = {}
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.filterwarnings("error", "File may have been truncated|Error validating header")
        with fits.open(file, memmap=False) as units:
            names = distinct([unit.name.lower() for unit in units])
            for position, (name, unit) in enumerate(zip(names, units, strict=True)):
                if unit.is_image and unit.shape:
                    contents[name] = _image(path, position, unit)
                elif hasattr(unit, "columns"):
                    contents |= {f"{name}/{c.name}": _column(unit, c) for c in unit.columns}
    return contents


def _image(path: Path, position: int, unit: Any) -> Stored:
    header, shape = unit.header, unit.shape
    check_size(shape, abs(header["BITPIX"]) // 8, path)
    attrs = {"units": header.get("BUNIT")}
    time = len(shape)  # FITS counts axes from the fastest
    if str(header.get(f"CTYPE{time}")).upper() in ("TIME", "UTC", "TAI", "TT"):
        interval = header.get(f"CDELT{time}")
        attrs["frame_rate"] = rate_of_interval(interval, header.get(f"CUNIT{time}", "s"))
    dtype = unit.section[:1].dtype  # scaling changes it
    blocks = Blocks(partial(_read, path, position), shape, dtype, one_frame(shape))
    return Stored(blocks, ("y", "x") if len(shape) == 2 else (), attrs)


def _column(table: Any, column: Any) -> Stored:
    attrs = {"units": column.unit} | ({} if column.null is None else {"_FillValue": column.null})
    return Stored(np.asarray(table.data[column.name]), attrs=attrs)


def _read(path: Path, position: int, region: Region) -> Array:
    from astropy.io import fits

    with fits.open(path, memmap=False) as units:
        return units[position].section[region[0]]
