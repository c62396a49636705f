"""luna-net on phantoms at 400 negatives a positive: plain sampling beside the default, for equal steps.

Usage: python tools/imbalance.py FOLDER. It needs about 3.5 GB of disk space.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from tfnodule.cohorts.cohort import Case
from tfnodule.cohorts.phantoms import write_luna16
from tfnodule.cohorts.read import read_cohort
from tfnodule.cohorts.tables import POINT_HEADER, write_table
from tfnodule.scans.lungs import find_lungs
from tfnodule.scans.read import read_scan

PATIENTS = 60
NEGATIVES_PER_POSITIVE = 400
CLEARANCE_MM = 3


def candidates(case: Case, rng: np.random.Generator) -> Iterator[list[object]]:
    """The nodules, and as negatives what a detector would confuse with them: vessels, airways and pleura."""
    scan, nodules = read_scan(case.path).resample(1.0), case.nodules or ()
    among_air = ndimage.uniform_filter(scan.hu, 9) < -500
    places_xyz = scan.to_world(np.argwhere((scan.hu > -600) & among_air))
    places_xyz = places_xyz[find_lungs(scan, dilation_mm=3).contains(places_xyz)]
    for nodule in nodules:
        yield [case.id, *nodule.centre_xyz, 1]
        distances_mm = np.linalg.norm(places_xyz - nodule.centre_xyz, axis=1)
        places_xyz = places_xyz[distances_mm > nodule.diameter_mm / 2 + CLEARANCE_MM]
    for place_xyz in rng.choice(places_xyz, NEGATIVES_PER_POSITIVE * len(nodules), replace=False).tolist():
        yield [case.id, *place_xyz, 0]


def tfnodule(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "tfnodule", *map(str, arguments)], check=True)


def main(folder: Path) -> None:
    cohort, table, records = folder / "luna16", folder / "candidates.csv", folder / "records"
    if not cohort.exists():
        write_luna16(cohort, count=PATIENTS, seed=0, workers=2)
    rng, cases = np.random.default_rng(0), read_cohort("luna16", cohort).cases
    write_table(table, [*POINT_HEADER, "class"], (row for case in cases for row in candidates(case, rng)))
    cubes = ["--cube-size", 32, "--spacing-mm", 1, "--window-hu", -1000, 1000, "--negatives", 10_000]
    tfnodule(
        "convert",
        "luna16",
        cohort,
        "--records",
        "candidates",
        "--candidates",
        table,
        *cubes,
        "--out",
        records,
    )
    schedule = ["--scorer", "luna-net", "--epochs", 2, "--steps-per-epoch", 150, "--test-folds", 8, 9]
    for name, options in {"plain": ["--balance", 0, "--no-augment"], "default": []}.items():
        tfnodule("fit", "candidate", records, *schedule, *options, "--out", folder / name)
        tfnodule("evaluate", "run", folder / name, records)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
