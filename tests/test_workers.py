import errno
import os
import signal

import pytest

from tfnodule.errors import InputError
from tfnodule.workers import run_each


def work(item):
    if item == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    if isinstance(item, Exception):
        raise item
    return item * 2


def test_a_failure_or_a_dead_worker_costs_one_item():
    items = {"a": 1, "b": "dies", "c": InputError("bad slice"), "d": MemoryError(), "e": 2}
    results, failures = run_each(work, items, "Test", workers=2, networks=False)
    assert results == {"a": 2, "e": 4}
    assert list(failures) == ["b", "c", "d"]
    assert "worker died" in failures["b"]
    assert failures["c"] == "bad slice"


def test_a_full_disk_stops_the_job():
    with pytest.raises(OSError, match="full"):
        run_each(work, {"a": OSError(errno.ENOSPC, "full"), "b": 1}, "Test", workers=1, networks=False)
