"""Runs a job on tiles, with Dask: on this machine's threads, or on a cluster's workers."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Any, Protocol

import dask.threaded
import numpy as np
from dask.system import CPU_COUNT

import gpumix
from gpumix.calibration.pixels import Pixels
from gpumix.engines import Engine, start_engine
from gpumix.pipeline.layout import Outputs
from gpumix.pipeline.machine import MACHINE_BYTES
from gpumix.readers.errors import require
from gpumix.rows import Array
from gpumix.settings import Execution

Results = dict[str, Array]

BASE_MEMORY, THREAD_MEMORY = 2**30, 2**27
CHUNK_COPIES, TILE_COPIES = 4, 3  # held at once, while one is read or in flight
POLL_SECONDS = 0.05


class Job(Protocol):
    """A pure function from a batch of series to arrays with a row for each. It must pickle."""

    kind: str  # recorded in the result, so that `gpumix.open` knows what it holds
    sample_bytes: int  # the most host memory that one sample takes at once

    @property
    def outputs(self) -> Outputs: ...

    @property
    def device_bytes(self) -> int:
        """The engine's memory that one series takes. Raises if that is absurd."""

    def __call__(self, engine: Engine, pixels: Pixels) -> Results: ...


def run_in_batches(job: Job, engine: Engine, pixels: Pixels, memory: int) -> Results:
    """How the series are batched never changes their results."""
    on_host = job.sample_bytes * pixels.raw.shape[1] + job.outputs.bytes_per_series()
    on_host += int(engine.host_share * job.device_bytes)
    size = min(engine.batch_series, engine.batch_bytes // job.device_bytes, memory // on_host)
    batches = -(-len(pixels) // max(size, 1))
    parts = []
    for start, stop in pairwise(len(pixels) * i // batches for i in range(batches + 1)):
        engine.check_open()
        parts.append(job(engine, pixels[start:stop]))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@dataclass(frozen=True)
class Workers:
    engine: str  # the one that runs, never "auto"
    memory: int  # the whole budget
    threads: int  # on this machine
    slots: int  # tiles in flight
    run: Callable[[Job, Pixels], Results]
    abort: Callable[[], None]  # makes every `run` end soon

    def map(self, process: Callable[[int], None], items: Sequence[int]) -> None:
        """Each task reads, runs and saves one tile, so those stages overlap between tiles."""
        graph = {("tile", item): (process, item) for item in items}
        # Leaving waits for the threads, lest one write to a store that is no longer locked.
        with ThreadPoolExecutor(self.slots, "gpumix-tile") as pool:
            try:
                dask.threaded.get(graph, list(graph), pool=pool)
            except BaseException:
                self.abort()
                raise


@contextmanager
def start_workers(
    execution: Execution, engine: Engine | None, tile_bytes: int, chunk_bytes: int
) -> Iterator[Workers]:
    """`tile_bytes` is what a tile's samples and results take; a chunk is read whole."""
    least = max(CHUNK_COPIES * chunk_bytes, TILE_COPIES * tile_bytes)
    if least > (execution.memory or MACHINE_BYTES):
        raise ValueError(
            f"a chunk of the input takes {chunk_bytes / 1e6:,.0f} MB and a tile "
            f"{tile_bytes / 1e6:,.0f} MB, which needs a --memory (memory=) of at least "
            f"{least // 10**6 + 1}MB"
        )
    with ExitStack() as stack:
        yield (
            _local_workers(execution, tile_bytes, engine)
            if engine
            else _cluster_workers(execution, tile_bytes, stack)
        )


def _slots(wanted: int, memory: int, tile_bytes: int) -> int:
    return max(min(wanted, memory // 4 // max(TILE_COPIES * tile_bytes, 2**24)), 1)


def _local_workers(execution: Execution, tile_bytes: int, engine: Engine) -> Workers:
    for_devices = min(engine.batch_host_bytes * engine.batches_at_once, MACHINE_BYTES // 4)
    memory = execution.memory or max(BASE_MEMORY + THREAD_MEMORY * engine.threads, for_devices)
    slots = _slots(engine.batches_at_once, memory, tile_bytes)

    def run(job: Job, pixels: Pixels) -> Results:
        return run_in_batches(job, engine, pixels, memory // 2 // slots)

    return Workers(engine.name, memory, engine.threads, slots, run, engine.__exit__)


def _cluster_workers(execution: Execution, tile_bytes: int, stack: ExitStack) -> Workers:
    require("distributed", "cluster", "a scheduler")
    from distributed import Client, KilledWorker

    client = execution.scheduler
    if not hasattr(client, "submit"):
        client = stack.enter_context(Client(client, set_as_default=False))
    # Tiles travel in their tasks, because scattered data would die with its worker.
    stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}))
    name, memory = _cluster_engine(client, execution.engine), execution.memory or 2 * BASE_MEMORY
    aborted = threading.Event()

    def run(job: Job, pixels: Pixels) -> Results:
        future = client.submit(partial(_run_on_worker, job, name, pixels), pure=False)
        while not future.done():
            if aborted.wait(POLL_SECONDS):
                future.release()
                raise CancelledError
        try:
            return future.result()
        except (CancelledError, KilledWorker) as error:
            raise ConnectionError(f"the cluster gave up on a tile: {error}") from error

    slots = _slots(2 * sum(client.nthreads().values()), memory, tile_bytes)
    return Workers(name, memory, execution.threads or CPU_COUNT, slots, run, aborted.set)


def _cluster_engine(client: Any, name: str) -> str:
    """Engines round differently, so all workers must use the same one."""
    if not client.nthreads():
        logging.getLogger("gpumix").warning("Waiting for a worker to join the scheduler")
        client.wait_for_workers(1)
    names = set(client.run(_worker_engine_name, name, gpumix.__version__).values())
    return names.pop() if len(names) == 1 else "cpu"


@cache
def _worker_engine(name: str, threads: int) -> Engine:
    return start_engine(name, threads)


def _worker_engine_name(name: str, version: str, dask_worker: Any) -> str:
    if version != gpumix.__version__:
        raise ValueError(f"a worker has gpumix {gpumix.__version__}, but this is {version}")
    return _worker_engine(name, dask_worker.state.nthreads).name


def _run_on_worker(job: Job, name: str, pixels: Pixels) -> Results:
    from distributed import get_worker

    engine = _worker_engine(name, get_worker().state.nthreads)
    return run_in_batches(job, engine, pixels, 2 * THREAD_MEMORY)
