import tracemalloc

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.scans.refusals import assert_refused
from tests.scans.writers import Layout, assert_right, decimals, dicom_slices, write_dicom, write_image
from tfnodule.scans.read import read_scan

EVEN_MM = np.arange(-23.0, 24, 2)
TILT = np.radians(20)
TILTED = np.array([[1, 0, 0], [0, np.cos(TILT), -np.sin(TILT)], [0, 0, 1]])


def read(folder, layout, **tags):
    return read_scan(write_dicom(folder, dicom_slices(layout, **tags)))


@pytest.mark.parametrize(
    ("depths_mm", "step_mm"),
    [
        (np.delete(EVEN_MM, 14), 2),
        (np.delete(EVEN_MM, [3, 4, 15]), 2),
        (EVEN_MM + np.random.default_rng(0).uniform(-0.3, 0.3, 24), 2),
        (np.r_[np.arange(-24, 0, 4), np.arange(0, 24, 1)], 1),
        (np.r_[np.arange(-23, 7, 1.25), np.arange(7, 24, 2.5)], 1.25),
    ],
    ids=["one missing", "three missing", "jitter", "thick then thin", "two steps through the sphere"],
)
def test_uneven_slices_are_interpolated_at_their_true_positions(tmp_path, depths_mm, step_mm):
    scan = read(tmp_path, Layout(shape=(len(depths_mm), 56, 80), depths_mm=depths_mm))
    assert_right(scan)
    assert scan.spacing[0] == pytest.approx(step_mm, abs=0.05)
    assert "uneven or missing" in scan.notes[0]


def test_slices_beside_a_missing_one_keep_their_values(tmp_path):
    slices, truth = dicom_slices(), Layout().hu
    del slices[14]
    hu = read_scan(write_dicom(tmp_path, slices)).hu
    np.testing.assert_array_equal(np.delete(hu, 14, axis=0), np.delete(truth, 14, axis=0))
    np.testing.assert_allclose(hu[14], (truth[13] + truth[15]) / 2, atol=0.5)


def test_thickness_and_stated_spacing_are_not_the_step(tmp_path):
    assert read(tmp_path, Layout(), SliceThickness=5, SpacingBetweenSlices=3).spacing == (2.0, 1.4, 1.2)


def test_rounded_positions_and_cosines_need_no_interpolation(tmp_path):
    layout, rng = Layout(spacing=(1.625, 1.4, 1.2)), np.random.default_rng(0)
    slices = dicom_slices(layout)
    for dataset in slices:
        dataset.ImagePositionPatient = decimals(np.round(dataset.ImagePositionPatient, 1))
        dataset.ImageOrientationPatient = decimals(
            dataset.ImageOrientationPatient + rng.choice([-1e-4, 1e-4], 6)
        )
    scan = read_scan(write_dicom(tmp_path, slices))
    np.testing.assert_array_equal(scan.hu, layout.hu)
    np.testing.assert_array_equal(scan.grid.direction, np.eye(3))
    assert scan.notes == ()


@pytest.mark.parametrize("depths_mm", [None, np.delete(np.r_[EVEN_MM, 25], 9)])
def test_gantry_tilt(tmp_path, depths_mm):
    scan = read(tmp_path, Layout(TILTED, depths_mm=depths_mm))
    assert_right(scan)
    assert "gantry tilt" in scan.notes[-1]


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]], ids=["between slices", "within slices"])
def test_sheared_images(tmp_path, suffix, order):
    assert_right(read_scan(write_image(tmp_path / f"a{suffix}", Layout(TILTED[order], (40, 56, 60)))))


def test_slices_that_change_their_field_of_view_or_turn_within_the_plane(tmp_path):
    turned = Rotation.from_euler("z", 30, degrees=True).as_matrix()
    others = [Layout(shape=(24, 40, 50), spacing=(2, 2, 2.1)), Layout(turned), Layout(np.diag([-1, 1, 1]))]
    slices = dicom_slices(SeriesInstanceUID="1.2")
    for index, layout in zip((12, 15, 18), others, strict=True):
        slices[index : index + 3] = dicom_slices(layout, SeriesInstanceUID="1.2")[index : index + 3]
    scan = read_scan(write_dicom(tmp_path, slices))
    assert_right(scan)
    assert scan.spacing == (2.0, 1.4, 1.2)


def test_a_gap_of_ten_millimetres_is_the_most(tmp_path):
    slices = dicom_slices()
    del slices[2:6]
    assert_right(read_scan(write_dicom(tmp_path / "ten", slices)))
    del slices[2]
    assert_refused(write_dicom(tmp_path / "twelve", slices), "twelve", "gap of 12.0 mm")


def test_spacing_in_metres_with_no_unit_is_refused(tmp_path):
    path = write_image(tmp_path / "a.mha", Layout(spacing=(0.002, 0.0014, 0.0012)), hu=Layout().hu)
    assert_refused(path, "a.mha", "metres")


def test_regridding_and_turning_hold_two_volumes_at_most(tmp_path):
    slices = dicom_slices(Layout(np.diag([-1, -1, 1]), (60, 256, 256), (1, 0.4, 0.4)))
    del slices[9]
    write_dicom(tmp_path, slices)
    tracemalloc.start()
    size = read_scan(tmp_path).hu.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.6 * size
