"""What every engine offers, written on top of four device operations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from concurrent.futures import CancelledError
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from dask.system import CPU_COUNT

from gpumix.rows import Array

if TYPE_CHECKING:
    from gpumix.sampling.model import Problems

ITERATIONS_PER_LAUNCH = 200  # of a full batch: short enough for Ctrl-C and a desktop's watchdog


def _slowest_first(counts: Array) -> Array:
    """Chains that keep in step wait for each other, so those of a like cost go together. Censored
    samples cost most, and then large counts."""
    return np.lexsort([-counts.max(1), -np.count_nonzero(counts[:, :2], axis=1)]).astype(np.int32)


class Schedule(NamedTuple):
    """From iteration `begin`: discard `warmup`, then keep one in `thin` until there are `draws`."""

    begin: int
    warmup: int
    draws: int
    thin: int = 1

    @property
    def end(self) -> int:
        return self.begin + self.warmup + self.draws * self.thin


@dataclass(frozen=True)
class Run:
    states: Array  # where the chains stopped
    draws: Any  # (series, chain, draw, component, 4): weight, shape, mean, count; on the device
    log_likelihood: Array  # (series, chain, draw)
    accepted: Array  # (series, chain, 2): label swaps and pair moves


class Sizes(NamedTuple):
    """What a GPU build must know at compile time."""

    nodes: int = 128
    components: int = 30
    entry: str = "entry.cpp"  # each model has its own, so that a GPU compiles only one


class Per(Enum):
    """What runs one item of a launch; see kernels/portable.h."""

    THREAD = auto()
    TEAM = auto()
    TEAM_IN_CREW = auto()


class Engine(ABC):
    name: str
    batch_series: int  # how many series one call should sample...
    batch_bytes: int  # ...unless their draws would take more than this
    host_share = 1.0  # of those bytes, that the host holds too
    batch_host_bytes = 0  # the host memory that a batch needs to go to a device whole

    def __init__(self, threads: int | None = None) -> None:
        self.threads: int = threads or CPU_COUNT
        # One more than the cores, so that none waits while a tile is read or written.
        self.batches_at_once = self.threads + 1
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Also makes tiles that are still running, as after Ctrl-C, stop at their next launch."""
        self._closed = True

    def check_open(self) -> None:
        if self._closed:
            raise CancelledError

    @abstractmethod
    def to_device(self, array: Array) -> Any:
        """A contiguous copy on the device."""

    @abstractmethod
    def to_host(self, array: Any) -> Array: ...

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: type) -> Any: ...

    @abstractmethod
    def launch(self, kernel: str, items: int, *args: Any, sizes: Sizes, per: Per) -> None:
        """Run a kernel of the entry file, and wait for it.

        Python ints go as int and floats as double; arrays must be contiguous and on the device.
        """

    def advance(self, problems: Problems, states: Array, schedule: Schedule) -> Run:
        """Run the chains from `states`, which is (series, chain, component, 4)."""
        series, chains, components, _ = states.shape
        table, nodes = problems.table, problems.table.counts.shape[1]
        models = np.ascontiguousarray(problems.models).view(np.uint64)  # CuPy has no records
        given = _slowest_first(table.counts), models, table.values, table.logs, table.counts
        inputs = [self.to_device(array) for array in given]
        outputs = (
            moving := self.to_device(states),
            draws := self.empty((series, chains, schedule.draws, components, 4), np.float32),
            log_likelihood := self.empty((series, chains, schedule.draws), np.float32),
            accepted := self.to_device(np.zeros((series, chains, 2), np.int64)),
        )
        step = ITERATIONS_PER_LAUNCH * (5 if series <= self.batch_series // 8 else 1)
        for begin in range(schedule.begin, schedule.end, step):
            self.check_open()
            end = min(begin + step, schedule.end)
            keeping = schedule.begin + schedule.warmup, schedule.thin, schedule.draws
            self.launch(
                "advance_chains", series * chains, *inputs, nodes, chains, begin, end, *keeping,
                *outputs, sizes=Sizes(nodes, components), per=Per.TEAM_IN_CREW,
            )  # fmt: skip
        return Run(
            self.to_host(moving), draws, self.to_host(log_likelihood), self.to_host(accepted)
        )

    def evaluate(self, draws: Any, hidden: Array, figures: Array, arguments: Array) -> Any:
        """At (series, figure) arguments, as (series, figure, chain, draw) on the device."""
        self.check_open()
        series, chains, length, components, _ = draws.shape
        results = self.empty((series, len(figures), chains, length), np.float64)
        self.launch(
            "evaluate_draws", series * chains * length, draws, chains * length, components,
            self.to_device(hidden), self.to_device(figures.astype(np.int32)), len(figures),
            self.to_device(arguments.astype(np.float64)), results,
            sizes=Sizes(components=components), per=Per.THREAD,
        )  # fmt: skip
        return results
