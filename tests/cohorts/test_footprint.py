from tfnodule.cohorts.footprint import footprint


def test_a_folder_counts_linked_slices_and_no_clutter(tmp_path):
    for name in ("scan", "store"):
        (tmp_path / name).mkdir()
    (tmp_path / "store/1.dcm").write_bytes(b"12345")
    (tmp_path / "scan/series").symlink_to(tmp_path / "store")
    before = footprint(tmp_path / "scan")
    (tmp_path / "scan/.DS_Store").write_bytes(b"1")
    assert footprint(tmp_path / "scan") == before
    assert before.bytes == 5


def test_a_header_changes_with_the_data_file_that_it_names(tmp_path):
    (header := tmp_path / "ct.mhd").write_bytes(b"NDims = 3\r\nElementDataFile = my voxels.bin\r\n")
    (tmp_path / "my voxels.bin").write_bytes(b"12")
    before = footprint(header)
    (tmp_path / "my voxels.bin").write_bytes(b"123")
    assert footprint(header).stamp != before.stamp
