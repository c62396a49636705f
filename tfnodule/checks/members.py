"""What is said of a group of scans, whether they are still a cohort or already records."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Protocol

from tfnodule.checks.summary import tally
from tfnodule.cohorts.cohort import counted
from tfnodule.runs.seen import identifying


class Member(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def patient(self) -> str: ...
    @property
    def fold(self) -> int: ...
    @property
    def label(self) -> int | None: ...


def class_counts(members: Sequence[Member], label_meaning: str) -> dict[str, object]:
    return {
        "Scans": len(members),
        "Patients": len({member.patient for member in members}),
        f"Labels ({label_meaning})": tally(member.label for member in members),
        "Scans by fold": tally(member.fold for member in members),
    }


def grouped_notes(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Each distinct note once, with the scans that have it."""
    scans = defaultdict(list)
    for scan_id, own in notes.items():
        for note in own:
            scans[note].append(scan_id)
    return [line for note, ids in scans.items() for line in counted(f"{note}; scans", ids)]


def duplicates(members: Sequence[Member], hashes: Mapping[str, Sequence[str]]) -> list[str]:
    """Scans that count as different patients, yet have the same voxels, series UID or PatientID."""
    telling = identifying([(member.patient, hashes[member.id]) for member in members if member.id in hashes])
    first: dict[str, Member] = {}
    pairs = {}
    for member in members:
        for each in filter(telling.__contains__, hashes.get(member.id, ())):
            if (other := first.setdefault(each, member)).patient != member.patient:
                pairs[other.id, member.id] = (other.fold, member.fold)
    return [
        f"{a!r} (fold {fold_a}) and {b!r} (fold {fold_b}) are duplicates, but count as two patients"
        for (a, b), (fold_a, fold_b) in pairs.items()
    ]
