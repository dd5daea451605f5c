"""Which reader opens which file."""

from collections.abc import Callable
from pathlib import Path

from gpumix.readers.errors import InputError, blaming
from gpumix.readers.hdf5 import hdf5_contents
from gpumix.readers.images import FRAME_READERS, folder_contents
from gpumix.readers.lvm import lvm_contents
from gpumix.readers.matlab import mat_contents
from gpumix.readers.netcdf import netcdf_contents
from gpumix.readers.numpy_files import npz_contents
from gpumix.readers.raw import RawLayout, raw_contents
from gpumix.readers.stored import Contents
from gpumix.readers.tdms import tdms_contents
from gpumix.readers.text import text_contents
from gpumix.readers.video import video_contents
from gpumix.readers.zarr_stores import is_zarr, url_contents, zarr_contents, zip_contents

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc")
READERS: dict[str, Callable[[Path], Contents]] = {
    **FRAME_READERS,
    **dict.fromkeys([".h5", ".hdf5", ".hdf", ".he5", ".nxs", ".bgdata"], hdf5_contents),
    **dict.fromkeys([".nc", ".nc4", ".cdf"], netcdf_contents),
    **dict.fromkeys([".mp4", ".m4v", ".avi", ".mov", ".mkv", ".webm", ".wmv"], video_contents),
    **dict.fromkeys(TEXT_SUFFIXES, text_contents),
    ".lvm": lvm_contents,
    ".mat": mat_contents,
    ".npz": npz_contents,
    ".tdms": tdms_contents,
    ".zip": zip_contents,
}


def file_contents(source: str, raw: RawLayout | None) -> Contents:
    if "://" in source:
        with blaming(source):
            return url_contents(source)
    path = Path(source).expanduser().absolute()  # workers may run in another folder
    if not path.exists():
        raise FileNotFoundError(f"{source} does not exist")
    with blaming(source):
        return _reader(path)(path) if raw is None else raw_contents(path, raw)


def _reader(path: Path) -> Callable[[Path], Contents]:
    if path.is_dir():
        return zarr_contents if is_zarr(path) else folder_contents
    if path.suffix.lower() not in READERS:
        raise InputError(
            f"{path} is not a Zarr store, a folder of images or one of "
            f"{' '.join(sorted(READERS))}; for raw binary, give its dtype and shape "
            "with --raw-dtype and --raw-shape (raw_dtype=, raw_shape=)"
        )
    return READERS[path.suffix.lower()]
