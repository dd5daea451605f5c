"""Calls the loops over samples in kernels/host/, which run on the CPU whatever the engine."""

import ctypes
import math
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

C_TYPES: dict[str, Any] = {
    "bool": ctypes.c_bool,
    "int": ctypes.c_int32,
    "i64": ctypes.c_int64,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
}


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
    c_type: Any
    is_pointer: bool
    name: str

    def bind(self, value: Any, rows: int) -> Any:
        """The C argument. Inputs are converted, but an output's copy would lose the results."""
        if not (self.is_matrix or self.is_pointer):
            return self.c_type(value)
        if self.is_const:
            value = np.full(rows, value) if np.isscalar(value) else value
            value = np.ascontiguousarray(value, self.c_type)
        elif value.dtype != self.c_type or not value.flags.carray:
            raise TypeError(f"{self.name} must be a writable C array of {np.dtype(self.c_type)}")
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
            Parameter(bool(matrix), bool(const), C_TYPES[kind], bool(star), name)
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
