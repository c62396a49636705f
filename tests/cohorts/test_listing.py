import pytest

from tests.cohorts.layouts import by_id, put, put_header
from tfnodule.cohorts.read import guess_layout, read_cohort
from tfnodule.errors import InputError


@pytest.fixture
def read(tmp_path):
    for name in ("a", "b", "c"):
        put(tmp_path / name / "ct.nii")
    return lambda *lines, **options: read_cohort("table", put(tmp_path / "study.csv", *lines), **options)


def test_paths_are_relative_to_the_table_and_missing_scans_are_shown(read, tmp_path):
    cohort = read("path,label,patient", "b\\ct.nii,0,p", f"{tmp_path}/a/ct.nii,1,p", "lost.nii,1,q")
    assert guess_layout(tmp_path / "study.csv") == "table"
    assert (cohort.name, cohort.label_meaning) == ("study", "label")
    assert by_id(cohort, "path") == {"a-ct": tmp_path / "a/ct.nii", "b-ct": tmp_path / "b/ct.nii"}
    assert by_id(cohort, "label") == {"a-ct": 1, "b-ct": 0}
    assert cohort.cases[0].fold == cohort.cases[1].fold
    assert cohort.notes == ("rows without a scan: 1 ('row 4: lost.nii')",)


def test_optional_columns_are_kept(read):
    lines = ("path,relapse,id,patient,fold,series", "a/ct.nii,1,007,p,4,1.2", "a/ct.nii,0,,q,9.0,1.3")
    cohort = read(*lines, label_name="relapse")
    assert cohort.label_meaning == "relapse"
    assert [(c.id, c.patient, c.fold, c.label, c.series) for c in cohort.cases] == [
        ("007", "p", 4, 1, "1.2"),
        ("ct", "q", 9, 0, "1.3"),
    ]


def test_the_order_of_rows_and_repeated_rows_change_nothing(read):
    rows = ["a/ct.nii,1,1.2", "a/ct.nii,0,1.3", "b/ct.nii,0,", "c/ct.nii,1,"]
    assert read("path,label,series", *rows) == read("path,label,series", *rows[::-1], *rows)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["path,label", "a/ct.nii,1", "b/../a/ct.nii,0"], "row 3: .* has label 0 here and 1 in row 2"),
        (["path,label", "a/ct.nii,"], "row 2: label is empty"),
        (["path,label,patient,fold", "a/ct.nii,1,p,0", "b/ct.nii,1,p,1"], "row 3: 'p' has fold 1 here and 0"),
        (["path,label,fold", "a/ct.nii,1,0", "b/ct.nii,1,"], "row 3: fold is empty"),
        (["path,label,fold", "a/ct.nii,1,10"], "row 2: fold is '10'; expected a whole number from 0 to 9"),
        (["path,label,id", "a/ct.nii,1,x", "b/ct.nii,1,X"], "row 3: id 'X' is also that of another scan"),
        (["path,label", "lost.nii,1", "x" * 300 + ",0"], "no scan with a label; rows without a scan: 2"),
    ],
)
def test_what_is_ambiguous_is_refused(read, lines, message):
    with pytest.raises(InputError, match=message):
        read(*lines)


@pytest.mark.parametrize(
    ("in_dicom", "patients", "note"),
    [
        (["P1", "P1", "P2"], ["P1", "P1", "P2"], ""),
        (["P1", "", "P2"], ["P1", "y", "P2"], "without a PatientID"),
        (["ANON"] * 3, ["x", "y", "z"], "the same PatientID"),
    ],
)
def test_patients_come_from_dicom_or_the_column_is_asked_for(read, tmp_path, in_dicom, patients, note):
    for name, patient in zip("xyz", in_dicom, strict=True):
        for number in range(3):
            put_header(
                tmp_path / name / f"{number}.dcm", PatientID=patient, ImagePositionPatient=[0, 0, number]
            )
    cohort = read("path,label", "x,0", "y,1", "z,0")
    assert [case.patient for case in cohort.cases] == patients
    assert [note in text and "`patient` column" in text for text in cohort.notes] == [True] * bool(note)
