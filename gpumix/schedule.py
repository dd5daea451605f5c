"""Runs a job on tiles, with Dask: on this machine's threads, or on a cluster's workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, Protocol

import dask.threaded
import numpy as np

from gpumix.engines import Engine, start_engine
from gpumix.layout import Outputs
from gpumix.pixels import Pixels
from gpumix.rows import Array
from gpumix.settings import Execution

Results = dict[str, Array]

BASE_MEMORY, THREAD_MEMORY = 2**30, 2**27
BYTES_PER_SAMPLE = 100  # a batch is held several times over, mostly in float64


class Job(Protocol):
    """A pure function from a batch of series to arrays with a row for each. It must pickle."""

    kind: str  # recorded in the result, so that `gpumix.open` knows what it holds

    @property
    def outputs(self) -> Outputs: ...

    @property
    def device_bytes(self) -> int:
        """The engine's memory that one series takes. Raises if that is absurd."""

    def __call__(self, engine: Engine, pixels: Pixels) -> Results: ...


def run_in_batches(job: Job, engine: Engine, pixels: Pixels, memory: int) -> Results:
    """How the series are batched never changes their results."""
    on_host = BYTES_PER_SAMPLE * pixels.raw.shape[1] + job.outputs.bytes_per_series()
    on_host += job.device_bytes // (4 if engine.name == "cuda" else 1)
    size = min(engine.batch_series, engine.batch_bytes // job.device_bytes, memory // on_host)
    size = max(size, 1)
    parts = [job(engine, pixels[start : start + size]) for start in range(0, len(pixels), size)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@dataclass(frozen=True)
class Workers:
    engine: str  # the one that runs, never "auto"
    memory: int  # the whole budget
    slots: int  # tiles in flight
    run: Callable[[Job, Pixels], Results]

    def map(self, process: Callable[[int], None], items: Sequence[int]) -> None:
        """Each task reads, runs and saves one tile, so those stages overlap between tiles."""
        graph = {("tile", item): (process, item) for item in items}
        dask.threaded.get(graph, list(graph), num_workers=self.slots)


@contextmanager
def start_workers(execution: Execution, tile_bytes: int) -> Iterator[Workers]:
    """`tile_bytes` is what a tile's samples and results take while it is in flight."""
    with ExitStack() as stack:
        if execution.scheduler is None:
            engine = stack.enter_context(start_engine(execution.engine, execution.threads))
            memory = execution.memory or BASE_MEMORY + THREAD_MEMORY * engine.threads
            # One more than the cores, so that none waits while a tile is read or written.
            slots = max(min(engine.threads + 1, memory // 2 // max(3 * tile_bytes, 2**24)), 1)
            share = memory // 4 // slots
            yield Workers(
                engine.name, memory, slots, lambda j, p: run_in_batches(j, engine, p, share)
            )
            return
        client = _client(execution.scheduler, stack)
        name = _cluster_engine(client, execution.engine)
        memory = execution.memory or 2 * BASE_MEMORY
        slots = max(min(2 * sum(client.nthreads().values()), memory // 2 // (3 * tile_bytes)), 1)

        def run(job: Job, pixels: Pixels) -> Results:
            # The scheduler hands a dead worker's tile to another.
            return client.submit(partial(_run_on_worker, job, name, pixels), pure=False).result()

        yield Workers(name, memory, slots, run)


def _client(scheduler: Any, stack: ExitStack) -> Any:
    if hasattr(scheduler, "submit"):
        return scheduler
    if find_spec("distributed") is None:
        raise ImportError("a scheduler needs dask.distributed: install gpumix's cluster extra")
    from distributed import Client

    return stack.enter_context(Client(scheduler, set_as_default=False))


def _cluster_engine(client: Any, name: str) -> str:
    """Engines round differently, so all workers must use the same one."""
    client.wait_for_workers(1)
    names = set(client.run(_worker_engine_name, name).values())
    return names.pop() if len(names) == 1 else "cpu"


@cache
def _worker_engine(name: str, threads: int) -> Engine:
    return start_engine(name, threads)


def _worker_engine_name(name: str, dask_worker: Any) -> str:
    return _worker_engine(name, dask_worker.state.nthreads).name


def _run_on_worker(job: Job, name: str, pixels: Pixels) -> Results:
    from distributed import get_worker

    engine = _worker_engine(name, get_worker().state.nthreads)
    return run_in_batches(job, engine, pixels, 2 * THREAD_MEMORY)
