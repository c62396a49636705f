"""How a run remembers who it learnt from, without naming them."""

import hashlib
import re

from tfnodule.files import sha256_of_text
from tfnodule.scans.scan import Scan

_DIGITS = 16
_UID = re.compile(r"\d+(\.\d+){2,}")


def scan_hashes(scan: Scan, patient: str = "") -> tuple[str, ...]:
    """Hashes of the patient, the series UID and the voxels. A scan is seen if any one of them is.

    The voxels catch a copy under another name or format. A name such as `ct`, which is no UID, identifies
    nothing.
    """
    keys = [("voxels", hashlib.sha256(scan.hu[::2, ::4, ::4].tobytes()).hexdigest())]
    if patient := patient or scan.patient_id:
        keys.append(("patient", patient))
    if _UID.fullmatch(scan.series_uid):
        keys.append(("series", scan.series_uid))
    return tuple(sha256_of_text(*key)[:_DIGITS] for key in keys)
