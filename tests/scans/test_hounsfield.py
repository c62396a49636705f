import numpy as np
import pytest

from tests.scans.refusals import assert_refused
from tests.scans.writers import Layout, dicom_slices, write_dicom, write_image
from tfnodule.scans.read import read_scan

HU = Layout().hu
NOISY = (HU + np.random.default_rng(0).normal(0, 25, HU.shape)).astype(np.int16)
CORNERS = np.hypot(*np.ogrid[-1:1:56j, -1:1:80j]) > 1


@pytest.mark.parametrize("padding", [-1500, -2000, -3024, -32768])
def test_untagged_padding_becomes_air_in_every_format_and_noise_stays(tmp_path, padding):
    padded = np.where(CORNERS, padding, NOISY).astype(np.int16)
    for path in (
        write_dicom(tmp_path / "a", dicom_slices(hu=padded)),
        write_image(tmp_path / "a.mhd", hu=padded),
    ):
        scan = read_scan(path)
        np.testing.assert_array_equal(scan.hu, np.where(CORNERS, -1000, NOISY))
        assert "padding" in scan.notes[0]


def test_padding_becomes_air_before_regridding(tmp_path):
    slices = dicom_slices(hu=np.where(CORNERS, -3024, HU))
    for index, dataset in enumerate(slices):
        dataset.ImagePositionPatient[1] = f"{dataset.ImagePositionPatient[1] + 0.3 * index:.3f}"
    assert read_scan(write_dicom(tmp_path, slices)).hu.min() == -1000


def test_floats_are_rounded_and_clipped_and_nan_is_air(tmp_path):
    values, truth = HU + 0.4, HU.copy()
    values[12, 28, 38:42], truth[12, 28, 38:42] = (np.nan, -np.inf, 1e6, 7.6), (-1000, -1000, 32767, 8)
    for suffix in (".nii", ".nrrd"):
        np.testing.assert_array_equal(read_scan(write_image(tmp_path / f"a{suffix}", hu=values)).hu, truth)


def test_negative_values_that_wrapped_round_in_an_unsigned_type(tmp_path):
    np.testing.assert_array_equal(read_scan(write_image(tmp_path / "a.mha", hu=HU.astype(np.uint16))).hu, HU)


@pytest.mark.parametrize("hu", [HU, NOISY], ids=["clean", "noisy"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda hu: hu + 1024,
        lambda hu: np.where(CORNERS, -2000, hu + 1024),
        lambda hu: np.where(CORNERS, -2048, hu) + 1024,
        lambda hu: hu - 1024,
        lambda hu: np.where(CORNERS, -3024, hu) - 1024,
        lambda hu: hu * 10,
        lambda hu: -hu,
        lambda hu: np.interp(hu, (-1000, 400), (0, 255)).astype(np.uint8),
        lambda hu: np.interp(hu, (-1000, 400), (0, 1)),
        lambda hu: (hu - hu.mean()) / hu.std(),
        lambda hu: hu * np.nan,
    ],
)
def test_values_that_are_not_hounsfield_units_are_refused(tmp_path, hu, spoil):
    assert_refused(write_image(tmp_path / "a.mha", hu=spoil(hu)), "a.mha", "not Hounsfield units")


@pytest.mark.parametrize("intercept", [0, None, -2048])
def test_a_wrong_or_lost_intercept_is_refused(tmp_path, intercept):
    assert_refused(write_dicom(tmp_path, dicom_slices(RescaleIntercept=intercept)), "not Hounsfield units")


def test_metal_and_its_streaks_are_still_hounsfield_units(tmp_path):
    hu = HU.copy()
    hu[:, 26:30, 38:42] = 20_000
    hu[:, 28, 20:38] = np.linspace(-900, -2500, 18)
    assert read_scan(write_image(tmp_path / "a.mha", hu=hu)).hu.max() == 20_000
