"""Checks and times gpumix on this machine's GPU, in under eight minutes, and prints a table.

    scripts/run --extra cuda13 --group test python scripts/gpu_check.py [--logs FOLDER]

It runs the GPU tests, compute-sanitizer (from the CUDA toolkit), every team width, and the
benchmark; with a CUDA build of JAX installed, that includes the ratio to JAX on the same card.
Each step has a time limit and writes a log, so one that fails does not hide the others.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BENCHMARKS = ROOT / "scripts" / "benchmarks"
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:benchmark"]


def steps() -> list[tuple[str, int, list, int]]:
    """Name, seconds allowed, command, and how many closing lines of its output to show."""
    sanitizer = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    brief = [*PYTEST, "-m", "gpu and sanitize"]
    sampling = [sys.executable, BENCHMARKS / "sampling.py", "--engine", "cuda", "--quick"]
    return [
        ("tests", 130, [*PYTEST, "-m", "gpu", "-n", "4"], 1),
        *(
            (tool, 35, [sanitizer, "--tool", tool, "--error-exitcode", "1", *brief], 1)
            for tool in ("memcheck", "racecheck", "synccheck")
        ),
        ("launch shapes", 45, [sys.executable, BENCHMARKS / "launch_shapes.py"], 5),
        ("a stack", 70, [sys.executable, BENCHMARKS / "stack.py", "--engine", "cuda"], 1),
        ("sampling", 120, sampling + ([] if find_spec("jax") else ["--no-rivals"]), 11),
    ]


def run_step(name: str, seconds: int, command: list, shown: int, logs: Path) -> bool:
    log, start = logs / f"{name.replace(' ', '-')}.log", time.monotonic()
    environment = os.environ | {"GPUMIX_REQUIRE_GPU": "1"}  # a skip would look like a pass
    with log.open("w") as file:
        try:
            done = subprocess.run(
                command, stdout=file, stderr=file, cwd=ROOT, env=environment, timeout=seconds
            )
            outcome = "FAILED" if done.returncode else "ok"
        except subprocess.TimeoutExpired:
            outcome = "TIMED OUT"
        except FileNotFoundError:
            outcome = "NOT INSTALLED"
    print(f"{name:15}{outcome:15}{time.monotonic() - start:4.0f} s")
    for line in log.read_text().splitlines()[-shown:]:
        print(f"    {line}", flush=True)
    return outcome == "ok"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=Path, default=Path("gpu-logs"))
    logs = parser.parse_args().logs
    if not shutil.which("nvidia-smi"):
        sys.exit("no NVIDIA driver was found: nvidia-smi is not on the PATH")
    logs.mkdir(parents=True, exist_ok=True)
    query = "--query-gpu=name,driver_version,memory.total"
    subprocess.run(["nvidia-smi", query, "--format=csv,noheader"], check=True)
    passed = [run_step(*step, logs) for step in steps()]
    print(f"Logs are in {logs}")
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
