"""Whole commands, from the shell."""

import os
import subprocess
import sys
from pathlib import Path
from shutil import copytree, rmtree

from tfnodule.cohorts.tables import write_table
from tfnodule.records.record_set import RecordSet
from tools.benchmarks.turn import Inputs, Turn, laps

COPIES = 3
"""Of each scan. With ten alone, loading TensorFlow is a third of the time."""


def keep_to(cores: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])


def listing(inputs: Inputs) -> Path:
    """A cohort table of the scans, each under several names. Its labels mean nothing."""
    rows = []
    for number, scan in enumerate(COPIES * inputs.scans):
        if not (path := inputs.work / f"scan{number}").exists():
            copytree(scan, path, copy_function=os.symlink)
        rows.append([path, number % 2, path.name, number % 10])
    write_table(inputs.work / "scans.csv", ["path", "label", "patient", "fold"], rows)
    return inputs.work / "scans.csv"


def convert(inputs: Inputs, *, cores: int) -> Turn:
    keep_to(cores)
    rmtree(inputs.records, ignore_errors=True)
    words = ["convert", "table", listing(inputs), "--workers", cores, "--out", inputs.records]
    (seconds,) = laps(
        lambda: subprocess.run([sys.executable, "-m", "tfnodule", *map(str, words)], check=True), 1
    )
    checksum = int(RecordSet.open(inputs.records).id[:8], 16)
    return Turn([seconds / COPIES / len(inputs.scans)], checksum, ["tensorflow"])
