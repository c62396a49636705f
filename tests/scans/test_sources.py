import os
import zipfile

import numpy as np
import pytest

from tests.scans.refusals import assert_refused, cut
from tests.scans.writers import Layout, write_dicom, write_zip
from tfnodule.scans.read import read_scan


def test_a_deep_series_among_clutter_in_a_folder_or_a_zip(tmp_path):
    series = write_dicom(tmp_path / "cd" / "DICOM" / "ST1" / "SE2", name="IM{}")
    (tmp_path / "cd" / "__MACOSX").mkdir()
    for path in (
        "._IM0",
        ".DS_Store",
        "Thumbs.db",
        "069.xml",
        "../../../__MACOSX/IM0",
        "../../../viewer.exe",
    ):
        (series / path).write_bytes(b"\0\5\26\7" * 100)
    (series / "VERSION").touch()
    zipped = write_zip(tmp_path / "download", tmp_path / "cd")
    for path in (tmp_path / "cd", zipped):
        scan = read_scan(path)
        np.testing.assert_array_equal(scan.hu, Layout().hu)
        assert scan.notes == ()


def test_links_are_followed_but_never_in_circles_or_upwards(tmp_path):
    write_dicom(tmp_path / "store")
    write_dicom(tmp_path / "neighbour")
    (tmp_path / "case").mkdir()
    for name, target in {
        "series": "../store",
        "again": "../store",
        "up": "..",
        "here": ".",
        "knot": "knot",
    }.items():
        (tmp_path / "case" / name).symlink_to(target)
    os.mkfifo(tmp_path / "case" / "pipe")
    assert read_scan(tmp_path / "case").notes == ()
    assert_refused(tmp_path / "case" / "pipe", "neither a file nor a folder")


def test_a_slice_that_cannot_be_opened(tmp_path):
    (write_dicom(tmp_path) / "IM0024.dcm").symlink_to("gone")
    assert_refused(tmp_path, "IM0024.dcm", "No such file")


@pytest.mark.parametrize("entry", ["../a.dcm", "/a.dcm", "a/../../a.dcm", "..\\a.dcm", "C:\\a.dcm"])
def test_a_zip_entry_that_points_outside(tmp_path, entry):
    path = write_zip(tmp_path / "a.zip", write_dicom(tmp_path / "a"))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(entry, b"")
    assert_refused(path, "a.zip", repr(entry), "outside")


def test_a_damaged_zip(tmp_path):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(write_dicom(tmp_path / "a").iterdir()):
            archive.write(file, file.name)
    data = bytearray(path.read_bytes())
    data[5000] ^= 1
    path.write_bytes(data)
    assert_refused(path, "a.zip/IM0000.dcm", "corrupt")
    cut(path, 100_000)
    assert_refused(path, "a.zip", "truncated")
