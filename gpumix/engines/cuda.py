"""The kernels compiled at run time by CuPy, on every visible GPU."""

import itertools
import os
import re
import threading
from contextlib import nullcontext
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from gpumix.engines.base import Engine, Per, Sizes
from gpumix.loops import kernel_file
from gpumix.rows import Array

# One batch fills an H100, but most in flight are on the host or waiting on their slowest series.
BATCHES_PER_GPU, BATCH_BYTES, BATCH_COPIES = 28, 3 * 2**29, 2
QUEUED_BATCHES = 2  # more would only make every small launch wait behind them
WARP = 32
COMPONENT_BYTES = 248  # of shared memory; the kernel checks that this is enough


class Crew(NamedTuple):
    """How chains share a multiprocessor. scripts/benchmarks/launch_shapes.py tries others."""

    teams: int = 16
    resident: int = 1  # crews at once, which with their size caps a lane's registers
    cached_rows: int = 10  # densities that a team keeps in shared memory

    def team_bytes(self, sizes: Sizes) -> int:
        room = -(-sizes.components // WARP) * WARP
        return COMPONENT_BYTES * room + 4 * sizes.nodes * self.cached_rows

    def fitted_to(self, sizes: Sizes, shared_bytes: int) -> "Crew":
        """A finer table needs twice the registers, and most cards have less memory than an H100."""
        teams = self.teams if sizes.nodes == Sizes().nodes else self.teams // 2
        if self.team_bytes(sizes) > shared_bytes:
            return self._replace(teams=1, cached_rows=1)
        return self._replace(teams=min(teams, shared_bytes // self.team_bytes(sizes)))


class NoGpuError(ValueError):
    def __init__(self, reason: str, *, cupy_missing: bool = False) -> None:
        super().__init__(f"the cuda engine cannot run: {reason}")
        self.cupy_missing = cupy_missing


@cache
def kernel_source(entry: str = Sizes().entry) -> str:
    """The kernels as one text, since CuPy's cache would miss an edit to an included header."""
    seen: set[str] = set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        lines = [f'#line 1 "{name}"']
        for number, line in enumerate(kernel_file(name).read_text("utf-8").splitlines(), 2):
            if include := re.fullmatch(r'#include "(.+)"', line):
                line = f'{expand(include[1])}\n#line {number} "{name}"'
            lines.append("" if line == "#pragma once" else line)
        return "\n".join(lines)

    return expand(entry)


def compile_options(crew: Crew, sizes: Sizes) -> tuple[str, ...]:
    return (
        "--std=c++17",
        "--prec-div=false",
        "--prec-sqrt=false",
        f"-DCREW_TEAMS={crew.teams}",
        f"-DRESIDENT_CREWS={crew.resident}",
        f"-DSHARED_ROWS={crew.cached_rows}",
        f"-DTEAM_BYTES={crew.team_bytes(sizes)}",
        f"-DTABLE_NODES={sizes.nodes}",
        f"-DCOMPONENT_LIMIT={sizes.components}",
    )


class CudaEngine(Engine):
    name = "cuda"
    batch_series = 2048
    host_share = 1 / 8
    batch_host_bytes = 2**30

    def __init__(self, threads: int | None = None, crew: Crew | None = None) -> None:
        super().__init__(threads)
        # With the driver's default of 8 queues, small launches would hold up the large ones.
        os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")
        try:
            cupy = import_module("cupy")
        except ImportError as error:
            raise NoGpuError(
                f"CuPy did not load ({error}); install gpumix with its cuda12 or cuda13 extra",
                cupy_missing=error.name == "cupy",
            ) from error
        self._cupy, self._crew = cupy, crew or Crew()
        self._modules: dict[Sizes, Any] = {}
        self._kernels: dict[tuple[str, Sizes], Any] = {}
        self._compiling = threading.Lock()
        try:
            devices = [cupy.cuda.Device(i) for i in range(cupy.cuda.runtime.getDeviceCount())]
            free_bytes = min(device.mem_info[0] for device in devices)
            self._shared_bytes = min(
                device.attributes["MaxSharedMemoryPerBlockOptin"] for device in devices
            )
            self._kernel("advance_chains", Sizes())
        except Exception as error:  # a missing driver, toolkit or device each has its own type
            raise NoGpuError(str(error)) from error
        queues = [threading.Semaphore(QUEUED_BATCHES) for _ in devices]
        self._devices = itertools.cycle(zip(devices, queues, strict=True))
        self._thread = threading.local()
        per_device = min(max(free_bytes // (BATCH_COPIES * BATCH_BYTES), 4), BATCHES_PER_GPU)
        self.batches_at_once = per_device * len(devices)
        self.batch_bytes = min(free_bytes // (BATCH_COPIES * per_device), BATCH_BYTES)

    def _kernel(self, name: str, sizes: Sizes) -> Any:
        if (name, sizes) not in self._kernels:  # else a compilation would hold up every launch
            with self._compiling:
                if sizes not in self._modules:
                    options = compile_options(self._crew_for(sizes), sizes)
                    code = kernel_source(sizes.entry)
                    self._modules[sizes] = self._cupy.RawModule(code=code, options=options)
                self._kernels[name, sizes] = self._modules[sizes].get_function(name)
        return self._kernels[name, sizes]

    def _crew_for(self, sizes: Sizes) -> Crew:
        return self._crew.fitted_to(sizes, self._shared_bytes)

    def _enter_thread(self) -> None:
        """Threads take the GPUs in turn and keep them. A stream each lets their tiles overlap."""
        if not hasattr(self._thread, "device"):
            self._thread.device, self._thread.queue = next(self._devices)
        self._thread.device.use()
        self._cupy.cuda.Stream.ptds.use()

    def to_device(self, array: Array) -> Any:
        self._enter_thread()
        return self._cupy.asarray(np.ascontiguousarray(array))

    def to_host(self, array: Any) -> Array:
        self._wait()
        return self._cupy.asnumpy(array)

    def empty(self, shape: tuple[int, ...], dtype: type) -> Any:
        self._enter_thread()
        return self._cupy.empty(shape, dtype)

    def launch(self, kernel: str, items: int, *args: Any, sizes: Sizes, per: Per) -> None:
        function, warps, shared, turn = self._kernel(kernel, sizes), 1, 0, nullcontext()
        if per is Per.TEAM_IN_CREW:
            crew = self._crew_for(sizes)
            warps = min(crew.teams, items)
            shared, most = (count * crew.team_bytes(sizes) for count in (warps, crew.teams))
            if function.max_dynamic_shared_size_bytes != most:  # each device has its own setting
                function.max_dynamic_shared_size_bytes = most
            if items >= self.batch_series // 2:
                turn = self._thread.queue
        blocks = -(-items // (WARP if per is Per.THREAD else warps))
        # CuPy would pass a Python int as 64 bits.
        arguments = tuple(np.int32(a) if isinstance(a, int) else a for a in (0, items, *args))
        with turn:
            function((blocks,), (WARP, warps), arguments, shared_mem=shared)
            self._wait()

    def _wait(self) -> None:
        """A stream would wait by spinning, and take a core from the threads that feed the GPU."""
        finished = self._cupy.cuda.Event(block=True, disable_timing=True)
        finished.record()
        finished.synchronize()
