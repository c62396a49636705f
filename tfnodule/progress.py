"""Progress bars, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

LOG_FILE_INTERVAL_S = 10


def progress_bar(steps: Iterable | None, title: str, **options: Any) -> tqdm:
    interval_s = 0.1 if sys.stderr.isatty() else LOG_FILE_INTERVAL_S
    return tqdm(steps, desc=title, mininterval=interval_s, dynamic_ncols=True, **options)
