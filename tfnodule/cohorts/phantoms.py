"""Whole cohorts of phantoms, in the layouts of LUNA16 and of the Kaggle Data Science Bowl (KDSB)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from tfnodule.cohorts.tables import write_table
from tfnodule.errors import InputError
from tfnodule.files import atomic, write_text
from tfnodule.scans.phantom import make_phantom
from tfnodule.scans.phantom_nodules import Nodule, draw_ratings
from tfnodule.scans.scan import Scan
from tfnodule.scans.write import write_dicom, write_metaimage

MALIGNANT_SHARE = 0.4
SUBSETS = 10
ORIENTATIONS = ("LPS", "RAS", "LPS", "RPI", "LPS", "LAI", "PRS")
"""Taken in turn. Their number is prime, so each meets every subset."""

ANNOTATION_COLUMNS = ("seriesuid", "coordX", "coordY", "coordZ", "diameter_mm")
BOX_COLUMNS = tuple(f"bbox{corner}{axis}" for corner in ("Low", "High") for axis in "XYZ")
RATED_COLUMNS = (*ANNOTATION_COLUMNS, "mal_bool", "mal_details", *BOX_COLUMNS, "len_mal_details")

ScanWriter = Callable[[Scan, int, str], None]
"""Takes a scan, its subset and its orientation."""


@dataclass(frozen=True, kw_only=True)
class _Patient:
    """What the tables say about one phantom."""

    series_uid: str
    patient_id: str
    subset: int
    nodules: tuple[Nodule, ...]

    @property
    def malignant(self) -> bool:
        return any(nodule.malignant for nodule in self.nodules)


@contextmanager
def _new_folder(folder: Path) -> Iterator[Path]:
    if folder.is_file() or any(folder.glob("*")):
        raise InputError(f"{folder}: already holds something; phantoms need a new or empty folder")
    with atomic(folder.resolve()) as draft:
        yield draft


def _relabel(patient: _Patient, rng: np.random.Generator, *, malignant: bool) -> _Patient:
    """Rates one nodule, chosen at random, as malignant, or else none."""
    chosen = rng.integers(len(patient.nodules)) if malignant else None
    nodules = tuple(
        replace(nodule, malignant=bool(at == chosen), ratings=draw_ratings(rng, malignant=at == chosen))
        for at, nodule in enumerate(patient.nodules)
    )
    return replace(patient, nodules=nodules)


def _shuffle_labels(patients: list[_Patient], rng: np.random.Generator) -> list[_Patient]:
    """Deals the malignant labels out again, to the same share of each true class and evenly over the subsets.

    A plain permutation would leave a chance correlation with the truth, which a network can learn.
    """
    total = sum(patient.malignant for patient in patients)
    kept = round(total**2 / len(patients))
    chosen = set()
    for truth, count in ((True, kept), (False, total - kept)):
        # A LUNA16 label is carried by a nodule's ratings, so it needs a nodule.
        able = [patient for patient in patients if patient.malignant == truth and patient.nodules]
        able.sort(key=lambda patient: patient.subset)
        places = np.linspace(0, len(able), min(count, len(able)), endpoint=False, dtype=int)
        chosen |= {able[place].series_uid for place in places}
    return [_relabel(patient, rng, malignant=patient.series_uid in chosen) for patient in patients]


def _write_scans(
    write: ScanWriter, *, count: int, seed: int, workers: int, scale: float, shuffle_labels: bool
) -> list[_Patient]:
    for name, value, least in (("count", count, 1), ("seed", seed, 0), ("workers", workers, 1)):
        if value < least:
            raise InputError(f"the phantoms' {name} must be {least} or more, not {value!r}")

    def write_one(index: int) -> _Patient:
        # The malignant patients come first, so dealing in turn balances the subsets.
        malignant, subset = index < round(count * MALIGNANT_SHARE), index % SUBSETS
        phantom = make_phantom(seed, index=index, malignant=malignant, scale=scale)
        scan = phantom.scan
        write(scan, subset, ORIENTATIONS[index % len(ORIENTATIONS)])
        return _Patient(
            series_uid=scan.series_uid, patient_id=scan.patient_id, subset=subset, nodules=phantom.nodules
        )

    written = Parallel(workers, return_as="generator")(map(delayed(write_one), range(count)))
    progress = tqdm(written, total=count, desc="Phantoms", unit="scan", disable=None)
    # Sorted, so that a row's place does not show its label.
    patients = sorted(progress, key=lambda patient: patient.series_uid)
    return _shuffle_labels(patients, np.random.default_rng(seed)) if shuffle_labels else patients


def _rated_row(series_uid: str, nodule: Nodule) -> list[object]:
    centre_xyz, radius_mm = nodule.centre_xyz, nodule.diameter_mm / 2
    place = np.round([*centre_xyz, nodule.diameter_mm], 4).tolist()
    box = np.round([*(centre_xyz - radius_mm), *(centre_xyz + radius_mm)], 4).tolist()
    return [series_uid, *place, nodule.malignant, list(nodule.ratings), *box, len(nodule.ratings)]


def write_luna16(
    folder: Path, *, count: int, seed: int, workers: int = 1, scale: float = 1.0, shuffle_labels: bool = False
) -> None:
    """Writes `subset0` to `subset9` and LUNA16's tables into a new folder, which appears only when whole.

    `shuffle_labels` makes a control: the same scans and nodule positions, with ratings that mean nothing.
    """
    with _new_folder(folder) as draft:

        def write(scan: Scan, subset: int, orientation: str) -> None:
            write_metaimage(
                scan, draft / f"subset{subset}" / f"{scan.series_uid}.mhd", orientation=orientation
            )

        patients = _write_scans(
            write, count=count, seed=seed, workers=workers, scale=scale, shuffle_labels=shuffle_labels
        )
        rows = [_rated_row(patient.series_uid, nodule) for patient in patients for nodule in patient.nodules]
        write_table(draft / "annotations_with_malignancy.csv", RATED_COLUMNS, rows)
        write_table(
            draft / "annotations.csv", ANNOTATION_COLUMNS, (row[: len(ANNOTATION_COLUMNS)] for row in rows)
        )
        write_table(draft / "annotations_excluded.csv", ANNOTATION_COLUMNS, [])
        write_text(draft / "seriesuids.csv", "".join(f"{patient.series_uid}\n" for patient in patients))


def write_kdsb(
    folder: Path, *, count: int, seed: int, workers: int = 1, scale: float = 1.0, shuffle_labels: bool = False
) -> None:
    """Writes `stage1` and `stage1_labels.csv` into a new folder, which appears only when whole.

    `shuffle_labels` makes a control: the same scans, with labels that mean nothing.
    """
    with _new_folder(folder) as draft:

        def write(scan: Scan, _subset: int, orientation: str) -> None:
            write_dicom(scan, draft / "stage1" / scan.patient_id, orientation=orientation)

        patients = _write_scans(
            write, count=count, seed=seed, workers=workers, scale=scale, shuffle_labels=shuffle_labels
        )
        labels = sorted((patient.patient_id, int(patient.malignant)) for patient in patients)
        write_table(draft / "stage1_labels.csv", ("id", "cancer"), labels)
