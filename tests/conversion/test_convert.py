import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tfnodule.cohorts.phantoms import write_kdsb
from tfnodule.cohorts.tables import read_labels, read_points, write_table
from tfnodule.records import RecordSet, streams

TOOLS = Path(__file__).parents[2] / "tools"


def read_all(path, groups=None):
    records = RecordSet.open(path)
    return list(streams.in_order(records, records.shards(range(10), groups)).as_numpy_iterator())


@pytest.fixture
def small(luna16, tmp_path):
    """One subset of LUNA16."""
    return shutil.copytree(luna16, tmp_path / "luna16", ignore=shutil.ignore_patterns("subset[1-9]"))


def test_a_volumes_target_is_the_annotated_sphere_on_dense_voxels(volumes, luna16):
    nodules = read_points(luna16 / "annotations.csv", "diameter_mm")
    checked = 0
    for record in read_all(volumes):
        if len(rows := nodules.by_scan().get(streams.scan_id(record), ())) == 1:
            target_zyx, checked = record["target_zyx"], checked + 1
            np.testing.assert_allclose(
                target_zyx.mean(axis=0)[::-1] + record["origin_xyz"], nodules.centres_xyz[rows[0]], atol=0.2
            )
            assert len(target_zyx) == pytest.approx(np.pi / 6 * nodules.values[rows[0]] ** 3, rel=0.1)
            assert np.median(record["ct"][tuple(target_zyx.T)]) > 110
    assert checked > 3


def test_the_finders_cubes_are_centred_on_the_nodules(patients):
    scans = RecordSet.open(patients).manifest.scans
    assert sum(scan.nodules_found for scan in scans) > 0.8 * sum(min(3, scan.nodules) for scan in scans)
    middles = np.array(
        [record["cubes"][0, 31, 31, 31] for record in read_all(patients) if len(record["cubes"])]
    )
    assert (np.median(middles, axis=0) > 150).all()


def test_every_kind_of_record_has_the_same_folds(volumes, patients, candidates, scans):
    subsets = {scan.stem: int(scan.parent.name[-1]) for scan in scans}
    for path in (volumes, patients, candidates):
        assert {scan.id: scan.fold for scan in RecordSet.open(path).manifest.scans} == subsets


def test_the_kdsb_tool_writes_to_the_default_folder(finder, tmp_path):
    write_kdsb(tmp_path / "kdsb", count=4, seed=1)
    command = [sys.executable, TOOLS / "kdsb_to_tfrecords.py", "kdsb", "--finder", finder]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "up to 41.9 MB" in done.stderr
    assert "oneDNN" not in done.stderr
    stored = {
        streams.scan_id(record): record["label"] for record in read_all(tmp_path / "tfrecords/kdsb-patients")
    }
    assert stored == read_labels(tmp_path / "kdsb/stage1_labels.csv")


def test_a_failed_scan_is_listed_and_joins_the_rest_once_mended(cli, small, tmp_path):
    raw = min(small.rglob("*.raw"))
    content, command = (
        raw.read_bytes(),
        ["convert", "luna16", small, "--records", "volumes", "--out", tmp_path / "out"],
    )
    raw.write_bytes(content[:1000])
    assert f"{raw.stem} failed" in cli(*command, status=1)
    assert [failure.id for failure in RecordSet.open(tmp_path / "out").manifest.failures] == [raw.stem]

    raw.write_bytes(content)
    cli(*command)
    assert len({streams.scan_id(record) for record in read_all(tmp_path / "out")}) == 3
    assert "spacing_mm 1.0, not 2.0" in cli(*command, "--spacing-mm", 2, status=2)
    raw.write_bytes(content[::-1])
    assert "has changed" in cli(*command, status=2)


def test_a_job_too_big_for_the_disk_is_refused_first(cli, small, finder, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    error = cli("convert", "luna16", small, "--finder", finder, "--out", tmp_path / "out", status=2)
    assert "1.0 MB is free" in error


def test_a_candidate_list_is_sampled_with_weights_that_restore_its_size(cli, small, tmp_path):
    nodules = read_points(small / "annotations.csv", "diameter_mm")
    ids = [path.stem for path in small.rglob("*.mhd") if path.stem in nodules.by_scan()]
    rows = [
        [name, *(nodules.centres_xyz[nodules.by_scan()[name][0]] + (0, 0, 0.1 * step)), int(step == 0)]
        for name in ids
        for step in range(51)
    ]
    write_table(tmp_path / "list.csv", ["seriesuid", "coordX", "coordY", "coordZ", "class"], rows)
    options = [
        "--records",
        "candidates",
        "--candidates",
        tmp_path / "list.csv",
        "--negatives",
        5,
        "--cube-size",
        16,
    ]
    cli("convert", "luna16", small, *options, "--out", tmp_path / "out")
    assert [record["weight"] for record in read_all(tmp_path / "out", ["non-nodule"])] == [10] * 5 * len(ids)
    positives = read_all(tmp_path / "out", ["benign", "malignant"])
    wanted = [nodules.values[nodules.by_scan()[name][0]] for name in ids]
    np.testing.assert_allclose(
        sorted(record["diameter_mm"] for record in positives), sorted(wanted), rtol=1e-6
    )
    assert not any(record["cube"][..., 1].any() for record in positives)


def test_lidc_targets_are_the_readers_outlines_on_dense_voxels(cli, real_data, tmp_path):
    cli("convert", "lidc", real_data / "lidc", "--records", "volumes", "--out", tmp_path)
    records = read_all(tmp_path)
    assert sorted(len(record["nodules"]) for record in records) == [1, 2]
    for record in records:
        volume_mm3 = (np.pi / 6 * record["nodules"][:, 3] ** 3).sum()
        assert len(record["target_zyx"]) == pytest.approx(volume_mm3, rel=0.3)
        assert np.median(record["ct"][tuple(record["target_zyx"].T)]) > 70
