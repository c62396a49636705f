"""The scans to learn from, written as an ordinary cohort: a table of files, and their annotations."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np

from tfnodule.cohorts.cohort import Case, Nodule
from tfnodule.cohorts.read import read_cohort
from tfnodule.cohorts.tables import POINT_HEADER, write_table
from tfnodule.errors import InputError
from tfnodule.files import sha256_of_text
from tfnodule.scans.read import read_scan
from tfnodule.scans.scan import Scan
from tfnodule.scans.write import write_metaimage
from tfnodule.workers import run_each
from tools.bundled.columns import column
from tools.bundled.grafts import Grafting, Host
from tools.bundled.scanners import rescan
from tools.bundled.stacks import Stack, read_stacks

ANNOTATIONS = "annotations.csv"
FEWEST_READERS = 2
"""What one reader alone calls a nodule is too often a scar."""
GRAFTS, STREAKS = 30, 8
"""In a scan. That leaves most of a finder's 100 proposals to its mistakes."""
STACKS_PER_COLUMN = 40
THICK_MM = 1.9


@dataclass(frozen=True)
class Data:
    """The real scans and nodules, in folds by patient."""

    lidc: Path
    slices: Path
    folds: int

    @cached_property
    def cases(self) -> list[Case]:
        return sorted(read_cohort("lidc", self.lidc).cases, key=lambda case: case.patient)

    def fold_of(self, patient: str) -> int:
        hosts = [case.patient for case in self.cases]
        return (hosts.index(patient) if patient in hosts else int(sha256_of_text(patient), 16)) % self.folds

    def stacks(self, fold: int, fewest_readers: int = FEWEST_READERS) -> list[Stack]:
        return [
            stack
            for stack in read_stacks(self.slices)
            if self.fold_of(stack.patient) == fold and len(stack.ratings) >= fewest_readers
        ]


def alike(stacks: Iterable[Stack]) -> Iterator[list[Stack]]:
    """Groups of about one spacing, each enough for a column."""
    for _, group in groupby(sorted(stacks, key=lambda stack: stack.spacing), lambda stack: stack.spacing[0]):
        members: list[Stack] = []
        for stack in group:
            if members and (
                len(members) == STACKS_PER_COLUMN or stack.spacing[1] > 1.12 * members[0].spacing[1]
            ):
                yield members
                members = []
            members.append(stack)
        yield members


@dataclass(frozen=True)
class _Job:
    data: Data
    fold: int
    path: Path
    host: Case | None = None
    column: int = 0


def write_cohort(data: Data, out: Path, *, copies: int) -> None:
    """`copies` grafted scans from each whole one, and every stack once in a column."""
    jobs = [
        _Job(data, fold, out / f"fold{fold}-{case.patient}-{copy}.mhd", host=case)
        for case in data.cases
        for fold in [data.fold_of(case.patient)]
        for copy in range(copies)
    ] + [
        _Job(data, fold, out / f"fold{fold}-column-{index}.mhd", column=index)
        for fold in range(data.folds)
        for index, _ in enumerate(alike(data.stacks(fold)))
    ]
    named = {job.path.stem: job for job in jobs}
    nodules, failures = run_each(_write_scan, named, "Making scans", workers=None, networks=False)
    if failures:
        raise InputError(str(failures))
    write_table(
        out / ANNOTATIONS,
        [*POINT_HEADER, "diameter_mm", "mal_details"],
        ([name, *n.centre_xyz, n.diameter_mm, list(n.ratings)] for name in nodules for n in nodules[name]),
    )


def write_listing(scans: Path, folds: Collection[int], out: Path) -> Path:
    """The cohort table of those folds' scans."""
    paths = ((path, fold) for fold in folds for path in sorted(scans.resolve().glob(f"fold{fold}-*.mhd")))
    rows = ([path, 1, path.stem, fold] for path, fold in paths)
    write_table(out / "scans.csv", ["path", "label", "patient", "fold"], rows)
    return out / "scans.csv"


def _write_scan(job: _Job) -> list[Nodule]:
    rng, stacks = np.random.default_rng(int(sha256_of_text(job.path.stem), 16)), job.data.stacks(job.fold)
    if job.host:
        scan, nodules = _grafted(_host(job.host, job.data), stacks, rng)
    else:
        scan, nodules = column(list(alike(stacks))[job.column], rng)
        scan = rescan(scan, rng, thicken=False) if rng.random() < 0.5 else scan
    write_metaimage(scan, job.path)
    return [nodule for nodule in nodules if scan.grid.contains(nodule.centre_xyz)]


@lru_cache(maxsize=1)
def _host(case: Case, data: Data) -> Host:
    """With all that any reader outlined, so that none of it is taught as a mistake."""
    scan = read_scan(case.path, series=case.series)
    own = [stack for stack in read_stacks(data.slices) if stack.series_uid == scan.series_uid]
    return Host.of(scan, [stack.nodule(stack.centre_in(scan)) for stack in own])


def _grafted(host: Host, stacks: list[Stack], rng: np.random.Generator) -> tuple[Scan, list[Nodule]]:
    grafting = Grafting(host, rng)
    # Thin slices can be made from thin ones alone, so thick ones use up the other donors.
    is_thick = grafting.spacing[0] > THICK_MM
    odds = np.array(
        [(2 * is_thick if s.spacing[0] > THICK_MM else 1) * len(s.ratings) for s in stacks], float
    )
    for index in rng.choice(len(stacks), GRAFTS, replace=False, p=odds / odds.sum()):
        grafting.add_nodule(stacks[index])
    large = [stack for stack in stacks if stack.diameter_mm > 8 and stack.to_wall_yx is None]
    for index in rng.choice(len(large), STREAKS):
        grafting.add_streak(large[index])
    return rescan(grafting.scan, rng, thicken=rng.random() < 0.4), grafting.nodules
