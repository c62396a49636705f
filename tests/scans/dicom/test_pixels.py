import numpy as np
import pytest
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames

from tests.scans.refusals import assert_refused, cut
from tests.scans.writers import Layout, dicom_slices, enhanced, transcode, write_dicom, write_zip
from tfnodule.scans.read import read_scan

LAYOUT = Layout(shape=(6, 56, 80))
HU = LAYOUT.hu
CORNERS = np.hypot(*np.ogrid[-1:1:56j, -1:1:80j]) > 1.1
COMPRESSED = [uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEG2000Lossless]
SYNTAXES = [
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    *COMPRESSED,
]
TWELVE_BITS = {"BitsStored": 12, "HighBit": 11}


def storing(words, **tags):
    slices = dicom_slices(LAYOUT, **tags)
    for dataset, plane in zip(slices, words, strict=True):
        dataset.PixelData = plane.astype("<u2").tobytes()
    return slices


def assert_reads(folder, slices, truth=HU):
    np.testing.assert_array_equal(read_scan(write_dicom(folder, slices)).hu, truth)


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_transfer_syntaxes_in_a_folder_a_zip_and_an_enhanced_file(tmp_path, capfd, syntax):
    def slices():
        return dicom_slices(LAYOUT, hu=np.where(CORNERS, -3024, HU))

    assert_reads(tmp_path / "a", [transcode(dataset, syntax) for dataset in slices()])
    np.testing.assert_array_equal(read_scan(write_zip(tmp_path / "a.zip", tmp_path / "a")).hu, HU)
    assert_reads(tmp_path / "b", [transcode(enhanced(slices()[::-1]), syntax)])
    assert capfd.readouterr() == ("", "")


def test_slope_and_intercept_differ_by_slice_and_by_frame(tmp_path):
    slopes, intercepts = np.array([1, 0.5, 0.25, 0.1, -1, 1]), np.array([0, -1024, -1000.5, -1024, 50, -8192])
    slices = storing(np.rint((HU.T - intercepts) / slopes).T.astype(int))
    for dataset, slope, intercept in zip(slices, slopes, intercepts, strict=True):
        dataset.RescaleSlope, dataset.RescaleIntercept = slope, intercept
    assert_reads(tmp_path / "a", slices)
    assert_reads(tmp_path / "b", [enhanced(slices)])


@pytest.mark.parametrize(
    ("words", "tags"),
    [
        (HU & 0xFFF, {**TWELVE_BITS, "RescaleIntercept": 0}),
        (HU & 0xFFF | 0x5000, {**TWELVE_BITS, "RescaleIntercept": 0}),
        (HU << 4, {"BitsStored": 12, "HighBit": 15, "RescaleIntercept": 0}),
        ((HU + 1024) | 0x4000, {**TWELVE_BITS, "PixelRepresentation": 0}),
        (HU.astype(int) + 32768, {"PixelRepresentation": 0, "RescaleIntercept": -32768}),
        (HU, {"PixelRepresentation": 0, "RescaleIntercept": 0}),
        (np.where(CORNERS, -2000, HU + 1024), {"PixelRepresentation": 0}),
        (np.where(CORNERS, -2000, HU + 1024), {**TWELVE_BITS, "PixelRepresentation": 0}),
        (HU + 1024, {"PhotometricInterpretation": "MONOCHROME1"}),
        (HU + 1024, {"BitsStored": None, "HighBit": None, "SamplesPerPixel": None}),
        (HU, {"RescaleSlope": None, "RescaleIntercept": None}),
    ],
    ids=[
        "12 signed bits",
        "12 signed bits under an overlay",
        "12 high bits",
        "12 unsigned bits under an overlay",
        "unsigned, above 32767",
        "signed, marked unsigned",
        "wrapped padding",
        "wrapped padding in 12 bits",
        "MONOCHROME1",
        "no bit counts",
        "no rescale",
    ],
)
def test_ways_to_store_a_value(tmp_path, words, tags):
    assert_reads(tmp_path, storing(words, **tags))


@pytest.mark.parametrize("syntax", COMPRESSED, ids=lambda syntax: syntax.keyword)
def test_twelve_signed_bits_compressed(tmp_path, syntax):
    assert_reads(
        tmp_path, [transcode(dataset, syntax) for dataset in storing(HU, **TWELVE_BITS, RescaleIntercept=0)]
    )


