"""Other builds of the kernels: the GPU's on an emulated warp, and deliberately broken ones."""

import ctypes
import os
import re
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

from gpumix.engines.cpu import CpuEngine
from gpumix.engines.cuda import CudaEngine, kernel_source

SHARED_BYTES = 2**16  # as on the smallest card that CUDA 13 supports


@cache
def build(source, *options):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "kernels.so"
        command = [os.environ.get("CXX", "c++"), "-O1", "-w", "-shared", "-fPIC", *options]
        subprocess.run([*command, "-xc++", "-", "-o", library], input=source.encode(), check=True)
        return ctypes.CDLL(library)


def mutated(old, new, entry="entry.cpp"):
    source = kernel_source(entry)
    assert source.count(old) == 1
    return source.replace(old, new)


def broken_engine(old, new, entry="entry.cpp"):
    return CpuEngine(library=build(mutated(old, new, entry), "-std=c++17"))


class DeviceArray:
    """Like a CuPy array, it can be indexed but not mistaken for a NumPy array."""

    def __init__(self, data):
        self.data, self.shape = data, data.shape

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        return DeviceArray(self.data[index])

    def __setitem__(self, index, other):
        self.data[index] = other.data

    def copy(self):
        return DeviceArray(self.data.copy())

    def __array__(self, *args, **kwargs):
        raise TypeError("a device array was used on the host")


class EmulatedModule:
    _one_warp = threading.Lock()

    def __init__(self, code, options, reverse):
        for name in re.findall(r"^(?:CREW_)?KERNEL (\w+)", code, re.MULTILINE):
            code += (
                f'\nextern "C" int launch_{name}'
                "(int blocks, int warps, bool reverse, void** args, int* sizes)"
                f"{{ return warp::launch({name}, blocks, warps, reverse, args, sizes); }}"
            )
        options = [option for option in options if not option.startswith("--prec")]
        shim = Path(__file__).with_name("warp.h")
        self.library = build(code, "-U_FORTIFY_SOURCE", "-include", shim, *options)
        self.reverse = reverse

    def get_function(self, name):
        def launch(grid, block, args, shared_mem):
            assert block[0] == 32
            assert shared_mem <= launch.max_dynamic_shared_size_bytes <= SHARED_BYTES
            held = [self._by_value(arg) for arg in args]
            pointers = (ctypes.c_void_p * len(held))(*(value.ctypes.data for value in held))
            sizes = (ctypes.c_int * (len(held) + 1))(*(value.nbytes for value in held))
            with self._one_warp:
                error = self.library[f"launch_{name}"](
                    grid[0], block[1], self.reverse, pointers, sizes
                )
            assert not error, ["", "wrong arguments", "deadlock"][error]

        launch.max_dynamic_shared_size_bytes = 48 * 1024
        return launch

    @staticmethod
    def _by_value(arg):
        if isinstance(arg, DeviceArray):
            assert arg.data.flags.c_contiguous
            return np.array(arg.data.ctypes.data, np.uint64)
        assert np.isscalar(arg), "a host array was passed to a kernel"
        return np.array(arg)


def emulated_cupy(reverse=False, source=None, used=None):
    """While this is active, `import cupy` gives a stand-in that runs kernels on the CPU."""
    nothing = SimpleNamespace(use=lambda: None, record=lambda: None, synchronize=lambda: None)
    used = set() if used is None else used
    cupy = SimpleNamespace(
        RawModule=lambda code, options: EmulatedModule(source or code, options, reverse),
        asarray=lambda array: DeviceArray(array.copy()),
        asnumpy=lambda array: array.data.copy(),
        empty=lambda shape, dtype: DeviceArray(np.full(shape, 99, dtype)),
        cuda=SimpleNamespace(
            Device=lambda index: SimpleNamespace(
                use=lambda: used.add(index),
                mem_info=(2**33,) * 2,
                attributes={"MaxSharedMemoryPerBlockOptin": SHARED_BYTES},
            ),
            runtime=SimpleNamespace(getDeviceCount=lambda: 2),
            Stream=SimpleNamespace(ptds=nothing),
            Event=lambda block, disable_timing: nothing,
        ),
    )
    return mock.patch("gpumix.engines.cuda.import_module", return_value=cupy)


def emulated_engine(**options):
    with emulated_cupy(**options):
        return CudaEngine()
