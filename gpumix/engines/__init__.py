"""Engines load, size and launch the kernels. They know no statistics."""

import logging

from gpumix.engines.base import Engine, Run, Schedule

__all__ = ["Engine", "Run", "Schedule", "start_engine"]


def start_engine(name: str, threads: int | None = None) -> Engine:
    """The named engine, for use in a `with` block. "auto" takes a GPU if one works."""
    from gpumix.engines.cpu import CpuEngine
    from gpumix.engines.cuda import CudaEngine, NoGpuError
    from gpumix.engines.reference import ReferenceEngine

    if name != "auto":
        return {"cuda": CudaEngine, "cpu": CpuEngine, "reference": ReferenceEngine}[name](threads)
    try:
        return CudaEngine(threads)
    except NoGpuError as error:
        # Whoever installed CuPy expects a GPU, and should hear why there is none.
        level = logging.INFO if error.cupy_missing else logging.WARNING
        logging.getLogger("gpumix").log(level, "Using the CPU: %s", error)
        return CpuEngine(threads)
