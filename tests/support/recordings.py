"""Small recordings and short fits, for the tests of the pipeline."""

import subprocess
import sys
import time

import numpy as np
import xarray as xr

import gpumix

SHORT = {"warmup": 2, "draws": 4, "extensions": 0, "pair_moves": 2, "components": 4}
SHORT_FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SHORT.items()]
PATIENCE = 200  # seconds after which a wait counts as a hang


def stack(*shape, seed=0):
    return np.random.default_rng(seed).gamma(4, 100, shape).astype(np.uint16) + 1


def short_fit(data, **options):
    sampler = dict(SHORT)
    prior = gpumix.Prior(components=sampler.pop("components"))
    defaults = {"prior": prior, "sampler": gpumix.Sampler(**sampler), "engine": "cpu"}
    return gpumix.fit(data, **defaults | {"progress": False} | options)


def assert_same(found, expected):
    """Every group, bit for bit."""
    for name, group in vars(expected).items():
        xr.testing.assert_equal(getattr(found, name), group)


def fit_arguments(source, out, *flags):
    return ["fit", str(source), "-o", str(out), "--engine=cpu", *SHORT_FLAGS, *flags]


def launch(module, *arguments, **options):
    return subprocess.Popen([sys.executable, "-m", module, *arguments], text=True, **options)


def finished_tiles(out):
    return sorted(out.with_name(f"{out.name}.partial").glob("tiles/*.record"))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
