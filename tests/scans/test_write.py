from itertools import permutations, product

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from tfnodule.errors import InputError
from tfnodule.scans.grid import Grid
from tfnodule.scans.scan import Scan
from tfnodule.scans.write import write_dicom, write_metaimage

ORIENTATIONS = ["".join(each) for letters in product("LR", "PA", "SI") for each in permutations(letters)]


def make_scan(direction):
    """Every voxel has its own value."""
    grid = Grid(
        shape=(4, 5, 6), spacing=(2.5, 0.8, 0.7), origin_xyz=np.array([-166.1, 20, -340]), direction=direction
    )
    hu = np.arange(120, dtype=np.int16).reshape(grid.shape) * 30 - 1024
    return Scan(hu=hu, grid=grid, series_uid="1.2.3", patient_id="007")


def read_series(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def assert_same_in_the_world(image, scan):
    assert image.GetNumberOfPixels() == scan.hu.size
    for index_zyx in np.ndindex(scan.hu.shape):
        index_xyz = image.TransformPhysicalPointToContinuousIndex(scan.to_world(index_zyx).tolist())
        whole_xyz = [round(index) for index in index_xyz]
        assert index_xyz == pytest.approx(whole_xyz, abs=1e-3)
        assert image.GetPixel(whole_xyz) == scan.hu[index_zyx]


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_simpleitk_finds_every_voxel_at_its_place(tmp_path, orientation):
    scan = make_scan(Rotation.from_rotvec([0.1, -0.2, 0.15]).as_matrix())
    write_metaimage(scan, tmp_path / "1.2.3.mhd", orientation=orientation)
    write_dicom(scan, tmp_path / "series", orientation=orientation)

    metaimage, series = sitk.ReadImage(tmp_path / "1.2.3.mhd"), read_series(tmp_path / "series")
    assert_same_in_the_world(metaimage, scan)
    assert_same_in_the_world(series, scan)
    name = sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines
    assert name(metaimage.GetDirection()) == orientation
    assert name(series.GetDirection())[:2] == orientation[:2]


def test_ras_gives_luna16s_flipped_header(tmp_path):
    write_metaimage(make_scan(np.eye(3)), tmp_path / "scan.mhd", orientation="RAS")
    assert "TransformMatrix = -1 0 0 0 -1 0 0 0 1\n" in (tmp_path / "scan.mhd").read_text()


def test_dicom_files_are_unsigned_ct_named_in_no_order(tmp_path):
    scan = make_scan(np.eye(3))
    scan.hu[0, 0, 0] = -2000
    write_dicom(scan, tmp_path / "series")

    with pydicom.config.strict_reading():
        files = [pydicom.dcmread(path) for path in sorted((tmp_path / "series").iterdir())]
    for file in files:
        assert (file.Modality, file.PatientID, file.SeriesInstanceUID) == ("CT", "007", "1.2.3")
        assert (file.pixel_array.dtype, file.RescaleIntercept) == (np.uint16, -1024)
        assert file.SOPInstanceUID == file.file_meta.MediaStorageSOPInstanceUID
    assert len({file.SOPInstanceUID for file in files}) == 4
    assert [file.InstanceNumber for file in files] != [1, 2, 3, 4]
    assert read_series(tmp_path / "series").GetPixel(0, 0, 0) == -1024


@pytest.mark.parametrize("orientation", ["LRS", "LP", "LPSI", "xyz"])
def test_a_bad_orientation_is_refused(tmp_path, orientation):
    with pytest.raises(InputError, match=repr(orientation)):
        write_metaimage(make_scan(np.eye(3)), tmp_path / "scan.mhd", orientation=orientation)
