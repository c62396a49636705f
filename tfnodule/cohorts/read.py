"""From a folder or a table to a Cohort, whatever its layout."""

from dataclasses import replace
from pathlib import Path

from tfnodule.cohorts.annotations import read_annotations
from tfnodule.cohorts.cohort import NO_FOLD, Case, Cohort, counted
from tfnodule.cohorts.folders import absolute
from tfnodule.cohorts.folds import deal_folds
from tfnodule.cohorts.ids import id_key
from tfnodule.cohorts.kdsb import find_labels, looks_like_kdsb, names_folders, read_kdsb
from tfnodule.cohorts.lidc import looks_like_lidc, read_lidc
from tfnodule.cohorts.listing import read_listing
from tfnodule.cohorts.luna16 import looks_like_luna16, read_luna16
from tfnodule.cohorts.tables import read_labels
from tfnodule.errors import InputError
from tfnodule.files import sha256_of_text
from tfnodule.settings import LayoutName

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def guess_layout(path: Path, labels: Path | None = None, label_name: str | None = None) -> LayoutName | None:
    """The layout of the cohort at `path`; `None` for anything else, such as a scan, a record set or a run."""
    path = absolute(path)
    if not path.is_dir():
        return "table" if path.suffix.lower() in TABLE_SUFFIXES else None
    if looks_like_kdsb(path):
        return "kdsb"
    if looks_like_luna16(path):
        return "luna16"
    if looks_like_lidc(path):
        return "lidc"
    return "kdsb" if labels and names_folders(labels, path, label_name) else None


def read_cohort(
    layout: LayoutName,
    source: Path,
    *,
    labels: Path | None = None,
    annotations: Path | None = None,
    label_name: str | None = None,
) -> Cohort:
    """The labelled scans at `source`, in folds. No pixels are read.

    `labels` is a table of ids and labels to use in place of the layout's own. `annotations` is a table of
    nodules in LUNA16's form, or for LIDC a folder of its XML. `label_name` says what label 1 means.
    """
    source = absolute(source)
    if layout != "table" and not source.is_dir():
        raise InputError(f"{source}: {'not a' if source.exists() else 'no such'} folder")
    if layout == "table" and source.is_dir():
        raise InputError(
            f"{source}: is a folder, not a table of `path,label`; for patients' folders and a table of "
            "`id,label`, the layout is `kdsb`, with --labels"
        )
    match layout:
        case "luna16":
            cohort = read_luna16(source, annotations)
        case "lidc":
            cohort = read_lidc(source, annotations)
        case "kdsb":
            cohort, labels = read_kdsb(source), labels or find_labels(source)
        case "table":
            cohort = read_listing(source, label_name)
    if layout != "kdsb":  # Other labels, or fewer, leave the layout's folds as they are.
        cohort = _in_folds(cohort)
    if labels:
        cohort = _with_labels(cohort, labels, label_name, meaning="cancer" if layout == "kdsb" else "label")
    if not cohort.cases:
        raise InputError("; ".join([f"{source}: no scan with a label", *cohort.notes]))
    if layout == "kdsb":
        cohort = _in_folds(cohort)
    if annotations and layout in ("kdsb", "table"):
        cohort = _with_nodules(cohort, annotations)
    return replace(cohort, label_meaning=label_name or cohort.label_meaning)


def _with_labels(cohort: Cohort, table: Path, column: str | None, *, meaning: str) -> Cohort:
    """The scans that the table labels, by their own id or else their patient's."""
    labels = read_labels(table, column)
    cases = [replace(case, label=labels.get(case.id, labels.get(case.patient))) for case in cohort.cases]
    known = {name for case in cases for name in (case.id, case.patient)}
    unlabelled = [case.id for case in cases if case.label is None]
    notes = (
        *cohort.notes,
        *counted(f"scans without a row in {table.name}, left out", unlabelled),
        *counted(f"ids in {table.name} without a scan", labels.keys() - known),
    )
    labelled = tuple(case for case in cases if case.label is not None)
    return replace(cohort, cases=labelled, label_meaning=meaning, notes=notes)


def _with_nodules(cohort: Cohort, table: Path) -> Cohort:
    nodules = read_annotations(table)
    ids = {case.id for case in cohort.cases}
    if ids.isdisjoint(nodules):
        raise InputError(f"{table}: no seriesuid is the id of a scan in the cohort, such as {min(ids)!r}")
    # A positive scan without a row more likely lacks its annotation than a nodule.
    cases = [replace(case, nodules=nodules.get(case.id, None if case.label else ())) for case in cohort.cases]
    clear = [case.id for case in cases if case.nodules == ()]
    unannotated = [case.id for case in cases if case.nodules is None]
    notes = (
        *cohort.notes,
        *counted(f"negative scans without a row in {table.name}, taken to have no nodule", clear),
        *counted(f"positive scans without a row in {table.name}, taken as not annotated", unannotated),
        *counted(f"ids in {table.name} without a scan", nodules.keys() - ids),
    )
    return replace(cohort, cases=tuple(cases), notes=notes)


def _in_order(cases: tuple[Case, ...]) -> tuple[Case, ...]:
    by_id: dict[str, Case] = {}
    for case in cases:
        if (other := by_id.setdefault(id_key(case.id), case)) is not case:
            raise InputError(f"{case.path}: has the same id as {other.path}; remove or rename one")
    return tuple(sorted(cases, key=lambda case: case.id))


def _in_folds(cohort: Cohort) -> Cohort:
    folds = deal_folds((case.patient, case.label or 0) for case in cohort.cases)
    cases = tuple(
        replace(case, fold=folds[case.patient]) if case.fold == NO_FOLD else case
        for case in _in_order(cohort.cases)
    )
    return replace(
        cohort, cases=cases, id=sha256_of_text([(case.id, case.patient, case.fold) for case in cases])
    )
