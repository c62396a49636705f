import shutil

import pytest
from PIL import Image

from tfnodule.cohorts.tables import write_table


def test_a_real_scan_shows_its_geometry(cli, real_data):
    (summary,) = cli("check", real_data / "lidc/LIDC-IDRI-0001", "--json")
    assert summary["kind"] == "scan"
    assert summary["facts"]["Voxels (z, y, x)"] == "133 × 512 × 512"
    assert summary["facts"]["Spacing (z, y, x)"] == "2.5 × 0.7031 × 0.7031 mm"


def test_each_kind_is_told_apart(cli, scans, luna16, patients, patient_run):
    summaries = cli("check", scans[0], luna16, patients, patient_run, "--quick", "--json")
    assert [each["kind"] for each in summaries] == [
        "scan",
        "luna16 cohort",
        "patients records of phantoms",
        "patient run",
    ]
    assert (
        summaries[1]["facts"]["Labels (suspicion)"]
        == summaries[2]["facts"]["Labels (suspicion)"]
        == "0: 18, 1: 12"
    )


def test_a_cohort_shows_duplicates_bad_scans_and_unmatched_rows(cli, scans, tmp_path):
    shutil.copy(scans[0], tmp_path / "copy.mhd")
    shutil.copy(scans[0].with_suffix(".raw"), tmp_path)
    shutil.copy(scans[1], tmp_path / "no-data.mhd")
    rows = [[scans[0], 0], ["copy.mhd", 1], ["no-data.mhd", 0], ["gone.mhd", 1]]
    write_table(tmp_path / "cohort.csv", ["path", "label"], rows)
    printed = cli("check", tmp_path / "cohort.csv", "--sheet", tmp_path / "lungs.png", status=1)
    assert all(
        text in printed
        for text in ("are duplicates", "Problem: no-data", "rows without a scan: 1", "found: 2")
    )
    assert Image.open(tmp_path / "lungs.png").width > 500


def test_each_damaged_shard_is_named(cli, candidates, tmp_path):
    gone, cut, flipped = sorted(shutil.copytree(candidates, tmp_path / "copy").glob("*.tfrecord"))[:3]
    gone.unlink()
    cut.write_bytes(b"")
    flipped.write_bytes(flipped.read_bytes()[::-1])
    problems = [line for line in cli("check", tmp_path / "copy", status=1).splitlines() if "Problem" in line]
    assert [path.name in line for path, line in zip((gone, cut, flipped), problems, strict=True)] == [
        True
    ] * 3


def test_a_damaged_stage_is_named(cli, patient_run, tmp_path):
    (shutil.copytree(patient_run, tmp_path / "run") / "earlier/model.keras").write_bytes(b"PK")
    assert "earlier/model.keras: is missing, damaged" in cli("check", tmp_path / "run", status=2)


@pytest.mark.parametrize("records", ["volumes", "patients", "candidates"])
def test_records_are_drawn(cli, records, request, tmp_path):
    cli("check", request.getfixturevalue(records), "--sheet", tmp_path / "cubes.png")
    assert Image.open(tmp_path / "cubes.png").height > 1000


def test_patients_folders_with_a_table_of_labels_are_a_cohort(cli, tmp_path):
    for name in "ab":
        (tmp_path / "own" / name).mkdir(parents=True)
    write_table(labels := tmp_path / "labels.csv", ["id", "label"], [["a", 0], ["b", 1]])
    assert "kdsb cohort" in cli("check", tmp_path / "own", "--labels", labels, "--quick")
    assert "`kdsb`" in cli("convert", "table", tmp_path / "own", "--labels", labels, status=2)
