import numpy as np
import pytest
from pydicom import uid
from pydicom.fileset import FileSet
from scipy.spatial.transform import Rotation

from tests.scans.refusals import assert_refused
from tests.scans.writers import Layout, dicom_slices, write_dicom
from tfnodule.scans.read import read_scan

LAYOUT = Layout(shape=(6, 56, 80))
UNPLACED = dict.fromkeys(("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"))
SMALL = Layout(shape=(1, 30, 30), depths_mm=[200])


@pytest.mark.parametrize(
    ("layout", "tags"),
    [
        (Layout(shape=(1, 56, 80)), {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}),
        (Layout(np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]), (1, 56, 80)), {}),
        (SMALL, {}),
        (SMALL, {"SOPClassUID": uid.SecondaryCaptureImageStorage, **UNPLACED}),
        (SMALL, {"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"], **UNPLACED}),
    ],
    ids=["scout", "unmarked coronal scout", "lone size", "secondary capture", "dose screen"],
)
def test_an_extra_image_in_the_series(tmp_path, layout, tags):
    slices = dicom_slices(layout, SeriesInstanceUID="1.2", **tags) + dicom_slices(
        LAYOUT, SeriesInstanceUID="1.2"
    )
    scan = read_scan(write_dicom(tmp_path, slices))
    np.testing.assert_array_equal(scan.hu, LAYOUT.hu)
    assert scan.notes == ("scouts or other extra images in the series were left out (1)",)


def test_a_disc_with_a_dicomdir_and_objects_of_other_kinds(tmp_path):
    disc = FileSet()
    for dataset in dicom_slices(
        LAYOUT, StudyInstanceUID="1.1", StudyID="1", StudyDate="20000101", StudyTime="12"
    ):
        disc.add(dataset)
    disc.write(tmp_path)
    others = [
        {"Modality": "SR", "SOPClassUID": uid.XRayRadiationDoseSRStorage, "PixelData": None},
        {"Modality": "RTSTRUCT", "SOPClassUID": uid.RTStructureSetStorage, "PixelData": None},
        {"Modality": "CT", "SOPClassUID": uid.RawDataStorage, "PixelData": None},
        {"Modality": "SEG", "SOPClassUID": uid.SegmentationStorage},
        {"Modality": "PT", "SOPClassUID": uid.PositronEmissionTomographyImageStorage},
        {"Modality": "CR", "SOPClassUID": uid.ComputedRadiographyImageStorage, **UNPLACED},
    ]
    folder = next(tmp_path.rglob("IM000000")).parent
    write_dicom(folder, [dataset for tags in others for dataset in dicom_slices(**tags)[:8]], name="IM1{:05}")
    scan = read_scan(tmp_path)
    np.testing.assert_array_equal(scan.hu, LAYOUT.hu)
    assert scan.notes == ()


@pytest.mark.parametrize("name", ["IM{}.dcm", "1.2.840.{}"])
@pytest.mark.parametrize("index", [0, 3, 5])
def test_a_slice_cut_anywhere_in_its_header_or_overwritten(tmp_path, name, index):
    path = write_dicom(tmp_path, dicom_slices(LAYOUT), name=name) / name.format(index)
    whole = path.read_bytes()
    for size in range(0, 1100, 37):
        for damaged in (whole[:size], whole[: min(size, 700)].ljust(len(whole), b"\0")):
            path.write_bytes(damaged)
            assert_refused(tmp_path, path.name)


def test_a_stray_file_that_is_named_like_no_slice_is_noted(tmp_path):
    (write_dicom(tmp_path, dicom_slices(LAYOUT)) / "Roe Jane.dcm").write_text("not an image")
    assert read_scan(tmp_path).notes == (
        "unusable DICOM files that do not seem to belong to the series were left out (1)",
    )


@pytest.mark.parametrize("tags", [{"PatientID": "008"}, {"PatientID": None, "PatientName": "Roe^John"}])
def test_two_patients(tmp_path, tags):
    write_dicom(tmp_path / "a", dicom_slices(LAYOUT, PatientID=tags["PatientID"] and "007"))
    write_dicom(tmp_path / "b", dicom_slices(LAYOUT, **tags))
    assert_refused(tmp_path, "2 patients", "a/IM", "b/IM")


def test_a_single_slice(tmp_path):
    assert_refused(write_dicom(tmp_path) / "IM0003.dcm", "IM0003.dcm", "single", "folder")


def test_only_scouts(tmp_path):
    assert_refused(
        write_dicom(tmp_path, dicom_slices(LAYOUT, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])),
        "only scouts",
    )


def test_slices_that_are_not_parallel(tmp_path):
    askew = Layout(Rotation.from_euler("x", 5, degrees=True).as_matrix())
    slices = dicom_slices(SeriesInstanceUID="1.2")[:14] + dicom_slices(askew, SeriesInstanceUID="1.2")[14:]
    assert_refused(write_dicom(tmp_path, slices), "not parallel")
