"""Times every feature through Python and the command line, at a small size and at ten times it.

python scripts/benchmarks/features.py [NAME...]

The figures are CPU seconds; the command line's include starting Python. The inputs are kinds that
the sampler was not tuned on. streaming.py times the readers.
"""

import argparse
import contextlib
import io
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np

import gpumix
from gpumix.cli import main as command_line
from gpumix.simulation import autoregression

RNG = np.random.default_rng(2)


def light(frames: int, series: int, rho: float = 0) -> np.ndarray:
    return np.exp(0.4 * autoregression(RNG.normal(size=(frames, series)), rho))


def keyed(frames: int, series: int) -> np.ndarray:
    return 800 * RNG.integers(1, 5, (frames, series)) * light(frames, series) ** 0.05


def counts(values: np.ndarray, full_scale: int = 4095, noise: float = 2) -> np.ndarray:
    return np.clip(np.rint(RNG.normal(values + 20, noise)), 0, full_scale).astype(np.uint16)


def stack(make: Callable[[int], np.ndarray]) -> Callable[[int], None]:
    def write(size: int) -> None:
        frames = make(size)
        np.savez("in.npz", frames=frames, dark=counts(np.zeros((64, frames.shape[1]))))

    return write


def result(size: int) -> None:
    brief = gpumix.Sampler(warmup=2, draws=6, extensions=0)
    frames = counts(500 * light(100, 1000 * size)).reshape(100, 50, -1)
    gpumix.fit(frames, sampler=brief, out="in.zarr", keep=12, progress=False)


def table(header: str, *columns: np.ndarray) -> None:
    np.savetxt("in.csv", np.column_stack(columns), delimiter=",", header=header, comments="")


def curve(size: int) -> None:
    x = np.linspace(0, 10, 300 * size)
    table("t,y", x, RNG.normal(6 * np.exp(-4 * (x - 3) ** 2) + 9 * np.exp(-((x - 7) ** 2))))


def cells(size: int) -> None:
    x, y, fumes = RNG.random((3, 100 * size))
    people = RNG.integers(200, 900, 100 * size)
    cases = RNG.poisson(people * (0.01 + 0.02 * fumes + 0.03 * np.exp(-20 * (x - 0.3) ** 2)))
    table("x,y,cases,population,fumes", x, y, cases, people, fumes)


BRIGHT = stack(lambda size: counts(500 * light(3636, 20 * size)))
FIT = "fit in.npz -o out.zarr"
# What each takes at size 1, how to make that at any size, and the command.
FEATURES = {
    "one series": ("3,636 frames", stack(lambda n: counts(500 * light(3636 * n, 1))), "fit in.npz"),
    "12-bit": ("20 series", BRIGHT, FIT),
    "8-bit": ("20 series", stack(lambda n: counts(40 * light(3636, 20 * n), 255)), FIT),
    "dim": ("20 series", stack(lambda n: counts(8 * light(3636, 20 * n))), FIT),
    "saturated": ("20 series", stack(lambda n: counts(2000 * light(3636, 20 * n))), FIT),
    "correlated": ("20 series", stack(lambda n: counts(500 * light(3636, 20 * n, 0.95))), FIT),
    "turbulent": ("20 series", stack(lambda n: counts(15 * light(3636, 20 * n, 0.9) ** 3)), FIT),
    "four levels": ("20 series", stack(lambda n: counts(keyed(3636, 20 * n))), FIT),
    "short": ("20 series of 50", stack(lambda n: counts(500 * light(50, 20 * n))), FIT),
    "long": ("a million frames", stack(lambda n: counts(500 * light(10**6 * n, 1))), FIT),
    "compare": ("20 series", BRIGHT, "compare in.npz -o out.zarr"),
    "sweep": ("20 series, 3 cells", BRIGHT, "sweep in.npz --vary concentration=0.3,1,3"),
    "export": ("1,000 pixels", result, "export in.zarr -o out.csv"),
    "report": ("1,000 pixels", result, "report in.zarr -o out.html"),
    "lark curve": ("300 points", curve, "lark curve in.csv"),
    "lark field": (
        "1,000 points",
        lambda n: table("x,y", *RNG.beta(2, 3, (2, 1000 * n))),
        "lark field in.csv",
    ),
    "lark risk": ("100 cells", cells, "lark risk in.csv --excess fumes"),
}


def in_python(arguments: list[str]) -> float:
    """The same call in this process, with the libraries loaded."""
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert command_line(arguments) == 0, arguments
    return time.process_time() - start


def in_a_shell(arguments: list[str]) -> float:
    start = sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", "gpumix", *arguments], check=True, capture_output=True)
    return sum(os.times()[2:4]) - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FEATURES))
    names = parser.parse_args().names or FEATURES
    gpumix.fit(gpumix.simulate(height=1, width=1, length=100))  # imports
    print("| feature | small | Python | command | ten times: Python | command |")
    for name in names:
        size, write, command = FEATURES[name]
        seconds = []
        for factor in 1, 10:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                write(factor)
                arguments = [*shlex.split(command), "--overwrite"]
                seconds += [in_python(arguments), in_a_shell(arguments)]
        print(f"| {name} | {size} | " + " | ".join(f"{s:.2f}" for s in seconds) + " |", flush=True)


if __name__ == "__main__":
    main()
