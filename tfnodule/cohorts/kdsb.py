"""The Kaggle Data Science Bowl 2017: `stage1/<id>/*.dcm`, with `stage1_labels.csv`."""

from pathlib import Path

from tfnodule.cohorts.cohort import NO_FOLD, Case, Cohort
from tfnodule.cohorts.folders import first_file
from tfnodule.cohorts.tables import read_labels
from tfnodule.errors import InputError
from tfnodule.scans.sources import is_clutter

LABELS = "stage1_labels.csv"
SCANS = "stage1"


def looks_like_kdsb(source: Path) -> bool:
    if (source / SCANS).is_dir() or (source / LABELS).is_file():
        return True
    beside = source.parent / LABELS
    return beside.is_file() and names_folders(beside, source)


def names_folders(labels: Path, source: Path, label_name: str | None = None) -> bool:
    ids = {folder.name for folder in _patient_folders(source)}
    return bool(ids) and not ids.isdisjoint(read_labels(labels, label_name))


def find_labels(source: Path) -> Path:
    labels = first_file(LABELS, [source, source / SCANS, source.parent])
    if labels is None:
        raise InputError(f"{source}: no {LABELS} in this folder or beside it; name it as `labels`")
    return labels


def read_kdsb(source: Path) -> Cohort:
    """The patients, not yet labelled."""
    cases = tuple(Case(path.name, path, path.name, NO_FOLD, None) for path in _patient_folders(source))
    if not cases:
        raise InputError(f"{source}: no patients' folders ({SCANS}/<id>/) in this folder")
    return Cohort("kdsb", cases, "cancer")


def _patient_folders(source: Path) -> list[Path]:
    # Unpacking the archive into a folder of its own gives stage1/stage1.
    folder = next(at for at in (source / SCANS / SCANS, source / SCANS, source) if at.is_dir())
    return [path for path in folder.iterdir() if path.is_dir() and not is_clutter(path.name)]
