import pytest

from tests.cohorts.layouts import POINTS_HEADER, by_id, put
from tfnodule.cohorts.read import guess_layout, read_cohort
from tfnodule.errors import InputError


@pytest.fixture
def kdsb(tmp_path):
    for name in ("007", "7", "ann", "bob", "untold", ".ipynb_checkpoints"):
        put(tmp_path / "stage1" / name / "slices/1.dcm")
    put(tmp_path / "stage1_labels.csv", "id,cancer", "ann,1", "007,1", "7,0", "bob,0", "gone,1")
    return tmp_path


@pytest.mark.parametrize("folder", ["", "stage1", "stage1/ann/.."])
def test_labelled_patients_are_read_and_the_rest_are_counted(kdsb, folder):
    cohort = read_cohort("kdsb", kdsb / folder)
    assert guess_layout(kdsb / folder) == "kdsb"
    assert (cohort.label_meaning, by_id(cohort, "label")) == (
        "cancer",
        {"007": 1, "7": 0, "ann": 1, "bob": 0},
    )
    assert cohort.cases[0].path == kdsb / "stage1/007"
    assert cohort.cases[0].nodules is None
    assert cohort.notes == (
        "scans without a row in stage1_labels.csv, left out: 1 ('untold')",
        "ids in stage1_labels.csv without a scan: 1 ('gone')",
    )


def test_one_patient_a_record_set_and_a_run_are_no_cohort(kdsb):
    put(kdsb / "records/manifest.json", "{}")
    put(kdsb / "run/logs/events")
    for name in ("stage1/ann", "stage1/ann/slices/1.dcm", "records", "run", "nothing"):
        assert guess_layout(kdsb / name) is None


def test_annotations_give_nodules_but_a_positive_scan_without_any_is_not_taken_as_clear(kdsb):
    cohort = read_cohort("kdsb", kdsb, annotations=put(kdsb / "n.csv", POINTS_HEADER, "007,1,2,3,8"))
    nodules = by_id(cohort, "nodules")
    assert [(one.centre_xyz, one.diameter_mm) for one in nodules.pop("007")] == [((1, 2, 3), 8)]
    assert nodules == {"7": (), "ann": None, "bob": ()}


def test_tables_of_another_cohort_or_none_are_refused(kdsb):
    with pytest.raises(InputError, match=r"no scan with a label.*'zed'"):
        read_cohort("kdsb", kdsb, labels=put(kdsb / "l.csv", "id,cancer", "zed,1"))
    with pytest.raises(InputError, match=r"n\.csv: no seriesuid is the id"):
        read_cohort("kdsb", kdsb, annotations=put(kdsb / "n.csv", POINTS_HEADER, "zed,1,2,3,8"))
    with pytest.raises(InputError, match="no such folder"):
        read_cohort("kdsb", kdsb / "nothing")
    (kdsb / "stage1_labels.csv").unlink()
    with pytest.raises(InputError, match=r"no stage1_labels\.csv"):
        read_cohort("kdsb", kdsb)
