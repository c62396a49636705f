"""Apache Spark, as somewhere to call one function on many items."""

import logging
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tfnodule import __version__, files
from tfnodule.errors import InputError, TrainingError
from tfnodule.jobs import JOB, is_out_of_space
from tfnodule.processes import share_machine

if TYPE_CHECKING:
    from pyspark import SparkContext

SUBMITTED = "submit"
"""In place of a master: the one that `spark-submit` was given."""
ATTEMPTS = 4
POLL_S = 0.2
PATIENCE_S = 60

Item = TypeVar("Item")
Result = TypeVar("Result")
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cluster:
    """Executors read and write for themselves, so every path that they are given must be shared."""

    master: str

    @cached_property
    def context(self) -> "SparkContext":
        """Started when it is first needed, and stopped with this process."""
        if not find_spec("pyspark"):
            raise InputError("--spark needs the spark extra: pip install '.[spark]', in tfnodule's folder")
        if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
            raise InputError("--spark needs Java 17 or later; install it, or set JAVA_HOME")
        from py4j.protocol import Py4JError
        from pyspark import SparkContext

        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        try:
            context = SparkContext.getOrCreate(self._configuration())
            versions = _waiting(context.range(1, numSlices=1).map(_version).collect, _note_delay(self.master))
        except (Py4JError, RuntimeError) as error:
            logger.debug("", exc_info=True)
            raise InputError(f"{self.master}: Spark could not run tfnodule: {_cause(error)}") from None
        if versions != [__version__]:
            raise InputError(f"{self.master}: its executors have tfnodule {versions[0]}, not {__version__}")
        return context

    def _configuration(self) -> Any:
        from pyspark import SparkConf, SparkContext

        if self.master.startswith("local"):  # Nothing then listens beyond this machine.
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        if self.master == SUBMITTED:
            SparkContext._ensure_initialized()  # Only the JVM knows what spark-submit was told.
        configuration = SparkConf().setAppName("tfnodule").set("spark.task.maxFailures", str(ATTEMPTS))
        configuration.set("spark.ui.showConsoleProgress", "false")
        master = configuration.get("spark.master") if self.master == SUBMITTED else self.master
        # A local master retries nothing unless its name says so.
        return configuration.setMaster(re.sub(r"^local\[(\d+|\*)\]$", rf"local[\1,{ATTEMPTS}]", master or ""))

    @property
    def slots(self) -> int:
        """The tasks that can run at once just now."""
        return max(
            1, self.context.defaultParallelism // int(self.context.getConf().get("spark.task.cpus", "1"))
        )

    def require_shared(self, folder: Path) -> None:
        """Of a folder that a job has claimed. An executor would otherwise make one on its own disk."""
        marker = folder.absolute() / JOB
        if not all(self.results(type(marker).exists, [marker] * self.slots)):
            raise InputError(f"{marker.parent}: the executors cannot see it; choose an --out that is shared")

    def outcomes(
        self, function: Callable[[Item], Result], items: Sequence[Item], on_done: Callable[[int], Any] = int
    ) -> list[Result | Exception]:
        """Each item's result or error, in order. `on_done` is told every so often how many have ended."""
        from py4j.protocol import Py4JError

        done = self.context.accumulator(0)
        tasks = self.context.parallelize(items, len(items)).map(partial(_attempt, function, done))
        try:
            return _waiting(tasks.collect, lambda: on_done(done.value))
        except Py4JError as error:
            logger.debug("", exc_info=True)
            raise TrainingError(f"{self.master}: Spark gave up: {_cause(error)}") from None

    def results(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The same, where any error ends the job."""
        results = []
        for outcome in self.outcomes(function, items) if items else ():
            if isinstance(outcome, Exception):
                raise outcome
            results.append(outcome)
        return results


def _waiting(action: Callable[[], Result], meanwhile: Callable[[], Any]) -> Result:
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(action)
        while wait([future], POLL_S).not_done:
            meanwhile()
        meanwhile()
        return future.result()


def _note_delay(master: str) -> Callable[[], None]:
    due = [time.monotonic() + PATIENCE_S]

    def note() -> None:
        if due and time.monotonic() > due[0]:
            due.clear()
            logger.info("Waiting for %s to start an executor; --verbose shows Spark's messages.", master)

    return note


def _version(_: object) -> str:
    return sys.modules["tfnodule"].__version__


def _attempt(function: Callable[[Item], Result], done: Any, item: Item) -> Result | Exception:
    """On an executor."""
    from pyspark import TaskContext

    task = TaskContext.get()
    assert task is not None
    done.add(1)
    if task.attemptNumber() == ATTEMPTS - 1:  # One more death would end the whole job.
        return TrainingError(f"its executor died {ATTEMPTS - 1} times; if memory ran out, give Spark more")
    share_machine(task.cpus())
    files.WRITER.set(f"{task.taskAttemptId()}-{os.getpid()}-")
    try:
        return function(item)
    except (InputError, TrainingError) as error:
        return error
    except OSError as error:
        if is_out_of_space(error) or task.attemptNumber() == ATTEMPTS - 2:
            return error
        raise  # Shared storage has passing faults, so Spark tries again.
    except Exception as error:  # Another library's error may not survive pickling.
        return TrainingError(f"{type(error).__name__}: {error}")


def _cause(error: Exception) -> str:
    """The line that says most in a Java stack trace."""
    lines = [line.strip() for line in str(error).splitlines() if re.search(r"(Error|Exception): ", line)]
    python = [line for line in lines if re.match(r"[\w.]+Error: ", line)]
    return (python or lines or [str(error)])[0].removeprefix(": ")[:300]
