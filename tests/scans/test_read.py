import shutil
from itertools import permutations, product

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from tests.scans.refusals import assert_refused
from tests.scans.writers import (
    Layout,
    assert_right,
    dicom_slices,
    enhanced,
    write_dicom,
    write_image,
    write_zip,
)
from tfnodule.errors import InputError
from tfnodule.scans.read import IMAGE_SUFFIXES, read_patient_id, read_scan, scan_name

FORMATS = ("dicom", "enhanced", "zip", *IMAGE_SUFFIXES)
TURNS = [
    np.eye(3)[list(order)] * np.c_[list(signs)]
    for order in permutations(range(3))
    for signs in product((1, -1), repeat=3)
]
LUNA16 = "1.3.6.1.4.1.14519.5.2.1.6279.6001."


def write(folder, kind, layout, rng):
    if kind in IMAGE_SUFFIXES:
        return write_image(folder / f"scan{kind}", layout, compress=bool(rng.integers(2)))
    slices = dicom_slices(layout)
    rng.shuffle(slices)
    if kind == "enhanced":
        return write_dicom(folder, [enhanced(slices)], name="scan") / "scan"
    write_dicom(folder / "scan", slices)
    return write_zip(folder / "scan.zip", folder / "scan") if kind == "zip" else folder / "scan"


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_voxels_and_grid(tmp_path, capfd, kind):
    layout = Layout()
    scan = read_scan(write(tmp_path / "skån 胸", kind, layout, np.random.default_rng(0)))
    np.testing.assert_array_equal(scan.hu, layout.hu)
    np.testing.assert_array_equal(scan.grid.direction, np.eye(3))
    np.testing.assert_allclose(scan.grid.origin_xyz, layout.origins_xyz[0], atol=1e-4)
    assert scan.spacing == pytest.approx(layout.spacing)
    assert scan.notes == ()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("seed", range(4 * len(FORMATS)))
def test_any_orientation_spacing_and_format_gives_the_same_world(tmp_path, seed):
    rng = np.random.default_rng(seed)
    is_oblique = seed % 4 == 0
    axes = Rotation.random(random_state=rng).as_matrix() if is_oblique else TURNS[rng.integers(len(TURNS))]
    spacing = tuple(rng.uniform((1.8, 1.3, 1.3), (2.6, 2, 2)))
    layout = Layout(axes, tuple(int(size) for size in rng.uniform(72, 90, 3) / spacing), spacing)
    scan = read_scan(write(tmp_path, FORMATS[seed % len(FORMATS)], layout, rng))
    assert_right(scan)
    np.testing.assert_array_equal(np.sort(scan.hu, axis=None), np.sort(layout.hu, axis=None))
    assert (np.diag(scan.grid.direction) > 0).all()
    assert is_oblique or (scan.grid.direction == np.eye(3)).all()


@pytest.mark.parametrize("suffix", IMAGE_SUFFIXES)
def test_a_folder_or_zip_may_hold_one_image_with_any_case_of_suffix(tmp_path, suffix):
    path = write_image(tmp_path / "case" / "deep" / f"1.2.3{suffix}")
    path.rename(path.with_name(path.name.upper()))
    (path.parent / f"._1.2.3{suffix}").write_bytes(b"\0\5\26\7")
    for holder in (tmp_path / "case", write_zip(tmp_path / "CASE.ZIP", tmp_path / "case")):
        scan = read_scan(holder)
        np.testing.assert_array_equal(scan.hu, Layout().hu)
        assert (scan.series_uid, scan.patient_id, read_patient_id(holder)) == ("1.2.3", "", "")


def test_several_images_need_one_to_be_named(tmp_path):
    write_image(tmp_path / "a.mhd")
    write_image(tmp_path / "b.nii")
    assert_refused(tmp_path, "2 images", "a.mhd", "b.nii")
    assert_refused(tmp_path, "no series 'c'", series="c")
    assert read_scan(tmp_path, series="b").series_uid == "b"


def test_dicom_wins_over_a_mask_beside_it(tmp_path):
    slices = dicom_slices()
    write_image(write_dicom(tmp_path, slices) / "mask.nii.gz", hu=np.zeros((4, 4, 4), np.uint8))
    scan = read_scan(tmp_path)
    assert (scan.series_uid, scan.patient_id) == (slices[0].SeriesInstanceUID, "007")


@pytest.mark.parametrize("kind", ["dicom", ".mha"])
def test_a_scan_smaller_than_a_cube(tmp_path, kind):
    layout = Layout(shape=(2, 9, 12))
    np.testing.assert_array_equal(
        read_scan(write(tmp_path, kind, layout, np.random.default_rng(0))).hu, layout.hu
    )


