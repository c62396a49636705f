"""The kinds of table that users bring, and the one writer of those that they get back."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from numbers import Number
from pathlib import Path
from typing import TypeVar

import numpy as np

from tfnodule.cohorts.columns import NEEDS_APOSTROPHE, Column
from tfnodule.cohorts.sheets import Names, read_columns, read_ids
from tfnodule.errors import InputError
from tfnodule.files import atomic

ID_NAMES = ("id", "seriesuid")
PATIENT_NAMES = ("patient", "patient_id")
LABEL_NAMES = ("cancer", "label", "suspicion", "nodule")
SCORE_NAMES = (*LABEL_NAMES, "score", "probability", *(f"phantom_{name}" for name in LABEL_NAMES))
SEEN = "seen_in_training"
FINDINGS, PATIENTS = "findings.csv", "patients.csv"
SERIES_NAMES = ("seriesuid", "id")
POINT_HEADER = ("seriesuid", "coordX", "coordY", "coordZ")
POINT_COLUMNS: tuple[Names, ...] = (SERIES_NAMES, *POINT_HEADER[1:])

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_SUMMARIES = ("total", "grand total", "sum", "average", "mean")
_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False, kw_only=True)
class Points:
    """The rows of a LUNA16 table: annotations, candidates or findings."""

    path: Path
    seriesuids: np.ndarray
    """(n,) of `str`."""
    centres_xyz: np.ndarray
    """(n, 3) world millimetres."""
    values: np.ndarray
    """(n,) floats: the diameters, classes or probabilities."""
    rows: np.ndarray
    """(n,) row numbers in the file."""

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def none(cls) -> "Points":
        empty = np.empty(0)
        return cls(path=Path(), seriesuids=empty, centres_xyz=np.empty((0, 3)), values=empty, rows=empty)

    def where(self, index: int) -> str:
        """The file and row of a point, to begin a message with."""
        return f"{self.path}, row {self.rows[index]}"

    def by_scan(self) -> dict[str, np.ndarray]:
        """The indices of each scan's points, in the file's order."""
        indices = defaultdict(list)
        for index, seriesuid in enumerate(self.seriesuids):
            indices[seriesuid].append(index)
        return {seriesuid: np.array(found) for seriesuid, found in indices.items()}


def read_points(path: Path, value_column: str | None = None) -> Points:
    """Reads `seriesuid,coordX,coordY,coordZ,<value_column>`. Without that column, the values are zero."""
    return as_points(*read_columns(path, [*POINT_COLUMNS, *filter(None, [value_column])]).values())


def as_points(ids: Column, x: Column, y: Column, z: Column, values: Column | None = None) -> Points:
    return Points(
        path=ids.path,
        seriesuids=np.array(_ids(ids), object),
        centres_xyz=np.stack([axis.numbers() for axis in (x, y, z)], axis=1),
        values=values.numbers() if values else np.zeros(len(ids.rows)),
        rows=ids.rows,
    )


def read_scan_list(path: Path) -> list[str]:
    """Reads LUNA16's `seriesuids.csv`, one id a row, with or without a header. A repeated id counts once."""
    return list(dict.fromkeys(read_ids(path, SERIES_NAMES)))


def read_labels(path: Path, column: str | None = None) -> dict[str, int]:
    """Reads `id,cancer` (or `column`, or another of `LABEL_NAMES`) to each id's 0 or 1."""
    ids, labels = read_columns(path, [ID_NAMES, (*filter(None, [column]), *LABEL_NAMES)]).values()
    return one_each(_ids(ids), labels.labels(), labels)


def read_seen(path: Path, id_names: Names) -> set[str]:
    """The ids that `predict` marked as seen in training. Other people's tables mark none."""
    ids, *marks = read_columns(path, [id_names], [SEEN]).values()
    return set(compress(ids.texts(), marks[0].labels())) if marks else set()


def read_patients(path: Path) -> dict[str, str]:
    """Each id's patient, if the table of labels has that column."""
    ids, *patients = read_columns(path, [ID_NAMES], [PATIENT_NAMES]).values()
    return dict(zip(ids.texts(), patients[0].texts(allow_empty=True), strict=True)) if patients else {}


def read_scores(path: Path, name: str | None = None) -> dict[str, float]:
    """Reads a submission, `id,cancer`, to each id's probability."""
    ids, column = read_columns(path, [ID_NAMES, (*filter(None, [name]), *SCORE_NAMES)]).values()
    scores = column.numbers()
    for index in np.flatnonzero((scores < 0) | (scores > 1)):
        raise column.refusal(int(index), "a probability from 0 to 1")
    return one_each(_ids(ids), scores.tolist(), column)


def _ids(column: Column) -> list[str]:
    ids = column.texts()
    if ids and ids[-1].lower() in _SUMMARIES:
        raise column.refusal(len(ids) - 1, "a scan's id; remove a spreadsheet's summary row")
    return ids


def one_each(keys: Sequence[str], values: Sequence[_Value], column: Column) -> dict[str, _Value]:
    """Each key's value, as read from `column`. Rows may repeat each other, but not disagree."""
    first: dict[str, int] = {}
    for index, key in enumerate(keys):
        earlier = first.setdefault(key, index)
        if values[index] != values[earlier]:
            raise InputError(
                f"{column.where(index)}: {key!r} has {column.name} {values[index]!r} here "
                f"and {values[earlier]!r} in row {column.rows[earlier]}"
            )
    return {key: values[index] for key, index in first.items()}


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Writes a CSV file, whole or not at all, in which no text can act as a formula. `None` is left empty."""
    with (
        atomic(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        plain = csv.writer(file, lineterminator="\n")
        quoted = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        for row in chain([header], rows):
            cells = [cell if cell is None or isinstance(cell, Number) else _inert(str(cell)) for cell in row]
            # Unquoted, these would start a new cell, and so perhaps a formula, in some spreadsheets.
            splits = any(isinstance(cell, str) and re.search("[;\t\r]", cell) for cell in cells)
            (quoted if splits else plain).writerow(cells)


def _inert(text: str) -> str:
    return f"'{text}" if NEEDS_APOSTROPHE.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text
