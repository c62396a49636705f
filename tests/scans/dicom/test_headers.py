import numpy as np
import pydicom
import pytest
from pydicom import FileMetaDataset, uid

from tests.scans.refusals import assert_refused
from tests.scans.writers import Layout, dicom_slices, enhanced, write_dicom
from tfnodule.scans.read import read_scan

LAYOUT = Layout(shape=(6, 56, 80))


@pytest.mark.parametrize("implicit_vr", [True, False])
def test_files_with_no_preamble_or_suffix(tmp_path, implicit_vr):
    for index, dataset in enumerate(dicom_slices(LAYOUT)):
        dataset.file_meta = FileMetaDataset()
        pydicom.dcmwrite(tmp_path / f"I.{index}", dataset, implicit_vr=implicit_vr, little_endian=True)
    np.testing.assert_array_equal(read_scan(tmp_path).hu, LAYOUT.hu)


def test_long_private_tags_an_icon_and_invalid_values_pass_quietly(tmp_path, capfd, recwarn):
    slices = dicom_slices(LAYOUT, SpecificCharacterSet="ISO_IR 100", AcquisitionNumber=12345)
    for dataset in slices:
        dataset.private_block(0x0029, "vendor", create=True).add_new(1, "OB", bytes(100_000))
        dataset.IconImageSequence = [pydicom.Dataset()]
        dataset.IconImageSequence[0].add_new("PixelData", "OB", bytes(16))
    for path in write_dicom(tmp_path, slices).iterdir():
        data = path.read_bytes().replace(b"ISO_IR 100", b"Latin-one?").replace(b"2.000 ", b"2,000 ")
        path.write_bytes(data.replace(b"12345 ", b"first "))
    np.testing.assert_array_equal(read_scan(tmp_path).hu, LAYOUT.hu)
    assert capfd.readouterr() == ("", "") and not recwarn


@pytest.mark.parametrize(
    "tags",
    [{"SOPClassUID": uid.SecondaryCaptureImageStorage}, {"Modality": None}, {"SeriesInstanceUID": None}],
)
def test_slices_that_an_export_has_relabelled(tmp_path, tags):
    np.testing.assert_array_equal(
        read_scan(write_dicom(tmp_path, dicom_slices(LAYOUT, **tags))).hu, LAYOUT.hu
    )


@pytest.mark.parametrize("indices", [range(6), [0]], ids=["all", "first"])
@pytest.mark.parametrize(
    ("keyword", "value", "cause"),
    [
        ("ImagePositionPatient", None, "no position"),
        ("ImagePositionPatient", [1, 2], "no position"),
        ("ImageOrientationPatient", None, "no orientation"),
        ("ImageOrientationPatient", [1, 0, 0, 1, 0, 0], "no usable orientation"),
        ("PixelSpacing", None, "no pixel spacing"),
        ("PixelSpacing", [0, 0], "no usable pixel spacing"),
    ],
)
def test_missing_geometry(tmp_path, indices, keyword, value, cause):
    slices = dicom_slices(LAYOUT)
    for index in indices:
        setattr(slices[index], keyword, value)
    assert_refused(write_dicom(tmp_path, slices), "IM0000.dcm", cause)


def test_frames_with_no_positions(tmp_path):
    dataset = enhanced(dicom_slices(LAYOUT))
    del dataset.PerFrameFunctionalGroupsSequence[2:]
    assert_refused(write_dicom(tmp_path, [dataset]), "IM0000.dcm", "no position")


def test_not_ct(tmp_path):
    assert_refused(
        write_dicom(tmp_path, dicom_slices(LAYOUT, Modality="MR", SOPClassUID=uid.MRImageStorage)),
        "not CT",
        "'MR'",
    )
