from dataclasses import replace

from tfnodule.runs.seen import identifying, scan_hashes
from tfnodule.scans.phantom import make_phantom

SCANS = [make_phantom(seed, malignant=False).scan for seed in range(3)]


def shared(one, other):
    return len(set(one) & set(other))


def test_a_later_scan_is_known_by_its_patient_id_or_by_the_tables_name():
    trained, later = scan_hashes(SCANS[0], "P7"), SCANS[1]
    assert shared(trained, scan_hashes(later)) == 0
    assert shared(trained, scan_hashes(later, "P7")) == 1
    assert shared(trained, scan_hashes(replace(later, patient_id=SCANS[0].patient_id))) == 1


def test_a_files_name_and_a_placeholder_id_name_nobody():
    hashes = [scan_hashes(replace(scan, series_uid="ct", patient_id="Anonymous")) for scan in SCANS]
    assert identifying(list(zip("abc", hashes, strict=True))) == {own[0] for own in hashes}
    assert len(identifying(list(zip("aaa", hashes, strict=True)))) == 4