@pytest.mark.parametrize("suffix", ["", ".dcm", ".zip", *IMAGE_SUFFIXES])
@pytest.mark.parametrize("content", [b"", b"hello\n", np.random.default_rng(0).bytes(5000)], ids=len)
def test_garbage_is_refused_quietly(tmp_path, capfd, suffix, content):
    (tmp_path / f"garbage{suffix}").write_bytes(content)
    assert_refused(tmp_path / f"garbage{suffix}", f"garbage{suffix}")
    assert capfd.readouterr() == ("", "")


def test_paths_with_no_scan(tmp_path):
    assert_refused(tmp_path / "absent", "absent", "No such file")
    assert_refused(tmp_path, "holds no")
    assert_refused("", "empty")
    with pytest.raises(InputError, match="absent"):
        read_patient_id(tmp_path / "absent")


def test_patient_id(tmp_path):
    write_dicom(tmp_path / "a", dicom_slices(SpecificCharacterSet="ISO_IR 192", PatientID="Åsa 1"))
    write_dicom(tmp_path / "b", dicom_slices(PatientID=None, SeriesNumber=3))
    assert read_patient_id(tmp_path / "a") == read_patient_id(tmp_path, series="2") == "Åsa 1"
    assert read_patient_id(write_zip(tmp_path / "a.zip", tmp_path / "a")) == "Åsa 1"
    assert read_patient_id(tmp_path / "b") == read_patient_id(tmp_path, series="3") == ""


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("a/b.NII.GZ", "b"),
        ("1.2.3", "1.2.3"),
        ("1.2.3.mhd", "1.2.3"),
        ("a/b.zip", "b"),
        ("a/b/", "b"),
        ("a/b/..", "a"),
    ],
)
def test_scan_name(path, name):
    assert scan_name(path) == name


@pytest.fixture(scope="module", params=["LIDC-IDRI-0001", "LIDC-IDRI-0005"])
def real(request, real_data):
    folder = real_data / "lidc" / request.param
    return read_scan(folder), sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def test_real_jpeg_ls_series_agree_with_simpleitk(real):
    scan, image = real
    truth = sitk.GetArrayViewFromImage(image)
    np.testing.assert_array_equal(scan.hu, np.where(truth == -2048, -1000, truth))
    np.testing.assert_allclose(scan.to_world([7, 30, 400]), image.TransformIndexToPhysicalPoint([400, 30, 7]))
    assert scan.patient_id.startswith("LIDC-IDRI-") and scan.series_uid.startswith(LUNA16)


@pytest.mark.parametrize("real", ["LIDC-IDRI-0001"], indirect=True)
def test_luna16_header_gives_what_the_dicom_gives(tmp_path, real_data, real):
    scan, image = real
    header = shutil.copy(real_data / "luna16" / "headers" / f"{scan.series_uid}.mhd", tmp_path)
    sitk.GetArrayViewFromImage(image).astype("<i2").tofile(tmp_path / f"{scan.series_uid}.raw")
    luna = read_scan(header)
    np.testing.assert_array_equal(luna.hu, scan.hu)
    np.testing.assert_allclose(
        luna.to_world([[0, 0, 0], [132, 511, 511]]), scan.to_world([[0, 0, 0], [132, 511, 511]])
    )
    assert luna.series_uid == scan.series_uid
    rows = (real_data / "luna16" / "annotations.csv").read_text().splitlines()
    nodule_xyz = next(np.array(row.split(",")[1:4], float) for row in rows if row.startswith(scan.series_uid))
    assert luna.hu[tuple(luna.to_index(nodule_xyz).round().astype(int))] > -200


@pytest.mark.parametrize(
    ("ending", "depth", "world_xyz"),
    [
        ("817499", 262, (172.699997 - 400 * 0.703125, 180 - 30 * 0.703125, -383.25 + 7 * 1.25)),
        ("648683", 220, (-194.235545 + 400 * 0.76953125, -96.6445484 + 30 * 0.76953125, -431.400024 + 7)),
    ],
)
def test_flipped_and_rounded_luna16_headers_place_a_voxel(tmp_path, real_data, ending, depth, world_xyz):
    header = next((real_data / "luna16" / "headers").glob(f"*{ending}.mhd"))
    raw = np.full((depth, 512, 512), -1000, "<i2")
    raw[7, 30, 400] = 500
    raw.tofile(tmp_path / f"{header.stem}.raw")
    scan = read_scan(shutil.copy(header, tmp_path))
    np.testing.assert_array_equal(scan.grid.direction, np.eye(3))
    np.testing.assert_allclose(
        scan.to_world(np.unravel_index(scan.hu.argmax(), raw.shape)), world_xyz, atol=1e-4
    )
