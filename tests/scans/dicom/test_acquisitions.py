import shutil

import numpy as np
import pytest

from tests.scans.refusals import assert_refused
from tests.scans.writers import Layout, assert_right, dicom_slices, write_dicom
from tfnodule.scans.read import read_scan

HU = Layout().hu


def acquisition(layout=None, *, brighter=0, **tags):
    return dicom_slices(layout, hu=(layout or Layout()).hu + brighter, SeriesInstanceUID="1.2", **tags)


def numbered(slices, keyword="InstanceNumber", numbers=None):
    for dataset, number in zip(slices, range(len(slices)) if numbers is None else numbers, strict=True):
        setattr(dataset, keyword, int(number))
    return slices


def assert_reads(folder, slices, *notes):
    scan = read_scan(write_dicom(folder, slices))
    np.testing.assert_array_equal(scan.hu, HU)
    assert len(scan.notes) == len(notes) and all(map(str.__contains__, scan.notes, notes)), scan.notes


@pytest.mark.parametrize("numbers", [np.arange(24) * 7 % 24, np.zeros(24), np.arange(24)[::-1]])
def test_names_and_instance_numbers_in_any_order(tmp_path, numbers):
    slices = numbered(acquisition(SOPInstanceUID="1.2.3"), numbers=numbers)
    np.random.default_rng(0).shuffle(slices)
    assert_reads(tmp_path, slices)


def test_duplicate_files(tmp_path):
    slices = acquisition()
    shutil.copytree(write_dicom(tmp_path / "a", slices[:9]), tmp_path / "copy of a")
    assert_reads(tmp_path, slices, "duplicate images were left out (18)")


def test_duplicates_under_new_uids(tmp_path):
    assert_reads(tmp_path, acquisition() + acquisition()[3:9], "left out (6)")


@pytest.mark.parametrize("extra_first", [True, False])
@pytest.mark.parametrize("part", [slice(4, 20), slice(20, 4, -1), slice(0, 24, 2), slice(1, 24)])
@pytest.mark.parametrize(
    "tags",
    [{"AcquisitionNumber": 2}, {"AcquisitionTime": "1200"}, {"ConvolutionKernel": "B70f"}, {}],
    ids=["number", "time", "kernel", "unmarked"],
)
def test_the_fuller_of_two_acquisitions_is_taken_whole(tmp_path, tags, part, extra_first):
    full, extra = acquisition(), acquisition(brighter=50, **tags)[part]
    assert_reads(tmp_path, numbered(extra + full if extra_first else full + extra), "other acquisitions")


def test_two_acquisitions_that_both_count_from_one(tmp_path):
    extra = numbered(acquisition(brighter=50, AcquisitionNumber=2)[4:20])
    assert_reads(tmp_path, extra + acquisition(AcquisitionNumber=1), "other acquisitions")


def test_acquisitions_half_a_step_apart_are_not_interleaved(tmp_path):
    extra = acquisition(
        Layout(shape=(20, 56, 80), depths_mm=np.arange(-14, 26, 2)), brighter=50, AcquisitionNumber=2
    )
    assert_reads(tmp_path, extra + acquisition(AcquisitionNumber=1), "other acquisitions")


@pytest.mark.parametrize("slices_a_turn", [1, 4])
def test_a_sequential_scan_numbers_each_turn_anew(tmp_path, slices_a_turn):
    slices = numbered(acquisition(), "AcquisitionNumber", np.arange(24) // slices_a_turn)
    assert_reads(tmp_path / "whole", slices)
    assert_refused(write_dicom(tmp_path / "holed", slices[:4] + slices[12:]), "gap of 18.0 mm")


def test_acquisitions_that_overlap_at_their_ends_are_joined(tmp_path):
    slices = acquisition(AcquisitionNumber=1)[:15] + acquisition(AcquisitionNumber=2)[13:]
    assert_reads(tmp_path, numbered(slices), "left out (2)")


def test_thin_slices_between_thick_ones(tmp_path):
    thick_mm = np.r_[np.arange(-36, 2, 3), np.arange(12, 30, 3)]
    thick = acquisition(Layout(shape=(len(thick_mm), 56, 80), depths_mm=thick_mm), SliceThickness=3)
    thin = acquisition(Layout(shape=(11, 56, 80), depths_mm=np.arange(1, 12)), SliceThickness=1)
    scan = read_scan(write_dicom(tmp_path, thick + thin))
    assert_right(scan)
    assert scan.spacing[0] == 1
