"""LUNA16: `subset0` to `subset9` of MetaImage scans, with `annotations.csv`."""

import re
from pathlib import Path

from tfnodule.cohorts.annotations import Annotations, read_annotations, with_ratings
from tfnodule.cohorts.cohort import NO_FOLD, Case, Cohort, counted, suspicion
from tfnodule.cohorts.folders import first_file, walk
from tfnodule.errors import InputError
from tfnodule.scans.read import IMAGE_SUFFIXES, scan_name

ANNOTATIONS = "annotations.csv"
RATINGS = "annotations_with_malignancy.csv"
TABLE_FOLDERS = ("", "CSVFILES", "evaluationScript", "evaluationScript/annotations")
FEWEST_SUBSETS = 3
"""One each for training, validation and test."""

_SUBSET = re.compile(r"subset[ _-]?(\d)", re.IGNORECASE)
# The lung masks that come with LUNA16 have the same file names as the scans.
_MASKS = re.compile(r"seg[ _-]?lungs", re.IGNORECASE)


def looks_like_luna16(source: Path) -> bool:
    scans = _scans(source)
    in_subsets = any(fold != NO_FOLD for fold in scans.values())
    return in_subsets or (len(scans) > 1 and _table(ANNOTATIONS, source) is not None)


def read_luna16(source: Path, annotations: Path | None) -> Cohort:
    scans = _scans(source)
    if not scans:
        raise InputError(f"{source}: no LUNA16 scans (subset0/*.mhd and so on) in this folder")
    notes = []
    subsets = set(scans.values()) - {NO_FOLD}
    if subsets:
        outside = [str(path.relative_to(source)) for path, fold in scans.items() if fold == NO_FOLD]
        notes += counted("images outside the subsets, left out", outside)
        scans = {path: fold for path, fold in scans.items() if fold != NO_FOLD}
    if len(subsets) < FEWEST_SUBSETS:
        notes.append(f"fewer than {FEWEST_SUBSETS} subsets are here, so patients were dealt to new folds")
        scans = dict.fromkeys(scans, NO_FOLD)

    table, nodules = _nodules(source, annotations)
    rated = any(nodule.ratings for found in nodules.values() for nodule in found)
    cases = []
    for path, fold in scans.items():
        uid = scan_name(path)
        found = nodules.get(uid, ())
        cases.append(Case(uid, path, uid, fold, suspicion(found) if rated else int(bool(found)), None, found))
    ids = {case.id for case in cases}
    notes += counted(f"scans without a row in {table.name}, taken to have no nodule", ids - nodules.keys())
    notes += counted(f"ids in {table.name} without a scan", nodules.keys() - ids)
    if rated:
        unrated = [uid for uid in ids & nodules.keys() if not all(nodule.ratings for nodule in nodules[uid])]
        notes += counted("scans with an unrated nodule, which does not count as suspicious", unrated)
    return Cohort("luna16", tuple(cases), "suspicion" if rated else "nodule", tuple(notes))


def _scans(source: Path) -> dict[Path, int]:
    """Each image under `source` with its subset's number."""
    scans: dict[Path, int] = {}
    for folder, names in walk(source):
        parts = folder.relative_to(source.parent).parts
        if any(map(_MASKS.match, parts)):
            continue
        subset = next((int(match[1]) for match in map(_SUBSET.fullmatch, parts[::-1]) if match), NO_FOLD)
        scans |= {folder / name: subset for name in names if name.lower().endswith(IMAGE_SUFFIXES)}
    return scans


def _table(name: str, source: Path) -> Path | None:
    """The table of that name under `source`, or else beside it."""
    below = sorted((folder for folder, names in walk(source) if name in names), key=lambda at: len(at.parts))
    # Unpacking subset0.zip into a folder of its own gives subset0/subset0.
    above = source.parents[: 2 if source.name == source.parent.name else 1]
    return first_file(name, [*below, *(parent / folder for parent in above for folder in TABLE_FOLDERS)])


def _nodules(source: Path, annotations: Path | None) -> tuple[Path, Annotations]:
    ratings = first_file(RATINGS, [annotations.parent] if annotations else []) or _table(RATINGS, source)
    table = annotations or _table(ANNOTATIONS, source) or ratings
    if table is None:
        raise InputError(f"{source}: no {ANNOTATIONS} in this folder or beside it; name it as `annotations`")
    nodules = read_annotations(table)
    if ratings:
        nodules = with_ratings(nodules, read_annotations(ratings))
        if not any(nodule.ratings for found in nodules.values() for nodule in found):
            raise InputError(f"{ratings}: its mal_details rate none of the nodules in {table}")
    return table, nodules
