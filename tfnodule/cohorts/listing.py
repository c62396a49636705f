"""A cohort as a table: `path,label`, with optional `id`, `patient`, `fold` and `series`."""

import os
from contextlib import suppress
from pathlib import Path

from tfnodule.cohorts.cohort import NO_FOLD, Case, Cohort, counted
from tfnodule.cohorts.columns import Column
from tfnodule.cohorts.folds import FOLDS
from tfnodule.cohorts.ids import id_key, unique_ids
from tfnodule.cohorts.sheets import read_columns
from tfnodule.cohorts.tables import LABEL_NAMES, one_each
from tfnodule.errors import InputError
from tfnodule.scans.read import read_patient_id

OPTIONAL_COLUMNS = ("id", ("patient", "patient_id"), "fold", ("series", "series_uid"))
_ASK = "so each counts as a patient of its own; add a `patient` column if anyone has more than one scan"


def read_listing(table: Path, label_name: str | None) -> Cohort:
    label_names = tuple(dict.fromkeys([label_name or "label", "label", *LABEL_NAMES]))
    columns = read_columns(table, ["path", label_names], OPTIONAL_COLUMNS)
    written = columns["path"].texts()
    paths = [_located(text, table) for text in written]
    labels = columns[label_names[0]].labels()
    blank = [""] * len(paths)
    ids, patients, series = (
        columns[name].texts(allow_empty=True) if name in columns else blank
        for name in ("id", "patient", "series")
    )
    folds = _folds(columns["fold"]) if "fold" in columns else [NO_FOLD] * len(paths)

    # Rows that name one scan, by whatever path, must agree; then the first stands for all.
    scans = [f"{os.path.realpath(path)} {uid}".rstrip() for path, uid in zip(paths, series, strict=True)]
    for name, values in {label_names[0]: labels, "id": ids, "patient": patients, "fold": folds}.items():
        if name in columns:
            one_each(scans, values, columns[name])
    first = {scan: index for index, scan in reversed(list(enumerate(scans)))}
    rows = sorted(first.values(), key=lambda index: (paths[index], series[index]))

    # Names come from every row, so that a scan keeps its id when a namesake goes missing.
    names = dict(zip(rows, unique_ids(paths[index] for index in rows), strict=True))
    ids_by_row = {index: ids[index] or names[index] for index in rows}
    _refuse_shared_ids(ids_by_row, columns["path"])
    missing = {index for index in rows if not os.path.exists(paths[index])}
    notes = counted("rows without a scan", [f"row {columns['path'].rows[i]}: {written[i]}" for i in missing])
    rows = [index for index in rows if index not in missing]

    dicom_ids = {index: _patient_id(paths[index], series[index]) for index in rows if not patients[index]}
    nameless = [ids_by_row[index] for index, patient in dicom_ids.items() if not patient]
    notes += counted(f"scans without a PatientID, {_ASK}", nameless)
    named = [index for index, patient in dicom_ids.items() if patient]
    if len(named) > 1 and len(set(patients) - {""} | {dicom_ids[index] for index in named}) == 1:
        notes.append(f"the scans all have the same PatientID, {_ASK}")
        dicom_ids = {}

    cases = []
    for i in rows:
        patient = patients[i] or dicom_ids.get(i) or ids_by_row[i]
        cases.append(Case(ids_by_row[i], paths[i], patient, folds[i], labels[i], series[i] or None))
    if "fold" in columns:
        one_each([case.patient for case in cases], [case.fold for case in cases], columns["fold"].at(rows))
    return Cohort(table.stem, tuple(cases), "label", tuple(notes))


def _located(text: str, table: Path) -> Path:
    return table.parent / os.path.expanduser(text.replace("\\", "/"))


def _folds(column: Column) -> list[int]:
    if not any(column.texts(allow_empty=True)):
        return [NO_FOLD] * len(column.cells)
    folds = column.numbers().tolist()
    for index, fold in enumerate(folds):
        if fold not in range(FOLDS):
            raise column.refusal(index, f"a whole number from 0 to {FOLDS - 1}")
    return [int(fold) for fold in folds]


def _refuse_shared_ids(ids: dict[int, str], column: Column) -> None:
    first: dict[str, int] = {}
    for index in sorted(ids):
        if (earlier := first.setdefault(id_key(ids[index]), index)) != index:
            raise InputError(
                f"{column.where(index)}: id {ids[index]!r} is also that of another scan, in row "
                f"{column.rows[earlier]}; a patient's scans share `patient`, not `id`"
            )


def _patient_id(path: Path, series: str) -> str:
    # A scan that cannot be read must not stop the others. It is reported when its pixels are needed.
    with suppress(InputError):
        return read_patient_id(path, series=series or None)
    return ""
