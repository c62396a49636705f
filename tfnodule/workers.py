"""One function over many scans, here or on Spark. A scan that kills its worker costs only itself."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import as_completed
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path
from typing import Any, TypeVar

import joblib
import psutil
from pebble import ProcessExpired, ProcessPool
from tqdm import tqdm

from tfnodule.cluster import Cluster
from tfnodule.errors import InputError, TrainingError
from tfnodule.jobs import is_out_of_space
from tfnodule.processes import share_machine, take_gpu
from tfnodule.progress import progress_bar

WORKER_BYTES = 2.5e9
"""TensorFlow, and the copies of a large scan."""
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
MOST_WORKERS = 8
"""By default. Each holds a context on a GPU; further cores go to the workers' threads."""

Workers = int | Cluster | None
"""So many processes, or as many as suit the machine; or Spark's executors."""
Item = TypeVar("Item")
Result = TypeVar("Result")
logger = logging.getLogger(__name__)


def run_each(
    function: Callable[[Item], Result],
    items: Mapping[str, Item],
    title: str,
    *,
    workers: Workers,
    out: Path | None = None,
    done: int = 0,
    networks: bool = True,
) -> tuple[dict[str, Result], dict[str, str]]:
    """Calls `function` on each item. Returns the results and the causes of failure, both by id and in order.

    `out` is the job's folder, and `done` counts its items that an earlier attempt finished. A full disk would
    fail all, so it raises.
    """
    if not items:
        return {}, {}
    if out and isinstance(workers, Cluster):
        workers.require_shared(out)
    with progress_bar(None, title, total=done + len(items), initial=done, unit="scan") as bar:
        if isinstance(workers, Cluster):
            outcomes = workers.outcomes(function, [*items.values()], lambda n: bar.update(done + n - bar.n))
        else:
            outcomes = _in_processes(function, items.values(), bar, workers, networks)
    named = dict(zip(items, outcomes, strict=True))
    errors = {name: outcome for name, outcome in named.items() if isinstance(outcome, BaseException)}
    for error in filter(is_out_of_space, errors.values()):
        raise error
    results: dict[str, Any] = {name: outcome for name, outcome in named.items() if name not in errors}
    return results, {name: _cause(error) for name, error in errors.items()}


def _in_processes(
    function: Callable[[Item], Result],
    items: Collection[Item],
    bar: tqdm,
    workers: int | None,
    networks: bool,
) -> list[Any]:
    # The threads follow from the whole job, so that a resumed one adds its floats in the same order.
    by_memory = int(_memory_bytes() / WORKER_BYTES)
    count = max(1, min(bar.total, workers or min(joblib.cpu_count(), by_memory, MOST_WORKERS)))
    context: Any = multiprocessing.get_context("spawn")  # TensorFlow does not survive a fork.
    start_up = (context.Value("i"), max(1, joblib.cpu_count() // count), networks)
    pool = ProcessPool(min(count, len(items)), initializer=_start, initargs=start_up, context=context)
    try:
        futures = [pool.schedule(function, [item]) for item in items]
        for future in as_completed(futures):
            bar.update()
            if (error := future.exception()) and is_out_of_space(error):
                raise error
    finally:
        pool.stop()
        pool.join()
    return [future.exception() or future.result() for future in futures]


def _memory_bytes() -> int:
    """The machine's, or a container's share of it."""
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else ""
    return min(psutil.virtual_memory().total, int(limit) if limit.isdecimal() else 2**63)


def _cause(error: BaseException) -> str:
    if isinstance(error, InputError | TrainingError):
        return " ".join(str(error).split())
    if isinstance(error, ProcessExpired):
        return f"its worker died (status {error.exitcode}); if memory ran out, try fewer --workers"
    logger.debug("%s", getattr(error, "traceback", ""))
    return " ".join(f"{type(error).__name__}: {error}".split())


def _start(started: Synchronized, threads: int, networks: bool) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    share_machine(threads)
    if networks:
        with started.get_lock():
            index, started.value = started.value, started.value + 1
        take_gpu(index)


def _end_with_parent() -> None:
    """A worker that outlived a killed command would write into the next one's folder."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
