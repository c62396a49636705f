"""A cohort as a table: `path,label`, with optional `id`, `patient`, `fold` and `series`."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tfnodule.cohorts.cohort import NO_FOLD, Case, Cohort, counted
from tfnodule.cohorts.columns import Column
from tfnodule.cohorts.folds import FOLDS
from tfnodule.cohorts.ids import id_key, unique_ids
from tfnodule.cohorts.sheets import read_columns
from tfnodule.cohorts.tables import LABEL_NAMES, PATIENT_NAMES, one_each
from tfnodule.errors import InputError
from tfnodule.scans.read import read_patient_id

OPTIONAL_COLUMNS = ("id", PATIENT_NAMES, "fold", ("series", "series_uid"))
_ASK = "so each counts as a patient of its own; add a `patient` column if anyone has more than one scan"


def read_listing(table: Path, label_name: str | None) -> Cohort:
    """The labels are in the column `label_name`, if the table has it, and otherwise in `label`."""
    label_names = (label_name or "label", "label", *LABEL_NAMES)
    columns = read_columns(table, ["path", label_names], OPTIONAL_COLUMNS)
    columns["label"] = columns.pop(label_names[0])
    paths = columns["path"]
    # Ids are settled first, so that a scan keeps its own when a namesake goes missing.
    cases = _with_ids(_cases(table, columns), paths)
    missing = [index for index, case in cases.items() if not _exists(case.path)]
    notes = counted("rows without a scan", [f"row {paths.rows[at]}: {paths.cells[at]}" for at in missing])
    for index in missing:
        del cases[index]
    patients, patient_notes = _patients(cases)
    if "fold" in columns:
        one_each([*patients.values()], [case.fold for case in cases.values()], columns["fold"].at([*cases]))
    found = tuple(replace(case, patient=patients[index]) for index, case in cases.items())
    return Cohort(table.stem, found, "label", (*notes, *patient_notes))


def read_scans(table: Path) -> list[Case]:
    """The scans of a table that needs no labels, without folds."""
    columns = read_columns(table, ["path"], OPTIONAL_COLUMNS)
    return list(_with_ids(_cases(table, columns), columns["path"]).values())


def _cases(table: Path, columns: dict[str, Column]) -> dict[int, Case]:
    """Each scan as the table gives it, by the index of its first row."""
    paths = [table.parent / _portable(text) for text in columns["path"].texts()]
    ids, patients, series = (
        columns[name].texts(allow_empty=True) if name in columns else [""] * len(paths)
        for name in ("id", "patient", "series")
    )
    labels: list = columns["label"].labels() if "label" in columns else [None] * len(paths)
    folds = _folds(columns["fold"]) if "fold" in columns else [NO_FOLD] * len(paths)
    # Rows that name one scan, by whatever path, must agree.
    scans = [f"{os.path.realpath(path)} {uid}".rstrip() for path, uid in zip(paths, series, strict=True)]
    agreed: dict[str, list] = {"label": labels, "id": ids, "patient": patients, "fold": folds}
    for name in filter(columns.__contains__, agreed):
        one_each(scans, agreed[name], columns[name])
    first = {scan: index for index, scan in reversed([*enumerate(scans)])}
    return {
        at: Case(
            ids[at],
            paths[at],
            patients[at],
            folds[at],
            labels[at],
            series[at] or None,
            patient_name=patients[at],
        )
        for at in sorted(first.values())
    }


def _portable(text: str) -> Path:
    path = Path(text.replace("\\", "/"))
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _exists(path: Path) -> bool:
    # A name that is too long, or a folder that may not be entered, raises.
    with suppress(OSError):
        return path.exists()
    return False


def _folds(column: Column) -> list[int]:
    if not any(column.texts(allow_empty=True)):
        return [NO_FOLD] * len(column.cells)
    folds = column.numbers().tolist()
    for index, fold in enumerate(folds):
        if fold not in range(FOLDS):
            raise column.refusal(index, f"a whole number from 0 to {FOLDS - 1}")
    return [int(fold) for fold in folds]


def _with_ids(cases: dict[int, Case], column: Column) -> dict[int, Case]:
    unnamed = sorted((at for at in cases if not cases[at].id), key=lambda at: cases[at].series or "")
    names = dict(zip(unnamed, unique_ids(cases[at].path for at in unnamed), strict=True))
    named = {index: replace(case, id=case.id or names[index]) for index, case in cases.items()}
    first: dict[str, int] = {}
    for index, case in named.items():
        if (earlier := first.setdefault(id_key(case.id), index)) != index:
            raise InputError(
                f"{column.where(index)}: id {case.id!r} is also that of another scan, in row "
                f"{column.rows[earlier]}; a patient's scans share `patient`, not `id`"
            )
    return named


def _patients(cases: dict[int, Case]) -> tuple[dict[int, str], list[str]]:
    """Each scan's patient (the table's, or else its PatientID, or else its own id), and notes."""
    from_dicom = {index: _patient_id(case) for index, case in cases.items() if not case.patient}
    nameless = [cases[index].id for index, patient in from_dicom.items() if not patient]
    notes = counted(f"scans without a PatientID, {_ASK}", nameless)
    given = [patient for patient in from_dicom.values() if patient]
    if len(given) > 1 and len(set(given)) == 1:
        notes.append(f"{len(given):,} scans all have the same PatientID, {_ASK}")
        from_dicom = {}
    return {index: case.patient or from_dicom.get(index) or case.id for index, case in cases.items()}, notes


def _patient_id(case: Case) -> str:
    # A scan that cannot be read must not stop the others. It is reported when its pixels are needed.
    with suppress(InputError):
        return read_patient_id(case.path, series=case.series)
    return ""
