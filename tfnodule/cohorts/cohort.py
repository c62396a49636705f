"""What every layout is read into: scans with their patients, folds, labels and nodules."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from tfnodule.errors import InputError
from tfnodule.scans.grid import Grid

if TYPE_CHECKING:
    from tfnodule.scans.lungs import Lungs

UNDECIDED_RATING = 3
"""The middle of LIDC's scale from 1 (highly unlikely to be malignant) to 5 (highly suspicious)."""
EXAMPLES_IN_A_NOTE = 3
NO_FOLD = -1
"""The fold of a case whose layout gives none, until `read_cohort` has dealt them."""


@dataclass(frozen=True)
class Nodule:
    """An annotated nodule, in world millimetres."""

    centre_xyz: tuple[float, ...]
    diameter_mm: float
    ratings: tuple[int, ...] = ()
    """Each reader's malignancy rating, from 1 to 5."""
    source: str = field(default="", compare=False, kw_only=True)
    """The file and row that give it."""

    @property
    def malignant(self) -> bool | None:
        """Whether the mean rating is above 3; `None` at exactly 3, or without ratings."""
        if not self.ratings or fmean(self.ratings) == UNDECIDED_RATING:
            return None
        return fmean(self.ratings) > UNDECIDED_RATING

    @property
    def bounds(self) -> np.ndarray:
        """(2, 3): the lowest and the highest world (x, y, z) that its mask can reach."""
        return np.add(self.centre_xyz, [[-self.diameter_mm / 2], [self.diameter_mm / 2]])

    def mask_on(self, grid: Grid) -> np.ndarray:
        """Which voxels are in the nodule, (z, y, x). Meant for a small grid that covers `bounds`."""
        return self._contains(grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1)))

    def _contains(self, world_xyz: np.ndarray) -> np.ndarray:
        return np.linalg.norm(world_xyz - self.centre_xyz, axis=-1) <= self.diameter_mm / 2


@dataclass(frozen=True)
class Case:
    """One scan of a cohort: `read_scan(case.path, series=case.series)`."""

    id: str
    path: Path
    patient: str
    fold: int
    label: int | None
    series: str | None = None
    nodules: tuple[Nodule, ...] | None = None
    """`None` if the scan is not annotated; empty if it is, and has no nodule."""
    patient_name: str = ""
    """`patient`, if a table gave it. One that is only a file's name says nothing in another cohort."""

    def nodules_outside(self, lungs: "Lungs") -> int:
        return sum(not lungs.contains(nodule.centre_xyz) for nodule in self.nodules or ())

    def check_nodules(self, grid: Grid) -> None:
        """Refuses a nodule outside the scan: it belongs to another, or is not in world millimetres."""
        for nodule in self.nodules or ():
            if not grid.contains(nodule.centre_xyz):
                position = ", ".join(f"{value:.1f}" for value in nodule.centre_xyz)
                raise InputError(
                    f"{nodule.source or self.path}: the nodule at ({position}) lies outside scan "
                    f"{self.id!r}; coordinates must be world millimetres (LPS)"
                )


@dataclass(frozen=True)
class Cohort:
    """Labelled scans, in the order of their ids."""

    name: str
    cases: tuple[Case, ...]
    label_meaning: str
    """What label 1 says of a scan: "cancer", "suspicion", "nodule", or a table's own word."""
    notes: tuple[str, ...] = ()
    """What was left out or assumed in reading."""
    id: str = ""
    """A hash of its scans, patients and folds, before another table of labels left any out."""


def suspicion(nodules: Iterable[Nodule]) -> int:
    """A scan's label by its ratings: 1 if any nodule is rated malignant."""
    return int(any(nodule.malignant for nodule in nodules))


def counted(what: str, names: Collection[str]) -> list[str]:
    """A note that counts `names` and shows the first few, or no note if there are none."""
    shown = ", ".join(map(repr, sorted(names)[:EXAMPLES_IN_A_NOTE]))
    more = ", ..." if len(names) > EXAMPLES_IN_A_NOTE else ""
    return [f"{what}: {len(names):,} ({shown}{more})"] if names else []