@pytest.mark.parametrize("syntax", COMPRESSED, ids=lambda syntax: syntax.keyword)
def test_signed_values_that_were_compressed_as_unsigned(tmp_path, syntax):
    slices = [transcode(dataset, syntax) for dataset in storing(HU & 0xFFF, PixelRepresentation=0)]
    for dataset in slices:
        dataset.update({**TWELVE_BITS, "PixelRepresentation": 1, "RescaleIntercept": 0})
    assert_reads(tmp_path, slices)


def test_a_modality_lut(tmp_path):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [2048, 0, 16])
    table.add_new("LUTData", "OW", (1000 - np.arange(2048)).astype("<i2").tobytes())
    tags = {"RescaleSlope": None, "RescaleIntercept": None, "PixelRepresentation": 0}
    assert_reads(tmp_path, storing(1000 - HU, ModalityLUTSequence=[table], **tags))


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
@pytest.mark.parametrize(
    ("stored", "tagged"), [(-2000, [63536]), (4095, [4095]), (1064, [1064]), (3500, [4000, 3000])]
)
def test_tagged_padding_becomes_air_but_tissue_of_its_value_does_not(tmp_path, syntax, stored, tagged):
    slices = storing(np.where(CORNERS, stored, HU + 1024))
    for dataset in slices:
        for keyword, value in zip(("PixelPaddingValue", "PixelPaddingRangeLimit"), tagged, strict=False):
            dataset.add_new(keyword, "US", value)
    assert_reads(tmp_path, [transcode(dataset, syntax) for dataset in slices])


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_truncated_pixels(tmp_path, syntax):
    write_dicom(tmp_path, [transcode(dataset, syntax) for dataset in dicom_slices(LAYOUT)])
    cut(tmp_path / "IM0005.dcm", -20)
    assert_refused(tmp_path, "IM0005.dcm", "truncated")


@pytest.mark.parametrize("syntax", COMPRESSED, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame: frame[: len(frame) // 2],
        lambda frame: frame[: len(frame) // 2] + b"\xff\xd9",
        lambda frame: bytes(len(frame)),
    ],
    ids=["cut", "cut and closed", "zeros"],
)
def test_a_corrupt_frame_in_a_whole_file(tmp_path, capfd, syntax, spoil):
    slices = [transcode(dataset, syntax) for dataset in dicom_slices(LAYOUT)]
    slices[3].PixelData = encapsulate([spoil(next(generate_frames(slices[3].PixelData)))])
    assert_refused(write_dicom(tmp_path, slices), "IM0003.dcm", "corrupt")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "syntax", [uid.ExplicitVRLittleEndian, *COMPRESSED], ids=lambda syntax: syntax.keyword
)
@pytest.mark.parametrize("columns", [40, 160])
def test_a_matrix_of_another_size_than_the_header_says(tmp_path, syntax, columns):
    slices = [transcode(dataset, syntax) for dataset in dicom_slices(LAYOUT)]
    for dataset in slices:
        dataset.Columns = columns
    assert_refused(write_dicom(tmp_path, slices), "IM0000.dcm", "corrupt")


@pytest.mark.parametrize("bits", [0, 17, 255])
def test_a_jpeg_frame_of_an_impossible_depth(tmp_path, bits):
    slices = [transcode(dataset, uid.JPEGLosslessSV1) for dataset in dicom_slices(LAYOUT)]
    slices[3].PixelData = slices[3].PixelData.replace(
        b"\xff\xc3\0\x0b\x10", b"\xff\xc3\0\x0b" + bytes([bits])
    )
    assert_refused(write_dicom(tmp_path, slices), "IM0003.dcm", "corrupt")


@pytest.mark.parametrize(("keyword", "value"), [("RescaleSlope", 0), ("RescaleIntercept", None)])
def test_one_slice_with_an_unusable_rescale(tmp_path, keyword, value):
    slices = dicom_slices(LAYOUT)
    setattr(slices[2], keyword, value)
    assert_refused(write_dicom(tmp_path, slices), "IM0002.dcm", "escale")
