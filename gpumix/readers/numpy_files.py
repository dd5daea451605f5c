""".npy and .npz files."""

import zipfile
from pathlib import Path

import numpy as np

from gpumix.readers.arrays import read_array
from gpumix.readers.choose import choose
from gpumix.recording import Recording


def read_npy(path: Path, variable: str | None) -> Recording:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"{path} is not a readable .npy file: {error}") from error
    return read_array(array, variable, str(path))


def read_npz(path: Path, variable: str | None) -> Recording:
    try:
        with np.lib.npyio.NpzFile(path) as archive:
            # `gpumix simulate` and most cameras' scripts call the recording "frames".
            if variable is None and "frames" in archive:
                variable = "frames"
            array = archive[choose(dict.fromkeys(archive, ""), variable, path)]
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is not a readable .npz file: {error}") from error
    return read_array(array, source=str(path))
