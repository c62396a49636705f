import pickle
import shutil

import pytest

from tests.cohorts.layouts import POINTS_HEADER, by_id, put
from tfnodule.cohorts.read import guess_layout, read_cohort
from tfnodule.errors import InputError
from tfnodule.scans.grid import Grid

ROWS = ("a,1,2,3,5", "a,40,2,3,9", "b,1,2,3,6", "c,1,2,3,7", "gone,1,2,3,4")


@pytest.fixture
def luna(tmp_path):
    for name, subset in {"a": "subset0", "b": "subset0", "c": "subset3/subset3", "d": "subset9"}.items():
        put(tmp_path / "luna" / subset / f"{name}.mhd")
        put(tmp_path / "luna" / subset / f"._{name}.mhd")
        put(tmp_path / "luna/seg-lungs-LUNA16" / f"{name}.mhd")
    put(tmp_path / "luna/CSVFILES/annotations.csv", POINTS_HEADER, *ROWS)
    return tmp_path / "luna"


def rate(luna, *rows):
    put(luna / "annotations_with_malignancy.csv", f"{POINTS_HEADER},mal_bool,mal_details", *rows)


def test_subsets_are_folds_and_the_label_is_having_a_nodule(luna):
    for source in (luna, luna.parent):
        cohort = read_cohort("luna16", source)
        assert guess_layout(source) == "luna16"
        assert by_id(cohort, "fold") == {"a": 0, "b": 0, "c": 3, "d": 9}
        assert (cohort.label_meaning, by_id(cohort, "label")) == ("nodule", {"a": 1, "b": 1, "c": 1, "d": 0})
        assert by_id(cohort, "nodules")["d"] == ()
        assert [note.split(": ")[1] for note in cohort.notes] == ["1 ('d')", "1 ('gone')"]
        assert pickle.loads(pickle.dumps(cohort)) == cohort


def test_ratings_are_joined_by_position_and_mal_bool_is_ignored(luna):
    rate(luna, 'a,40.0000001,2,3,9,False,"[4, 3, 3]"', 'a,1,2,3,5,False,"[1, 2]"', 'b,1,2,3,6,True,"[4, 2]"')
    cohort = read_cohort("luna16", luna)
    assert (cohort.label_meaning, by_id(cohort, "label")) == ("suspicion", {"a": 1, "b": 0, "c": 0, "d": 0})
    assert [nodule.ratings for nodule in cohort.cases[0].nodules] == [(1, 2), (4, 3, 3)]
    assert "unrated nodule" in cohort.notes[-1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("z,1,2,3,5,True,4 4", "rate none"),
        ("a,1,2,3,5,True,4 7", "row 2: mal_details is '4 7'"),
        ("a,1,2,3,-1,True,4", "row 2: diameter_mm is '-1'"),
    ],
)
def test_unusable_annotations_are_refused(luna, row, message):
    rate(luna, row)
    with pytest.raises(InputError, match=message):
        read_cohort("luna16", luna)


@pytest.mark.parametrize(("subset", "ids"), [("subset0", "ab"), ("subset3/subset3", "c")])
def test_one_subset_alone_finds_the_tables_beside_it_and_gets_new_folds(luna, subset, ids):
    cohort = read_cohort("luna16", luna / subset)
    assert by_id(cohort, "label") == dict.fromkeys(ids, 1)
    assert len(set(by_id(cohort, "fold").values())) == len(ids)
    assert "dealt" in cohort.notes[0]


def test_linked_subsets_are_followed_and_loops_are_not(luna, tmp_path):
    (luna / "subset9").rename(tmp_path / "disk")
    (luna / "subset9").symlink_to(tmp_path / "disk")
    (luna / "subset0/loop").symlink_to(luna)
    assert by_id(read_cohort("luna16", luna), "fold") == {"a": 0, "b": 0, "c": 3, "d": 9}


def test_masks_are_never_scans(luna, tmp_path):
    with pytest.raises(InputError, match="no LUNA16 scans"):
        read_cohort("luna16", luna / "seg-lungs-LUNA16")
    put(luna / "masks/a.mhd")
    assert read_cohort("luna16", luna).cases[0].path == luna / "subset0/a.mhd"
    for name in ("a.mhd", "masks/a.mhd"):
        put(tmp_path / "flat" / name)
    with pytest.raises(InputError, match="same id"):
        read_cohort("luna16", tmp_path / "flat", annotations=luna / "CSVFILES/annotations.csv")


def test_labels_can_come_from_a_table(luna):
    labels = put(luna / "outcome.csv", "seriesuid,label", "a,0", "d,1")
    cohort = read_cohort("luna16", luna, labels=labels, label_name="biopsy")
    assert (cohort.label_meaning, by_id(cohort, "label")) == ("biopsy", {"a": 0, "d": 1})


def test_a_nodule_outside_its_scan_is_refused_with_its_row(luna):
    a, b, *_ = read_cohort("luna16", luna).cases
    grid = Grid.around((0, 0, 0), shape=(20, 20, 20), spacing_mm=1)
    b.check_nodules(grid)
    with pytest.raises(InputError, match=r"annotations.csv, row 3: the nodule at \(40.0, 2.0, 3.0\)"):
        a.check_nodules(grid)


def test_the_real_tables(real_data, tmp_path):
    for name in ("annotations.csv", "annotations_with_malignancy.csv"):
        shutil.copy(real_data / "luna16" / name, tmp_path)
    for uid in (real_data / "luna16/seriesuids.csv").read_text().split():
        put(tmp_path / f"{uid}.mhd")
    cohort = read_cohort("luna16", tmp_path)
    nodules = [nodule for case in cohort.cases for nodule in case.nodules]
    assert (len(cohort.cases), len(nodules), sum(bool(one.ratings) for one in nodules)) == (888, 1186, 1182)
    assert guess_layout(tmp_path) == "luna16"
