"""Starts chains, and runs them on an engine."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpumix.engines import Engine, Schedule
from gpumix.engines.base import Per, Sizes
from gpumix.lark.curve import reference
from gpumix.lark.curve.design import Axis
from gpumix.lark.curve.model import Problems
from gpumix.lark.curve.records import ATOM, FLYER, HEIGHT, LEDGER, LEVELS, SLOPES, STATE, WIDTH
from gpumix.rows import Array, Rows

KERNELS = Sizes(entry="lark_entry.cpp")
MOVES_PER_LAUNCH = 5000  # short enough for Ctrl-C and for a desktop GPU's watchdog
MIN_MOVES = 64  # in an iteration, until the warm-up has set their number


@dataclass(frozen=True)
class Chains(Rows):
    """Each is (series, chain, rung, ...)."""

    states: Array
    atoms: Array
    ledgers: Array


@dataclass(frozen=True)
class Kept(Rows):
    """Each is (series, chain, draw, ...). Pulses beyond a draw's count hold anything."""

    states: Array
    backgrounds: Array
    pulses: Array
    log_likelihood: Array

    def after(self, earlier: Self) -> Self:
        """As many draws as `earlier` has: every second one of its last, and then these."""
        carried = earlier.states.shape[2] - self.states.shape[2]
        picked = earlier.states.shape[2] - 1 - 2 * np.arange(carried)[::-1]
        pairs = zip(vars(earlier).values(), vars(self).values(), strict=True)
        return type(self)(*(np.concatenate([old[:, :, picked], new], 2) for old, new in pairs))


def start(problems: Problems, chains: int) -> Chains:
    """Flat curves, with the background and the noise at the centres of their priors."""
    models = problems.models[:, None, None]
    series, rungs, channels, _ = problems.values.shape
    states = np.zeros((series, chains, rungs), STATE)
    states["narrowing"] = models["narrowing_centre"]
    states["log_precision"] = models["precision_centre"]
    atoms = np.zeros((*states.shape, models["capacity"].max() + 1), ATOM)
    background = atoms[..., 0]
    background["is_background"] = True
    background["at"][..., [HEIGHT, WIDTH]] = 0.5  # which makes it a partner for wide pulses
    levels = np.tile(models["level_centre"][..., :channels], 2)
    background["at"][..., LEVELS : LEVELS + 2 * channels] = levels
    ledgers = np.zeros(states.shape, LEDGER)
    ledgers["moves"] = MIN_MOVES
    return Chains(states, atoms, ledgers)


def stored_coordinates(model: Array) -> int:
    return int(model["free"]).bit_length()


def scratch_rows(model: Array, rungs: int) -> int:
    """The rungs' curves, a proposal's shift, one pulse's slopes, and what a slide works on."""
    each = int(model["smooth"]).bit_count()
    levels = int(model["channels"] * (1 + model["trend"]))
    slide = (int(model["group_limit"]) - 1) * each + max(each, levels) + 2
    return rungs + 1 + -(-SLOPES // int(model["channels"])) + slide


def advance(
    engine: Engine,
    problems: Problems,
    axis: Axis,
    chains: Chains,
    schedule: Schedule,
    annealed: int = 0,
) -> tuple[Chains, Kept]:
    """Where the chains stop, and their draws. Until `annealed` the likelihood is tempered."""
    series, count, rungs = chains.states.shape
    model, (channels, points) = problems.models[0], problems.values.shape[2:]
    shape, stored = (series, count, schedule.draws), stored_coordinates(model)
    moving = [chains.states.copy(), chains.atoms.copy(), chains.ledgers.copy()]
    kept: list[Array] = [
        np.zeros(shape, STATE),
        np.zeros(shape, ATOM),
        np.zeros((*shape, model["capacity"], stored), np.float32),
        np.zeros(shape, np.float32),
    ]
    if engine.name == "reference":
        reference.advance(engine, problems, axis, schedule, moving, kept)
        return Chains(*moving), Kept(*kept)

    rows = scratch_rows(model, rungs)
    inputs = [send(engine, a) for a in (problems.models, *axis, problems.values, problems.weights)]
    there, kept_there = ([send(engine, a) for a in arrays] for arrays in (moving, kept))
    scratch = engine.empty((series, count, rows, channels, points), np.float32)
    flyers = engine.empty((series, count, model["capacity"] + 1, FLYER.itemsize // 4), np.uint32)
    plan = annealed, schedule.begin + schedule.warmup, schedule.thin, schedule.draws
    begin = schedule.begin
    while begin < schedule.end:
        engine.check_open()
        moves = fetch(engine, there[2], LEDGER)["moves"].sum(2).max() + model["flight_steps"]
        end = min(begin + max(MOVES_PER_LAUNCH // int(moves), 1), schedule.end)
        engine.launch(
            "advance_curves", series * count, *inputs, points, count, rungs, begin, end, *plan,
            stored, rows, *there, scratch, flyers, *kept_there, sizes=KERNELS, per=Per.TEAM,
        )  # fmt: skip
        begin = end
    return (
        Chains(*(fetch(engine, a, b.dtype) for a, b in zip(there, moving, strict=True))),
        Kept(*(fetch(engine, a, b.dtype) for a, b in zip(kept_there, kept, strict=True))),
    )


def send(engine: Engine, array: Array) -> Any:
    """As words along a new last axis, since CuPy has no records."""
    return engine.to_device(np.ascontiguousarray(array[..., None]).view(np.uint32))


def fetch(engine: Engine, array: Any, dtype: Any) -> Array:
    return engine.to_host(array).view(dtype)[..., 0]
