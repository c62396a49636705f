import math
import pickle

import numpy as np
import pytest

from tests.cohorts.layouts import by_id, put, put_header
from tfnodule.cohorts.annotations import read_annotations
from tfnodule.cohorts.read import guess_layout, read_cohort
from tfnodule.errors import InputError
from tfnodule.scans.grid import Grid

UID = "1.2.3"
VOXEL_MM3 = 0.5 * 0.8 * 2


def roi(z, corners, *, inclusion="TRUE"):
    edges = "".join(f"<edgeMap><xCoord>{x}</xCoord><yCoord>{y}</yCoord></edgeMap>" for x, y in corners)
    return f"<roi><imageZposition>{z} </imageZposition><inclusion>{inclusion}</inclusion>{edges}</roi>"


def square(x, reach):
    return [
        (x - reach, 200 - reach),
        (x + reach, 200 - reach),
        (x + reach, 200 + reach),
        (x - reach, 200 + reach),
    ]


def marked(*rois, rating=4):
    rated = f"<characteristics><malignancy>{rating}</malignancy></characteristics>"
    return f"<unblindedReadNodule>{rated}{''.join(rois)}</unblindedReadNodule>"


def block(x=100, reach=5, *, rating=4):
    """A box about column x, row 200 and z = 12, with 2 * reach - 1 pixels across inside the line."""
    return marked(*(roi(z, square(x, reach)) for z in (14, 10, 12)), rating=rating)


def put_xml(path, *readers, uid=UID, date="2008-01-01"):
    header = f"<SeriesInstanceUid>{uid}</SeriesInstanceUid><DateService>{date}</DateService>"
    sessions = "".join(f"<readingSession>{reader}</readingSession>" for reader in readers)
    body = f"<ResponseHeader>{header}</ResponseHeader>{sessions}"
    return put(path, f'<LidcReadMessage xmlns="http://www.nih.gov">{body}</LidcReadMessage>')


def nodules_of(folder, *readers, **tags):
    put_header(folder / "ct/1.dcm", SeriesInstanceUID=UID, **tags)
    put_xml(folder / "ct/069.xml", *readers)
    return read_cohort("lidc", folder).cases[0].nodules


def measured(nodule, spacing_mm=0.1):
    """The volume and the centre of the mask, on a grid that just covers its bounds."""
    shape = tuple(np.round(np.ptp(nodule.bounds, axis=0)[::-1] / spacing_mm).astype(int) + 4)
    grid = Grid.around(nodule.bounds.mean(axis=0), shape=shape, spacing_mm=spacing_mm)
    inside = np.argwhere(nodule.mask_on(grid))
    return len(inside) * spacing_mm**3, grid.to_world(inside.mean(axis=0))


@pytest.mark.parametrize(
    ("orientation", "centre_xyz"),
    [
        ([1, 0, 0, 0, 1, 0], (-50, 10, 12)),
        ([-1, 0, 0, 0, -1, 0], (-150, -310, 12)),
        ([0, 1, 0, 1, 0, 0], (60, -100, 12)),
    ],
)
def test_outlines_become_a_nodule_in_world_millimetres(tmp_path, orientation, centre_xyz):
    readers = block(rating=5), "", block(rating=3), block(rating=0)
    (nodule,) = pickle.loads(
        pickle.dumps(nodules_of(tmp_path, *readers, ImageOrientationPatient=orientation))
    )
    volume_mm3 = 9 * 9 * 3 * VOXEL_MM3
    assert nodule.centre_xyz == pytest.approx(centre_xyz)
    assert np.pi / 6 * nodule.diameter_mm**3 == pytest.approx(volume_mm3)
    assert nodule.ratings == (5, 3)
    assert measured(nodule)[0] == pytest.approx(volume_mm3)
    assert measured(nodule)[1] == pytest.approx(centre_xyz)


def test_the_mask_is_what_half_of_the_readers_outline(tmp_path):
    (nodule,) = nodules_of(tmp_path, *(block(reach=reach) for reach in (3, 4, 6, 9)))
    assert measured(nodule)[0] == pytest.approx(11 * 11 * 3 * VOXEL_MM3)


def test_a_hole_is_left_out_and_a_lone_slice_has_the_headers_thickness(tmp_path):
    ring = marked(roi(10, square(100, 1), inclusion="FALSE"), roi(10, square(100, 5)))
    (nodule,) = nodules_of(tmp_path, ring, ring, ring)
    assert measured(nodule)[0] == pytest.approx((81 - 9) * 0.5 * 0.8 * 3)


