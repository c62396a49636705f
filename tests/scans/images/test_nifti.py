import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from tests.scans.refusals import assert_refused, cut
from tests.scans.writers import Layout, assert_right, nifti_image, write_image
from tfnodule.scans.read import read_scan

HU = Layout().hu


def save(folder, image):
    image.to_filename(folder / "a.nii")
    return folder / "a.nii"


def test_a_file_that_itk_wrote(tmp_path):
    sitk.WriteImage(sitk.ReadImage(write_image(tmp_path / "a.mha")), tmp_path / "a.nii.gz")
    assert_right(read_scan(tmp_path / "a.nii.gz"))


def test_slope_and_intercept(tmp_path):
    image = nifti_image(hu=(HU + 1024).astype(np.uint16) * 2)
    image.header.set_slope_inter(0.5, -1024)
    np.testing.assert_array_equal(read_scan(save(tmp_path, image)).hu, HU)


def test_version_two_big_endian_with_a_fourth_axis_of_one(tmp_path):
    header = nibabel.Nifti2Header(endianness=">")
    image = nibabel.Nifti2Image(HU.T[..., None], nifti_image().affine, header)
    assert_right(read_scan(save(tmp_path, image)))


def test_a_qform_alone_and_one_that_disagrees(tmp_path):
    affine = nifti_image(layout := Layout(np.diag([1, 1, -1]))).affine
    image = nibabel.Nifti1Image(layout.hu.T, None)
    image.set_qform(affine, code=1)
    assert_right(read_scan(save(tmp_path, image)))
    image.set_qform(np.eye(4), code=1)
    image.set_sform(affine, code=1)
    scan = read_scan(save(tmp_path, image))
    assert_right(scan)
    assert "disagree" in scan.notes[0]


def test_metres(tmp_path):
    image = nibabel.Nifti1Image(HU.T, np.diag([1e-3, 1e-3, 1e-3, 1]) @ nifti_image().affine)
    image.header.set_xyzt_units("meter")
    assert_right(read_scan(save(tmp_path, image)))


def test_no_orientation(tmp_path):
    assert_refused(save(tmp_path, nibabel.Nifti1Image(HU.T, None)), "a.nii", "no orientation")


@pytest.mark.parametrize("hu", [HU[0], HU[:1], np.stack([HU, HU])], ids=["2D", "one slice", "4D"])
def test_what_is_not_one_volume(tmp_path, hu):
    assert_refused(save(tmp_path, nifti_image(hu=hu)), "a.nii", "not one 3D volume")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("size", [1000, -2])
def test_truncation(tmp_path, name, size):
    cut(write_image(tmp_path / name), size)
    assert_refused(tmp_path / name, name, "truncated")


def test_a_wrong_checksum(tmp_path):
    path = write_image(tmp_path / "a.nii.gz")
    path.write_bytes(path.read_bytes()[:-8] + bytes(8))
    assert_refused(path, "a.nii.gz", "corrupt")
