"""Times tfnodule beside its peers in one run: in turn, in separate processes, on the same cores and input."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

import cyclopts
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tools.benchmarks.rows import ROWS, Row  # noqa: E402

BFLOAT16_TOLERANCE = 0.02
"""As a share of the answer."""


def main(
    *rows: str,
    raw: Path | None = None,
    compressed: Path | None = None,
    backend: Literal["tensorflow", "jax"] = "tensorflow",
    rounds: int | None = None,
    out: Path | None = None,
) -> None:
    """Time each step beside its peers, which the `bench` extra installs.

    Args:
        rows: Those to run. By default all that the inputs and the backend allow.
        raw: A folder with a folder of uncompressed DICOM for each of ten patients.
        compressed: A compressed DICOM series.
        backend: Keras's. On JAX only the networks are timed.
        rounds: Turns for each contender, in place of each row's own number.
        out: A JSON file for the results.
    """
    has_all = raw and compressed and backend == "tensorflow"
    possible = [name for name, row in ROWS.items() if has_all or row.networks_only]
    for name in set(rows) - set(possible):
        cause = (
            "needs --raw, --compressed and TensorFlow" if name in ROWS else f"is none of {', '.join(ROWS)}"
        )
        sys.exit(f"{name}: {cause}")
    if not (rows or has_all):
        print(
            "Only the networks are timed: the rest need --raw, --compressed and TensorFlow.", file=sys.stderr
        )
    os.environ["KERAS_BACKEND"], results = backend, {}
    with tempfile.TemporaryDirectory() as work:
        paths = [work, *(str((path or Path()).resolve()) for path in (raw, compressed))]
        for name in rows or (
            each for each in possible if shutil.which("nvidia-smi") or not ROWS[each].needs_gpu
        ):
            results[name] = _measure(name, replace(ROWS[name], rounds=rounds or ROWS[name].rounds), paths)
            _show(ROWS[name], results[name])
            if out:
                out.write_text(json.dumps(results, indent=2) + "\n")


def _measure(name: str, row: Row, paths: list[str]) -> dict[str, dict]:
    if row.prepare:
        _run(name, "prepare", paths)
    turns: dict[str, list[dict]] = {contender: [] for contender in row.contenders}
    wanted = None
    for _ in range(row.rounds):
        for contender, own in turns.items():
            own.append(json.loads(_run(name, contender, paths).splitlines()[-1]))
            if (device := own[-1]["device"]) != next(iter(turns.values()))[0]["device"]:
                sys.exit(f"{name}: {contender} ran on the {device}, and the first contender did not")
            if (answer := own[-1]["answer"]) is not None:
                wanted = answer if wanted is None else wanted
                tolerance = max(row.tolerance, BFLOAT16_TOLERANCE * np.abs(wanted).max() * (device == "GPU"))
                if not (gap := np.abs(np.subtract(answer, wanted)).max()) <= tolerance:
                    sys.exit(f"{name}: the answer of {contender} is off by {gap:g}")
    seconds = {
        key: statistics.median(lap for turn in own for lap in turn["seconds"]) for key, own in turns.items()
    }
    return {
        contender: {
            "seconds": seconds[contender],
            "ratio": seconds[contender] / next(iter(seconds.values())),
            "peak_mb": max(turn["peak_mb"] for turn in own),
            "answer_compared": own[0]["answer"] is not None,
            "device": own[0]["device"],
            "versions": own[0]["versions"],
        }
        for contender, own in turns.items()
    }


def _run(row: str, contender: str, paths: list[str]) -> str:
    command = [sys.executable, "-m", "tools.benchmarks.turn", row, contender, *paths]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        sys.exit(f"{row}: {contender} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def _show(row: Row, results: dict[str, dict]) -> None:
    print(row.title)
    for contender, result in results.items():
        versions = ", ".join(" ".join(each) for each in result["versions"].items())
        figures = "{seconds:10.5f} s{ratio:8.2f}x{peak_mb:8.0f} MB  {device}".format(**result)
        print(
            f"  {contender:32}{figures}  {versions}" + "; same answer" * result["answer_compared"], flush=True
        )


if __name__ == "__main__":
    cyclopts.run(main)
