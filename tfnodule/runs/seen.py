"""How a run remembers who it learnt from, without naming them."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence

from tfnodule.files import sha256_of_text
from tfnodule.scans.scan import Scan

PLACEHOLDER_PATIENTS = 3
"""An id that so many of a cohort's patients share names nobody."""
_DIGITS = 16
_UID = re.compile(r"\d+(\.\d+){2,}")


def scan_hashes(scan: Scan, patient: str = "") -> tuple[str, ...]:
    """Hashes of the voxels, the series UID, the PatientID and the cohort's name for the patient.

    A scan is seen if any one of them is. The voxels catch a copy under another name or format.
    """
    voxels = hashlib.sha256(scan.hu[::2, ::4, ::4].tobytes()).hexdigest()
    return (_hash("voxels", voxels), *name_hashes(scan.series_uid, scan.patient_id, patient))


def name_hashes(series_uid: str, *patients: str) -> list[str]:
    series = [_hash("series", series_uid)] if _UID.fullmatch(series_uid) else []
    return series + [_hash("patient", name) for name in dict.fromkeys(patients) if name]


def identifying(scans: Collection[tuple[str, Sequence[str]]]) -> set[str]:
    """The hashes of (patient, hashes) pairs, less those of placeholders such as the PatientID "Anonymous"."""
    patients = Counter(each for _, each in {(patient, each) for patient, hashes in scans for each in hashes})
    voxels = {hashes[0] for _, hashes in scans}
    return voxels | {each for each, count in patients.items() if count < PLACEHOLDER_PATIENTS}


def _hash(kind: str, value: str) -> str:
    return sha256_of_text(kind, value)[:_DIGITS]
