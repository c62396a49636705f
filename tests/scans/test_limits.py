import nibabel
import pytest

from tests.scans.refusals import assert_refused
from tests.scans.writers import dicom_slices, enhanced, nifti_image, write_dicom, write_image, write_zip
from tfnodule.scans import limits, sources


@pytest.mark.parametrize("suffix", [".mhd", ".mha", ".nrrd"])
def test_a_text_header_that_claims_too_much(tmp_path, suffix):
    path = write_image(tmp_path / f"a{suffix}")
    path.write_bytes(path.read_bytes().replace(b"80 56 24", b"100000 100000 100000"))
    assert_refused(path, path.name, "100000 × 100000 × 100000", "limit")


def test_a_nifti_header_that_claims_too_much(tmp_path):
    header = nifti_image(kind=nibabel.Nifti2Image).header
    header.set_data_shape((100_000,) * 3)
    (tmp_path / "a.nii").write_bytes(header.binaryblock)
    assert_refused(tmp_path / "a.nii", "a.nii", "limit")


def test_dicom_headers_that_claim_too_much(tmp_path):
    assert_refused(
        write_dicom(tmp_path / "a", dicom_slices(Rows=15_000, Columns=15_000)), "24 × 15000", "limit"
    )
    dataset = enhanced(dicom_slices())
    dataset.NumberOfFrames = 2**31 - 1
    assert_refused(write_dicom(tmp_path / "b", [dataset]), "IM0000.dcm", "limit")


def test_too_many_files_and_too_large_a_zip(tmp_path, monkeypatch):
    zipped = write_zip(tmp_path / "a.zip", write_dicom(tmp_path / "a"))
    monkeypatch.setattr(sources, "MAX_ZIP_BYTES", 100_000)
    assert_refused(zipped, "a.zip", "limit of 100,000")
    monkeypatch.setattr(limits, "MAX_FILES", 20)
    assert_refused(zipped, "a.zip", "limit of 20 files")
    assert_refused(tmp_path / "a", "limit of 20 files")