def test_two_readers_and_point_marks_make_no_nodule(tmp_path):
    point = marked(roi(12, [(100, 200)]))
    assert nodules_of(tmp_path, block(), block(), point, point + block(x=300)) == ()


def test_touching_nodules_stay_two_when_one_reader_joins_them(tmp_path):
    apart = block(x=100) + block(x=110)
    nodules = nodules_of(tmp_path, apart, apart, block(x=104, reach=10), apart)
    assert [len(nodule.ratings) for nodule in nodules] == [4, 3]
    assert [nodule.centre_xyz[0] for nodule in nodules] == pytest.approx([-49.5, -45])


def test_tcias_tree_with_radiographs_strays_and_xml_elsewhere(tmp_path):
    tree, xml = tmp_path / "LIDC-IDRI", tmp_path / "xml"
    put_header(tree / "p1/ct/0.dcm", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    put(tree / "p1/ct/00.dcm", "damaged")
    put_header(tree / "p1/ct/1.dcm", SeriesInstanceUID=UID, PatientID="P1")
    put_header(tree / "p1/copy/1.dcm", SeriesInstanceUID=UID, PatientID="P1")
    put_header(tree / "p1/later/1.dcm", SeriesInstanceUID="1.2.4", PatientID="P1")
    put_header(tree / "p1/dx/1.dcm", Modality="DX")
    put(tree / "p1/dx/068.xml", '<IdriReadMessage xmlns="http://www.nih.gov/idri"/>')
    put_header(tree / "p2/ct/1.dcm", SeriesInstanceUID="1.2.5", PatientID="P2")
    put(tree / "p2/ct/cut.xml", "<LidcReadMessage>")
    put_xml(tree / "p2/ct/alone.xml", block(), uid="1.2.5")
    put_xml(xml / "1.xml", *[block()] * 4)
    put_xml(xml / "2.xml", *[block(rating=2)] * 4, uid="1.2.4")
    put_xml(xml / "3.xml", *[""] * 4, uid="1.2.6")

    cohort = read_cohort("lidc", tree, annotations=xml)
    assert cohort.cases == read_cohort("lidc", tmp_path).cases
    assert (cohort.label_meaning, by_id(cohort, "label")) == ("suspicion", {UID: 1, "1.2.4": 0})
    assert {(case.patient, case.fold) for case in cohort.cases} == {("P1", 0)}
    assert (cohort.cases[0].path, cohort.cases[0].series) == (tree / "p1/ct", UID)
    for word, note in zip(["cut.xml", "1.2.6", "alone.xml", "p2/ct", "p1/copy"], cohort.notes, strict=True):
        assert word in note
    assert (guess_layout(tmp_path), guess_layout(tree / "p2")) == ("lidc", None)
    with pytest.raises(InputError, match="not a folder of LIDC's XML"):
        read_cohort("lidc", tree, annotations=tmp_path / "nothing")


@pytest.mark.parametrize(("name", "date"), [("161-resubmitted.xml", "2007-01-01"), ("000.xml", "2012-03-09")])
def test_a_corrected_reading_replaces_the_first(tmp_path, name, date):
    nodules_of(tmp_path, *[block(rating=5)] * 4)
    put_xml(tmp_path / name, *[block(rating=1)] * 4, date=date)
    cohort = read_cohort("lidc", tmp_path)
    assert [nodule.ratings for nodule in cohort.cases[0].nodules] == [(1, 1, 1, 1)]
    assert "069.xml" in cohort.notes[0]


def test_real_nodules_match_luna16s(real_data):
    luna16 = read_annotations(real_data / "luna16/annotations_with_malignancy.csv")
    cohort = read_cohort("lidc", real_data / "lidc")
    assert {case.patient: case.label for case in cohort.cases} == {"LIDC-IDRI-0001": 1, "LIDC-IDRI-0005": 0}
    for case in cohort.cases:
        for ours, theirs in zip(case.nodules, luna16[case.id], strict=True):
            assert math.dist(ours.centre_xyz, theirs.centre_xyz) < 0.3
            assert ours.diameter_mm == pytest.approx(theirs.diameter_mm, abs=0.3)
            assert ours.ratings == theirs.ratings
            assert math.dist(measured(ours, 0.5)[1], theirs.centre_xyz) < 0.5
