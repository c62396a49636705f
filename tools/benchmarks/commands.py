"""Whole commands, from the shell."""

import os
import subprocess
import sys
from pathlib import Path
from shutil import rmtree

from tfnodule.cohorts.tables import write_table
from tfnodule.records.record_set import RecordSet
from tools.benchmarks.turn import Inputs, Turn, laps


def keep_to(cores: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])


def listing(inputs: Inputs) -> Path:
    """A cohort table of the scans, whose labels mean nothing."""
    rows = ([path, number % 2, number, number % 10] for number, path in enumerate(inputs.scans))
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
    return Turn([seconds / len(inputs.scans)], checksum, ["tensorflow"])
