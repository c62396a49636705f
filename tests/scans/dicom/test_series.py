import numpy as np
import pytest

from tests.scans.refusals import assert_refused, cut
from tests.scans.writers import Layout, assert_right, dicom_slices, write_dicom
from tfnodule.scans.read import read_scan

CHEST = Layout(shape=(30, 56, 80), spacing=(2.5, 1.4, 1.2))
THIN = Layout(shape=(50, 56, 80), spacing=(1.5, 1.4, 1.2))
CORONAL = Layout(np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]), (50, 56, 80), (1.5, 1.4, 1.2))
SAGITTAL = Layout(np.array([[0, 1, 0], [0, 0, -1], [-1, 0, 0]]), (50, 56, 60), (2, 1.4, 1.2))


def study(folder, layout, **tags):
    write_dicom(folder / "chest", dicom_slices(CHEST, SeriesNumber=5, SeriesInstanceUID="1.5"))
    write_dicom(folder / "rival", dicom_slices(layout, SeriesNumber=3, SeriesInstanceUID="1.3", **tags))
    return folder


@pytest.mark.parametrize(
    ("layout", "tags"),
    [
        (Layout(shape=(15, 56, 80), spacing=(5, 1.4, 1.2)), {}),
        (Layout(shape=(9, 56, 80), spacing=(9, 1.4, 1.2)), {"SliceThickness": 1}),
        (Layout(shape=(35, 56, 80), spacing=(0.6, 1.4, 1.2)), {}),
        (Layout(shape=(60, 56, 80), depths_mm=np.arange(-140, -20, 2)), {}),
        (THIN, {"SliceThickness": 8}),
        (THIN, {"ImageType": ["DERIVED", "SECONDARY", "AXIAL", "CT_SOM5 MIP"]}),
        (CHEST, {"ImageType": ["DERIVED", "SECONDARY"]}),
        (CORONAL, {}),
        (SAGITTAL, {}),
    ],
    ids=[
        "thick",
        "thin but sparse",
        "part of the chest",
        "a longer abdomen",
        "slabs",
        "MIP",
        "derived",
        "coronal",
        "sagittal",
    ],
)
def test_the_thinnest_axial_series_that_covers_the_chest_is_read(tmp_path, layout, tags):
    scan = read_scan(study(tmp_path, layout, **tags))
    np.testing.assert_array_equal(scan.hu, CHEST.hu)
    assert scan.series_uid == "1.5"
    assert scan.notes == ("series 5 was read; other CT series were left out: 3",)


def test_a_series_is_picked_by_number_or_uid(tmp_path):
    study(tmp_path, THIN)
    assert [read_scan(tmp_path, series=series).series_uid for series in (None, "5", "1.5")] == [
        "1.3",
        "1.5",
        "1.5",
    ]
    assert_refused(tmp_path, "no series '4'", "3", "5", series="4")


def test_a_reformat_is_read_when_asked_for(tmp_path):
    scan = read_scan(study(tmp_path, CORONAL), series="3")
    assert_right(scan)
    assert "not axial" in scan.notes[-1]


def test_three_planes_under_one_series_uid(tmp_path):
    slices = [
        dataset
        for layout in (CORONAL, SAGITTAL, CHEST)
        for dataset in dicom_slices(layout, SeriesInstanceUID="1.2")
    ]
    np.testing.assert_array_equal(read_scan(write_dicom(tmp_path, slices)).hu, CHEST.hu)


@pytest.mark.parametrize("size", [-100, 700])
def test_damage_matters_only_in_the_series_that_is_read(tmp_path, size):
    cut(study(tmp_path, THIN) / "rival" / "IM0000.dcm", size)
    assert_refused(tmp_path, "rival/IM0000.dcm", "truncated")
    assert_right(read_scan(tmp_path, series="5"))


def test_a_larger_series_with_no_positions_is_not_passed_over(tmp_path):
    assert_refused(study(tmp_path, THIN, ImagePositionPatient=None), "rival", "no position")
