"""Checks and times gpumix on this machine's GPU, in about six minutes, and prints a table.

    scripts/run --extra cuda13 --group test python scripts/gpu_check.py [--logs FOLDER] [STEP ...]

The checks are the GPU tests and compute-sanitizer (from the CUDA toolkit), and run side by side.
The timings follow one at a time; with a CUDA build of JAX they include the ratio to it. Each step
has a time limit and writes a log, so one that fails does not hide the others.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Step(NamedTuple):
    name: str
    seconds: int
    command: list[str | Path]
    shown: int  # closing lines of its output


def checks() -> list[Step]:
    # Only the files that use an engine, since the others need the readers' libraries.
    uses_engine = re.compile(r"def test_\w+\([^)]*\bengine\b")
    files = [path for path in ROOT.glob("tests/test_*.py") if uses_engine.search(path.read_text())]
    pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:benchmark"]
    sanitizer = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    brief = ["--error-exitcode", "1", *pytest, *sorted(files), "-m", "gpu and sanitize"]
    return [
        Step("tests", 180, [*pytest, *sorted(files), "-m", "gpu", "-n", "8"], 1),
        *(
            Step(tool, 180, [sanitizer, "--tool", tool, *brief], 2)
            for tool in ("memcheck", "racecheck", "synccheck")
        ),
    ]


def timings() -> list[Step]:
    def script(name: str, *options: str) -> list[str | Path]:
        return [sys.executable, ROOT / "scripts" / "benchmarks" / name, *options]

    rivals = [] if find_spec("jax") else ["--no-rivals"]
    return [
        Step("shapes", 60, script("launch_shapes.py"), 6),
        Step("stack", 90, script("stack.py", "--engine", "cuda"), 1),
        Step("sampling", 120, script("sampling.py", "--engine", "cuda", *rivals), 22),
    ]


def run_step(logs: Path, step: Step) -> bool:
    log, start = logs / f"{step.name}.log", time.monotonic()
    environment = os.environ | {"GPUMIX_REQUIRE_GPU": "1"}  # a skip would look like a pass
    with log.open("w") as file:
        run = partial(subprocess.run, stdout=file, stderr=file, cwd=ROOT, env=environment)
        try:
            outcome = "FAILED" if run(step.command, timeout=step.seconds).returncode else "ok"
        except subprocess.TimeoutExpired:
            outcome = "TIMED OUT"
        except FileNotFoundError:
            outcome = "NOT INSTALLED"
    heading = f"{step.name:15}{outcome:15}{time.monotonic() - start:4.0f} s"
    print("\n    ".join([heading, *log.read_text().splitlines()[-step.shown :]]), flush=True)
    return outcome == "ok"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [step.name for step in checks() + timings()]
    parser.add_argument("steps", nargs="*", help=f"of {', '.join(names)} (default: all)")
    parser.add_argument("--logs", type=Path, default=Path("gpu-logs"))
    options = parser.parse_args()
    if unknown := set(options.steps) - set(names):
        parser.error(f"no such step: {', '.join(sorted(unknown))}")
    if not shutil.which("nvidia-smi"):
        sys.exit("no NVIDIA driver was found: nvidia-smi is not on the PATH")
    options.logs.mkdir(parents=True, exist_ok=True)
    query = "--query-gpu=name,driver_version,memory.total"
    subprocess.run(["nvidia-smi", query, "--format=csv,noheader"], check=True)

    passed: list[bool] = []
    for steps, at_once in (checks(), 4), (timings(), 1):
        wanted = [step for step in steps if step.name in (options.steps or names)]
        with ThreadPoolExecutor(at_once) as pool:
            passed += pool.map(partial(run_step, options.logs), wanted)
    print(f"Logs are in {options.logs}")
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
