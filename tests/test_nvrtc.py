"""The kernels compile for real GPUs. NVRTC needs neither a device nor a driver."""

import os
import re

import pytest

from gpumix.engines.base import Sizes
from gpumix.engines.cuda import Shape, compile_options, kernel_source
from gpumix.lark.curve.chains import KERNELS
from gpumix.sampling import diagnostics
from gpumix.settings import MAX_COMPONENTS

CUPY_ADDS = ("-ftz=true", "--device-as-default-execution-space")


def compile_kernels(architecture, shape, sizes):
    """The compiler's report."""
    if os.environ.get("GPUMIX_REQUIRE_NVRTC"):
        from cuda.bindings import nvrtc
    else:
        nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC is not installed")
    options = (*compile_options(shape, sizes), *CUPY_ADDS, f"-arch={architecture}", "-Xptxas=-v")
    _, program = nvrtc.nvrtcCreateProgram(
        kernel_source(sizes.entry).encode(), b"gpumix.cu", 0, [], []
    )
    (error,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    assert error == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    return log.decode()


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_default_build_compiles_without_warnings_or_spills(architecture):
    log = compile_kernels(architecture, Shape(), Sizes())
    assert "warning" not in log, log
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}, log


@pytest.mark.parametrize(("width", "nodes"), [(32, 128), (32, 512)])
def test_largest_builds_compile(width, nodes):
    assert "advance_chains" in compile_kernels("sm_90", Shape(width), Sizes(nodes, MAX_COMPONENTS))


def test_diagnostics_compile_without_warnings_or_spills():
    log = compile_kernels("sm_90", Shape(), diagnostics.KERNELS)
    assert "warning" not in log, log
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}, log


def test_lark_compiles_without_warnings():
    log = compile_kernels("sm_90", Shape(), KERNELS)
    assert "advance_curves" in log
    assert "warning" not in log, log
