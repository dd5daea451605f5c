"""The kernels compile for real GPUs. NVRTC needs neither a device nor a driver."""

import os
import re

import pytest

from gpumix.engines.base import Sizes
from gpumix.engines.cuda import Crew, compile_options, kernel_source
from gpumix.lark.curve.chains import KERNELS
from gpumix.sampling import diagnostics
from gpumix.settings import MAX_COMPONENTS

SHARED_BYTES = {"sm_75": 64 * 1024, "sm_80": 163 * 1024, "sm_90": 227 * 1024}
CUPY_ADDS = ("-ftz=true", "--device-as-default-execution-space")


def compile_kernels(architecture, sizes, teams=16):
    """The compiler's report."""
    if os.environ.get("GPUMIX_REQUIRE_NVRTC"):
        from cuda.bindings import nvrtc
    else:
        nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC is not installed")
    crew = Crew(teams).fitted_to(sizes, SHARED_BYTES[architecture])
    options = (*compile_options(crew, sizes), *CUPY_ADDS, f"-arch={architecture}", "-Xptxas=-v")
    _, program = nvrtc.nvrtcCreateProgram(
        kernel_source(sizes.entry).encode(), b"gpumix.cu", 0, [], []
    )
    (error,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    assert error == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    return log.decode()


@pytest.mark.parametrize("architecture", SHARED_BYTES)
def test_the_chains_compile_without_warnings_and_keep_their_rows_in_registers(architecture):
    # A full crew caps the registers, and the few spills that follow would hide a row in memory.
    log = compile_kernels(architecture, Sizes(), teams=8)
    assert re.search(r"properties for advance_chains\n.* 0 bytes stack frame", log), log
    assert "warning" not in log, log
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}, log


@pytest.mark.parametrize("nodes", [128, 512])
def test_largest_builds_compile(nodes):
    assert "advance_chains" in compile_kernels("sm_90", Sizes(nodes, MAX_COMPONENTS))


def test_diagnostics_compile_without_warnings_or_spills():
    log = compile_kernels("sm_90", diagnostics.KERNELS)
    assert "warning" not in log, log
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}, log


def test_lark_compiles_without_warnings():
    log = compile_kernels("sm_90", KERNELS)
    assert "advance_curves" in log
    assert "warning" not in log, log
