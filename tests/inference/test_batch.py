import csv
import os
import shutil
import subprocess
import sys

import pytest

from tfnodule.cohorts.tables import read_points, read_scores, write_table
from tfnodule.inference.outputs import file_name
from tfnodule.scans.phantom import make_phantom
from tfnodule.scans.write import write_dicom, write_metaimage


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_one_bad_scan_gets_a_cause_and_no_score(cli, patient_run, scans, luna16, tmp_path):
    (bad := tmp_path / "bad.nii").write_text("no scan")
    out = tmp_path / "out"
    printed = cli("predict", scans[0], bad, scans[-1], "--model", patient_run, "--out", out, status=1)
    assert "bad failed" in printed
    assert [row["id"] for row in rows(out / "failures.csv")] == ["bad"]
    patients = rows(out / "patients.csv")
    assert [(row["id"], row["seen_in_training"]) for row in patients] == [
        (scans[0].stem, "1"),
        (scans[-1].stem, "0"),
    ]
    assert list(patients[0])[:2] == ["id", "phantom_suspicion"]
    assert (
        (out / "findings.csv")
        .read_text()
        .startswith("seriesuid,coordX,coordY,coordZ,probability,diameter_mm")
    )
    report = (out / "reports" / f"{scans[0].stem}.html").read_text()
    assert all(
        text in report for text in ("research only", "phantoms", "seen this patient", "data:image/jpeg")
    )

    tables = ["--annotations", luna16 / "annotations.csv", "--scans", luna16 / "seriesuids.csv"]
    figures = cli("evaluate", "froc", out / "findings.csv", *tables, "--json")
    assert (figures["seen_in_training"], figures["scans"]) == (1, 29)


def test_a_batch_may_grow_and_redoes_a_changed_scan_but_never_mixes(
    cli, patient_run, finder, scans, tmp_path
):
    own, out = tmp_path / "own.mhd", tmp_path / "out"
    write_metaimage(make_phantom(5, malignant=True).scan, own)
    cli("predict", own, "--model", patient_run, "--out", out)
    before = read_scores(out / "patients.csv")["own"]
    assert "different model" in cli("predict", own, "--model", finder, "--out", out, status=2)
    assert "other scans" in cli("predict", scans[0], "--model", patient_run, "--out", out, status=2)

    write_metaimage(make_phantom(6, malignant=False).scan, own)
    cli("predict", own, scans[0], "--model", patient_run, "--out", out)
    after = read_scores(out / "patients.csv")
    assert len(after) == 2
    assert after["own"] != before


def test_a_tables_ids_stay_text(cli, finder, scans, tmp_path):
    ids = ["../../escape", "=1+1", "<script>alert(1)</script>", "007"]
    write_table(tmp_path / "scans.csv", ["id", "path"], zip(ids, scans, strict=False))
    cli("predict", tmp_path / "scans.csv", "--model", finder, "--out", out := tmp_path / "a" / "out")
    assert list(read_scores(out / "patients.csv")) == ids
    assert "\n=" not in (out / "patients.csv").read_text()
    reports = sorted(tmp_path.rglob("*.html"))
    assert [path.parent for path in reports] == [out, *[out / "reports"] * 4]
    assert not any("<script" in path.read_text() for path in reports)


def test_a_given_list_is_scored_whole(cli, candidate_run, scans, luna16, tmp_path):
    nodules = read_points(luna16 / "annotations.csv")
    centre_xyz = nodules.centres_xyz[nodules.by_scan()[scans[-1].stem][0]]
    listed = [[scans[-1].stem, *(centre_xyz + step / 10).round(3)] for step in range(120)]
    write_table(tmp_path / "list.csv", ["seriesuid", "coordX", "coordY", "coordZ"], listed)
    cli(
        "predict",
        scans[-1],
        "--model",
        candidate_run,
        "--candidates",
        tmp_path / "list.csv",
        "--out",
        tmp_path / "out",
    )
    found = read_points(tmp_path / "out/findings.csv", "probability")
    assert sorted(found.centres_xyz.tolist()) == [row[1:] for row in listed]
    assert len(set(found.values)) > 100


def test_other_peoples_files_are_not_written_over(cli, finder, scans, luna16, tmp_path):
    shutil.copy(luna16 / "annotations.csv", tmp_path / "findings.csv")
    assert "already holds findings.csv" in cli(
        "predict", scans[0], "--model", finder, "--out", tmp_path, status=2
    )


@pytest.mark.parametrize(("one", "other"), [("a/b", "a b"), ("é", "è"), ("x" * 300 + "1", "x" * 300 + "2")])
def test_file_names_are_plain_short_and_distinct(one, other):
    assert file_name(one, ".html") != file_name(other, ".html")
    assert "/" not in file_name(one, ".html")
    assert len(file_name(one, ".html")) < 110


def test_namesakes_and_names_in_other_encodings_stay_apart(cli, finder, tmp_path):
    paths = [tmp_path / name / "ct.mhd" for name in ("a", "b")]
    for seed, path in enumerate(paths):
        write_metaimage(make_phantom(seed + 5, malignant=True).scan, path)
    write_dicom(make_phantom(7, malignant=True).scan, latin := tmp_path / os.fsdecode(b"M\xfcller"))
    command = [
        sys.executable,
        "-m",
        "tfnodule",
        "predict",
        *paths,
        latin,
        "--model",
        finder,
        "--out",
        tmp_path / "out",
    ]
    subprocess.run(command, check=True)
    assert [row["seriesuid"] for row in rows(tmp_path / "out/patients.csv")][:2] == ["a-ct", "b-ct"]
    assert len(read_points(tmp_path / "out/findings.csv").by_scan()) == 3


def test_another_commands_folder_is_refused(cli, finder, scans):
    assert "output of `fit`" in cli("predict", scans[0], "--model", finder, "--out", finder, status=2)
