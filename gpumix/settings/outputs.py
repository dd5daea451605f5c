"""Which maps to make, and where and how to run."""

import re
from dataclasses import dataclass
from typing import Any

from gpumix.settings.base import Settings, distinct, flag, number, one_of, setting, whole

ENGINES = ("auto", "cuda", "cpu", "reference")

decibels = distinct(number(0, 200))
probabilities = distinct(number(1e-15, 1 - 1e-15))


def _keep(name: str, value: Any) -> int | str:
    return value if value == "all" else whole(1, 2**31)(f'{name}, unless "all",', value)


@dataclass(frozen=True)
class Maps(Settings):
    """The maps to make. An empty list leaves one out."""

    fade_db: tuple[float, ...] = setting(
        (3.0, 6.0, 10.0), decibels, "depths below the mean, for the fade maps", "DB,..."
    )
    surge_db: tuple[float, ...] = setting(
        (3.0,), decibels, "heights above the mean, for the surge probability", "DB,..."
    )
    outage: tuple[float, ...] = setting(
        (0.01,), probabilities, "outage probabilities, for the fade margin", "P,..."
    )
    snr_db: tuple[float, ...] = setting(
        (), distinct(number(-60, 120)), "signal-to-noise ratios, for the bit error rate", "DB,..."
    )
    probability: tuple[float, ...] = setting(
        (), probabilities, "probabilities, for the intensity's quantiles", "P,..."
    )
    order: tuple[float, ...] = setting(
        (), distinct(number(0, 20)), "orders, for the normalised moments", "N,..."
    )
    keep: int | str | None = setting(
        None, _keep, "draws to store for each pixel, or all (default: all up to 1,000 series)", "N"
    )


def _bytes(name: str, value: Any) -> int:
    match = re.fullmatch(r"(\d+\.?\d*) *([MGT])(I?)B?", str(value).upper())
    if match:
        value = float(match[1]) * (1024 if match[3] else 1000) ** ("MGT".index(match[2]) + 2)
    if not isinstance(value, int | float) or not 2**26 <= value <= 2**50:
        raise ValueError(f"{name} must be a size of at least 64MiB, such as 2GB, not {value!r}")
    return int(value)


@dataclass(frozen=True)
class Execution(Settings):
    """Where and how to run."""

    out: Any = setting(None, None, "the Zarr store to write", "OUT.zarr")
    overwrite: bool = setting(False, flag, "replace an earlier result, finished or not")
    seed: int = setting(0, whole(0, 2**63 - 1), "of the random numbers", "N")
    engine: str = setting("auto", one_of(*ENGINES), ", ".join(ENGINES), "WORD")
    threads: int | None = setting(None, whole(1, 1024), "to run (default: all cores)", "N")
    scheduler: Any = setting(
        None, None, "the address of a dask.distributed scheduler, or a Client", "ADDRESS"
    )
    memory: int | None = setting(
        None,
        _bytes,
        "for the data in flight (default: 1GiB + 128MiB a core, more for GPUs)",
        "SIZE",
    )
    scratch: Any = setting(
        None, None, "a folder for the transposed recording (default: beside the output)", "PATH"
    )
    tile: int | None = setting(None, whole(1, 2**20), "pixels in one unit of work", "N")
    progress: bool | None = setting(None, flag, "show a progress bar (default: after 2 s)")
