import csv
import json

import numpy as np
import pytest
import tensorflow as tf

import tfnodule
from tfnodule.records import RecordSet
from tfnodule.runs.ensemble import open_members

QUICK = ["--epochs", 1, "--steps-per-epoch", 2, "--folds", 2]


@pytest.fixture(scope="module")
def ensemble(made, patients):
    return made("ensemble", "crossval", "patient", patients, "--no-augment", *QUICK)


def test_every_patient_is_scored_once_by_stages_that_never_saw_them(ensemble, patients, finder):
    scans, members = RecordSet.open(patients).manifest.scans, open_members(ensemble)
    rows = csv.DictReader((ensemble / "out-of-fold/scores.csv").read_text().splitlines())
    assert sorted(row["id"] for row in rows) == [scan.id for scan in scans]
    assert json.loads((ensemble / "out-of-fold/metrics.json").read_text())["count"] == 30
    for member in members:
        assert member.stages["finder"].card.data.split == member.card.data.split
        assert [member.has_seen(scan.hashes) for scan in scans] == [
            scan.fold not in member.card.data.split.test for scan in scans
        ]


def test_predict_gives_the_mean_of_the_members(cli, ensemble, scans):
    together = tfnodule.load(ensemble).predict(scans[0])
    apart = [tfnodule.load(member.path).predict(scans[0]) for member in open_members(ensemble)]
    assert together.score == pytest.approx((apart[0].score + apart[1].score) / 2)
    assert together.seen_in_training
    assert together.findings[0].probability <= max(each.findings[0].probability for each in apart)
    assert together.findings[0].probability > 0.5
    assert "patient ensemble" in cli("check", ensemble)


def test_the_export_gives_the_mean_of_the_members(cli, ensemble, tmp_path):
    cli("export", ensemble, "--out", tmp_path)
    model, cubes = (
        tf.saved_model.load(tmp_path / "1"),
        np.random.default_rng(0).integers(0, 256, (2, 2, 64, 64, 64, 2), np.uint8),
    )
    wanted = np.mean([member.load_network()(cubes) for member in open_members(ensemble)], axis=0)
    np.testing.assert_allclose(
        model.signatures["serving_default"](cubes=tf.constant(cubes))["score"], wanted, atol=1e-5
    )
    assert {"fold0_finder", "fold1_finder"} < set(model.signatures)


def test_a_finders_folds_pool_into_one_froc(cli, volumes, luna16, tmp_path):
    figures = cli("crossval", "finder", volumes, "--out", tmp_path, "--crop-size", 16, *QUICK, "--json")
    assert figures["scans"] == 30
    assert figures["nodules"] == len((luna16 / "annotations.csv").read_text().splitlines()) - 1
