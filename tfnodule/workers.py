"""One function over many scans, in worker processes. A scan that kills its worker costs only itself."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import as_completed
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path
from typing import Any, TypeVar

import cv2
import joblib
import psutil
import threadpoolctl
from pebble import ProcessExpired, ProcessPool

from tfnodule.errors import InputError
from tfnodule.jobs import is_out_of_space
from tfnodule.progress import progress_bar

WORKER_BYTES = 2.5e9
"""TensorFlow, and the copies of a large scan."""
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
MOST_WORKERS = 8
"""By default. Each holds a context on a GPU; further cores go to the workers' threads."""

Item = TypeVar("Item")
Result = TypeVar("Result")
logger = logging.getLogger(__name__)


def run_each(
    function: Callable[[Item], Result],
    items: Mapping[str, Item],
    title: str,
    *,
    workers: int | None,
    done: int = 0,
    networks: bool = True,
) -> tuple[dict[str, Result], dict[str, str]]:
    """Calls `function` on each item. Returns the results and the causes of failure, both by id and in order.

    `done` counts the job's items that an earlier attempt finished. A full disk would fail all, so it raises.
    """
    if not items:
        return {}, {}
    # The threads follow from the whole job, so that a resumed one adds its floats in the same order.
    by_memory = int(_memory_bytes() / WORKER_BYTES)
    count = max(1, min(done + len(items), workers or min(joblib.cpu_count(), by_memory, MOST_WORKERS)))
    context: Any = multiprocessing.get_context("spawn")  # TensorFlow does not survive a fork.
    start_up = (context.Value("i"), max(1, joblib.cpu_count() // count), networks)
    pool = ProcessPool(min(count, len(items)), initializer=_start, initargs=start_up, context=context)
    try:
        futures = {name: pool.schedule(function, [item]) for name, item in items.items()}
        finished = as_completed(futures.values())
        for future in progress_bar(finished, title, total=done + len(items), initial=done, unit="scan"):
            if (error := future.exception()) and is_out_of_space(error):
                raise error
    finally:
        pool.stop()
        pool.join()
    failures = {name: _cause(error) for name, future in futures.items() if (error := future.exception())}
    return {name: future.result() for name, future in futures.items() if name not in failures}, failures


def _memory_bytes() -> int:
    """The machine's, or a container's share of it."""
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else ""
    return min(psutil.virtual_memory().total, int(limit) if limit.isdecimal() else 2**63)


def _cause(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ProcessExpired):
        return f"its worker died (status {error.exitcode}); if memory ran out, try fewer --workers"
    logger.debug("%s", getattr(error, "traceback", ""))
    return " ".join(f"{type(error).__name__}: {error}".split())


def _start(started: Synchronized, threads: int, networks: bool) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = str(threads)
    cv2.setNumThreads(threads)
    threadpoolctl.threadpool_limits(threads)
    if networks:
        with started.get_lock():
            index, started.value = started.value, started.value + 1
        _share_devices(index, threads)


def _share_devices(index: int, threads: int) -> None:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    if gpus := tf.config.list_physical_devices("GPU"):
        tf.config.set_visible_devices(gpus[index % len(gpus)], "GPU")
        tf.config.experimental.set_memory_growth(gpus[index % len(gpus)], True)


def _end_with_parent() -> None:
    """A worker that outlived a killed command would write into the next one's folder."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
