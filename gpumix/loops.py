"""Calls the loops over samples in kernels/host/, which run on the CPU whatever the engine."""

import ctypes
import math
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

DTYPES = {"bool": "?", "int": "i4", "i64": "i8", "float": "f4", "double": "f8"}


def kernel_file(name: str) -> Path:
    return Path(str(files("gpumix") / "kernels" / name))


@cache
def best_library() -> ctypes.CDLL:
    level = ctypes.CDLL(str(kernel_file("level1.so"))).processor_level()
    return ctypes.CDLL(str(kernel_file(f"level{level}.so")))


class Matrix(ctypes.Structure):
    """Mirrors Matrix in kernels/host/matrix.h."""

    _fields_ = (("data", ctypes.c_void_p), ("columns", ctypes.c_int64))


class Parameter(NamedTuple):
    """A number, a pointer to one number for each row, or a Matrix."""

    is_matrix: bool
    is_const: bool
    dtype: np.dtype[Any]
    is_pointer: bool
    name: str

    def bind(self, value: Any, rows: int) -> Any:
        """The C argument. Inputs are converted, but an output's copy would lose the results."""
        if not (self.is_matrix or self.is_pointer):
            return np.ctypeslib.as_ctypes_type(self.dtype)(value)
        if self.is_const:
            value = np.full(rows, value) if np.isscalar(value) else value
            value = np.ascontiguousarray(value, self.dtype)
        elif value.dtype != self.dtype or not value.flags.carray:
            raise TypeError(f"{self.name} must be a writable C array of {self.dtype}")
        if len(value) != rows or (self.is_pointer and value.ndim != 1):
            raise ValueError(f"{self.name} has shape {value.shape}, for {rows} rows")
        address = value.ctypes.data
        columns = math.prod(value.shape[1:])
        argument: Any = Matrix(address, columns) if self.is_matrix else ctypes.c_void_p(address)
        argument.array = value  # which must outlive the call
        return argument


@cache
def _signatures() -> dict[str, list[Parameter]]:
    """Read from the source, so that no type is stated twice."""
    source = "".join(path.read_text("utf-8") for path in kernel_file("host").glob("*.cpp"))
    return {
        loop: [
            Parameter(bool(matrix), bool(const), np.dtype(DTYPES[kind]), bool(star), name)
            for matrix, const, kind, star, name in re.findall(
                r"(Matrix<)?(const )?(\w+)>?(\*)? (\w+)", parameters
            )
        ]
        for loop, parameters in re.findall(r"KERNEL (\w+)\(i64 rows,([^)]*)\)", source)
    }


def run_loop(name: str, *values: Any) -> None:
    """On every row of the first value, in this thread and with the GIL released."""
    rows = len(values[0])
    pairs = zip(_signatures()[name], values, strict=True)
    arguments = [parameter.bind(value, rows) for parameter, value in pairs]
    getattr(best_library(), name)(ctypes.c_int64(rows), *arguments)
