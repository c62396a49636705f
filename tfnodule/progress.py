"""Progress bars, on standard error."""

import sys
import threading
import time
import weakref
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from tqdm import tqdm

LOG_FILE_INTERVAL_S = 10


def progress_bar(steps: Iterable | None, title: str, **options: Any) -> tqdm:
    on_terminal = sys.stderr.isatty()
    interval_s = 0.1 if on_terminal else LOG_FILE_INTERVAL_S
    bar = tqdm(steps, desc=title, mininterval=interval_s, dynamic_ncols=True, **options)
    if on_terminal:
        threading.Thread(target=_keep_time, args=[weakref.proxy(bar)], daemon=True).start()
    return bar


def _keep_time(bar: tqdm) -> None:
    """A bar whose clock stands still through a long step looks like a hang."""
    with suppress(ReferenceError):
        while not bar.disable:
            time.sleep(1)
            with bar.get_lock():  # Or it could draw a bar that has just been wiped.
                bar.refresh()
