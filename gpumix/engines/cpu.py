"""The kernels as built with the package, on all cores."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np

from gpumix.engines.base import Engine, Per, Sizes
from gpumix.loops import best_library
from gpumix.rows import Array


def c_argument(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.ctypes.data_as(ctypes.c_void_p)
    return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int(value)


class CpuEngine(Engine):
    name = "cpu"
    batch_series = 64
    batch_bytes = 2**26

    def __init__(self, threads: int | None = None, library: ctypes.CDLL | None = None) -> None:
        super().__init__(threads)
        self._library = library or best_library()
        # Shared by all tiles, so that every core works whether there is one tile or many.
        self._pool = ThreadPoolExecutor(self.threads, "gpumix")

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        self._pool.shutdown(cancel_futures=True)

    def to_device(self, array: Array) -> Array:
        return np.array(array, order="C")

    def to_host(self, array: Array) -> Array:
        return array

    def empty(self, shape: tuple[int, ...], dtype: type) -> Array:
        return np.empty(shape, dtype)

    def launch(self, kernel: str, items: int, *args: Any, sizes: Sizes, per: Per) -> None:
        function = getattr(self._library, kernel)  # ctypes releases the GIL
        arguments = [c_argument(value) for value in args]
        pieces = min(items, 2 * self.threads)
        spans = pairwise(items * piece // pieces for piece in range(pieces + 1))
        for future in [self._pool.submit(function, *span, *arguments) for span in spans]:
            future.result()
