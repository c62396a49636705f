"""Every command on an input and on one ten times as large: `python -m tools.growth SCAN WORK`."""

import os
import pty
import select
import subprocess
import sys
import termios
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cyclopts
import psutil

from tfnodule.cohorts.phantoms import write_kdsb, write_luna16
from tfnodule.scans.read import read_scan
from tfnodule.scans.write import write_metaimage

PATIENTS = 20
SIZES = (1, 10)
METHODS = ("luna-net", "grid", "ngcnn")
COMMANDS = (
    "check kdsb",
    "convert kdsb kdsb --out patients",
    "fit patient patients --epochs 1 --out run",
    "tune patient patients --epochs 1 --trials 2 --scorer compact --out search",
    "evaluate run run patients",
    "export run",
    "predict kdsb/stage1/* --model run --out result",
    "evaluate patients result/patients.csv --labels kdsb/stage1_labels.csv",
    "convert luna16 luna16 --records volumes --out volumes",
    "crossval finder volumes --folds 2 --epochs 1 --out finders",
    *(f"demo --method {method} --epochs 1 --patients $PATIENTS --out {method}" for method in METHODS),
    "predict scan.mhd --out by-bundled",
    *(f"predict scan.mhd --model ../1/{method}/run --out by-{method}" for method in METHODS),
)


def main(scan: Path, work: Path, /, *, only: str = "") -> None:
    """Print each command's time, its processes' peak memory, and its longest silence on a terminal.

    Args:
        scan: A real one. The large input is this with ten times the slices, and ten times the phantoms.
        work: An empty folder.
        only: The commands that hold these words.
    """
    folders = [_with_inputs(work / str(size), scan, size) for size in SIZES]
    for command in (each for each in COMMANDS if only in each):
        figures = [
            _watch(command, folder, size * PATIENTS) for size, folder in zip(SIZES, folders, strict=True)
        ]
        print(f"{command:80}", *figures, sep=" | ", flush=True)


def _with_inputs(folder: Path, path: Path, size: int) -> Path:
    if not (folder / "scan.mhd").exists():
        for seed, (name, write) in enumerate({"kdsb": write_kdsb, "luna16": write_luna16}.items()):
            write(folder / name, count=size * PATIENTS, seed=100 + seed, workers=psutil.cpu_count() or 1)
        scan = read_scan(path)
        (slices, *plane), (step_mm, *pixel_mm) = scan.hu.shape, scan.spacing
        grid = replace(scan.grid, shape=(size * slices, *plane), spacing=(step_mm / size, *pixel_mm))
        write_metaimage(scan.on_grid(grid), folder / "scan.mhd")
    return folder


def _watch(command: str, folder: Path, patients: int) -> str:
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    line, environment = f"{sys.executable} -m tfnodule {command}", os.environ | {"PATIENTS": str(patients)}
    start = heard = time.monotonic()
    process = psutil.Popen(line, shell=True, cwd=folder, env=environment, stdout=terminal, stderr=terminal)
    peak, silence, said = 0, 0.0, b""
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(True))))
        time.sleep(0.1)
        silence = max(silence, time.monotonic() - heard)
        while select.select([screen], [], [], 0)[0]:
            said, heard = said + os.read(screen, 2**16), time.monotonic()
    if process.returncode:
        raise subprocess.SubprocessError(f"{command}: {said[-500:].decode(errors='replace')}")
    return f"{time.monotonic() - start:6.1f} s {peak / 1e9:4.1f} GB, silent {silence:4.1f} s"


if __name__ == "__main__":
    cyclopts.run(main)
