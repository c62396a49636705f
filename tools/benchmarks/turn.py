"""One contender's turn, in a process of its own: `python -m tools.benchmarks.turn ROW NAME INPUTS`."""

import json
import resource
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from tools.benchmarks.rows import ROWS

GPU_LAPS = 100


@dataclass(frozen=True)
class Inputs:
    work: Path
    raw: Path
    """A folder of uncompressed DICOM series, or of folders that each hold one."""
    compressed: Path
    """One compressed series."""

    @property
    def scans(self) -> list[Path]:
        """The folders of each patient's series, which is the one with the most files."""
        return [
            max((each for each in (path, *path.rglob("*")) if each.is_dir()), key=_file_count)
            for path in sorted(self.raw.iterdir())
        ]

    @property
    def largest(self) -> Path:
        return max(self.scans, key=_file_count)

    @property
    def records(self) -> Path:
        return self.work / "records"


def _file_count(folder: Path) -> int:
    return sum(path.is_file() for path in folder.iterdir())


@dataclass(frozen=True)
class Turn:
    seconds: list[float]
    answer: Any = None
    """Numbers that the row's other contenders must match, if they do the same sum."""
    libraries: list[str] = field(default_factory=list)
    on_gpu: bool = False


def laps(work: Callable[[], Any], count: int) -> list[float]:
    seconds = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return seconds


def pace(stream: Iterator, count: int) -> list[float]:
    """The mean wait for an element, once the queues behind it have been drained of their head start."""
    laps(lambda: next(stream), count // 2)
    return [float(np.mean(laps(lambda: next(stream), count)))]


def cubes_and_labels(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Noise of a different strength in each cube, so that one of a patient's clearly scores highest."""
    rng = np.random.default_rng(0)
    cubes = rng.integers(0, 256, shape, np.uint8) // rng.integers(1, 30, (*shape[:-4], 1, 1, 1, 1), np.uint8)
    return cubes, (np.arange(1, shape[0] + 1, dtype=np.float32) % 2)[:, None]


def main(row: str, name: str, *paths: str) -> None:
    inputs = Inputs(*map(Path, paths))
    if name == "prepare":
        resolve_name(f"tools.benchmarks.{ROWS[row].prepare}")(inputs)
        return
    function, options = ROWS[row].contenders[name]
    turn = resolve_name(f"tools.benchmarks.{function}")(inputs, **options)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    result = {
        "seconds": turn.seconds,
        "answer": np.asarray(turn.answer).tolist(),
        "device": "GPU" if turn.on_gpu else "CPU",
        "versions": {library: version(library) for library in turn.libraries},
        "peak_mb": peak / (1e6 if sys.platform == "darwin" else 1e3),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
