import os
import re
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

from tests.scans.refusals import assert_refused, cut
from tests.scans.writers import Layout, assert_right, write_image
from tfnodule.scans.read import read_scan

HU = Layout().hu


def edit(path, pattern, text):
    path.write_bytes(re.sub(pattern.encode(), text.encode(), path.read_bytes(), count=1))
    return path


def test_nrrd_in_ras_space_big_endian_and_centimetres(tmp_path):
    x, y, z = Layout().origins_xyz[0] / 10
    header = (
        "NRRD0004\n# a comment\ntype: short\ndimension: 3\nspace: right-anterior-superior\nsizes: 80 56 24\n"
        'space directions: (-0.12,0,0) (0,-0.14,0) (0,0,0.2)\nspace units: "cm" "cm" "cm"\n'
        f"endian: big\nencoding: raw\nspace origin: ({-x},{-y},{z})\n\n"
    )
    (tmp_path / "a.nrrd").write_bytes(header.encode() + HU.astype(">i2").tobytes())
    assert_right(read_scan(tmp_path / "a.nrrd"))


@pytest.mark.parametrize("suffix", [".mha", ".nrrd"])
def test_a_fourth_axis_of_one_is_dropped_and_others_are_refused(tmp_path, suffix):
    volume, path = sitk.ReadImage(write_image(tmp_path / "a.mha")), tmp_path / f"b{suffix}"
    sitk.WriteImage(sitk.JoinSeries([volume]), path)
    assert_right(read_scan(path))
    for image in (sitk.JoinSeries([volume, volume]), sitk.Compose([volume] * 3), volume[:, :, 0]):
        sitk.WriteImage(image, path)
        assert_refused(path, path.name, "not one 3D volume")


def test_a_header_with_windows_line_ends_and_bytes_to_skip(tmp_path):
    path = edit(write_image(tmp_path / "a.mhd"), "ElementDataFile", "HeaderSize = 6\nElementDataFile")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (tmp_path / "a.raw").write_bytes(bytes(6) + HU.tobytes())
    assert_right(read_scan(path))
    cut(tmp_path / "a.raw", -2)
    assert_refused(path, "truncated")


def test_missing_geometry(tmp_path):
    assert_refused(
        edit(write_image(tmp_path / "a.mhd"), "ElementSpacing.*\n", ""), "a.mhd", "no pixel spacing"
    )
    assert_refused(edit(write_image(tmp_path / "a.nrrd"), "space directions.*\n", ""), "no orientation")
    assert_refused(edit(write_image(tmp_path / "a.mha"), "Matrix = 1", "Matrix = 0"), "no usable")
    assert "default" in read_scan(edit(write_image(tmp_path / "a.mhd"), "TransformMatrix.*\n", "")).notes[0]


@pytest.mark.parametrize(
    ("name", "compress", "data"),
    [
        ("a.mhd", False, "a.raw"),
        ("a.mhd", True, "a.zraw"),
        ("a.mha", False, "a.mha"),
        ("a.mha", True, "a.mha"),
        ("a.nrrd", False, "a.nrrd"),
        ("a.nrrd", True, "a.nrrd"),
        ("a.nhdr", True, "a.raw.gz"),
    ],
)
def test_truncated_or_corrupt_data(tmp_path, capfd, name, compress, data):
    path = write_image(tmp_path / name, compress=compress)
    whole = (tmp_path / data).read_bytes()
    for damaged in [whole[:-2], *([whole[:-300] + b"\7" * 8 + whole[-292:]] if compress else [])]:
        (tmp_path / data).write_bytes(damaged)
        assert_refused(path, data, "truncated or corrupt")
    assert capfd.readouterr() == ("", "")


def test_a_header_that_does_not_fit_its_data(tmp_path):
    assert_refused(edit(write_image(tmp_path / "a.mhd"), "80 56 24", "78 56 24"), "a.raw", "215,040 bytes")
    assert_refused(
        edit(write_image(tmp_path / "b.mhd", compress=True), r"DataSize = \d+", "DataSize = 500"), "corrupt"
    )
    (tmp_path / "a.raw").unlink()
    assert_refused(tmp_path / "a.mhd", "a.raw", "missing")


@pytest.mark.parametrize("name", ["a.mhd", "a.nhdr"])
def test_a_data_file_outside_the_folder(tmp_path, name):
    outside = tmp_path / "a.raw"
    for target in ("../a.raw", str(outside)):
        path = write_image(tmp_path / "case" / name)
        shutil.move(path.with_suffix(".raw"), outside)
        assert_refused(edit(path, r"a\.raw", target), name, "outside its folder")
    write_image(path).with_suffix(".raw").unlink()
    path.with_suffix(".raw").symlink_to(outside)
    assert_refused(path, name, "outside its folder")
    assert_refused(edit(path, r"a\.raw", "LIST\n../a.raw"), name, "several files")


def test_a_store_that_links_both_files(tmp_path):
    write_image(tmp_path / "pool" / "a.mhd")
    for name in ("a.mhd", "a.raw"):
        (tmp_path / name).symlink_to(tmp_path / "pool" / name)
    assert_right(read_scan(tmp_path / "a.mhd"))


def test_a_path_that_is_not_utf8(tmp_path):
    assert_refused(write_image(tmp_path / "a.mha").rename(tmp_path / os.fsdecode(b"\xe5.mha")), "UTF-8")


def test_wide_integers(tmp_path):
    np.testing.assert_array_equal(read_scan(write_image(tmp_path / "a.nrrd", hu=HU.astype(np.int64))).hu, HU)
