"""The bundled model, as a new user meets it."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

import tfnodule
from tfnodule.cohorts.annotations import read_annotations
from tfnodule.conversion.candidates import hits
from tfnodule.inference.pipeline import Pipeline
from tfnodule.models.classifiers import scorer_of
from tfnodule.models.scorers import copy_weights
from tfnodule.records import RecordSet
from tfnodule.runs.run import BUNDLED, Run
from tfnodule.scans.phantom import make_phantom


def test_it_is_small_and_names_no_place_or_patient():
    files = [path for path in BUNDLED.rglob("*") if path.is_file()]
    assert {path.name for path in files} == {"card.json", "model.keras"}
    assert sum(path.stat().st_size for path in files) < 10e6
    for path in BUNDLED.rglob("card.json"):
        assert not any(text in path.read_text() for text in ("/", "LIDC-IDRI-", "1.3.6."))


def test_its_score_is_suspicion():
    run = Run.open(BUNDLED)
    assert (list(run.stages), run.score_name) == (["finder", "candidate", "malignancy"], "suspicion")


def test_predict_needs_no_model(cli, real_data, tmp_path):
    """It learnt from these two patients, so this proves the joints and not the accuracy."""
    cli("predict", *sorted(real_data.glob("lidc/LIDC-IDRI-*")), "--out", tmp_path)
    nodules = read_annotations(real_data / "luna16/annotations.csv")
    with (tmp_path / "patients.csv").open() as table:
        large, small = csv.DictReader(table)
    assert float(large["suspicion"]) > 0.7 > 0.5 > float(small["suspicion"])
    for patient in (large, small):
        assert patient["seen_in_training"] == "1"
        findings = json.loads((tmp_path / f"results/{patient['id']}.json").read_text())["prediction"][
            "findings"
        ]
        likely_xyz = [each["centre_xyz"] for each in findings if each["probability"] >= each["threshold"]]
        assert hits(likely_xyz, nodules[patient["seriesuid"]]).any(axis=0).all()
        assert len(likely_xyz) <= 8


def test_it_knows_a_patient_of_whom_it_saw_only_a_nodule():
    model, scan = tfnodule.load(), make_phantom(7, malignant=True).scan
    assert not model.predict(scan).seen_in_training
    assert model.predict(replace(scan, patient_id="LIDC-IDRI-0404")).seen_in_training


def test_it_finds_a_phantoms_large_nodule():
    phantom = make_phantom(7, malignant=True)
    best = tfnodule.load().predict(phantom.scan).findings[0]
    nearest = min(
        phantom.nodules, key=lambda each: np.linalg.norm(np.subtract(each.centre_xyz, best.centre_xyz))
    )
    assert best.centre_xyz == pytest.approx(nearest.centre_xyz, abs=nearest.diameter_mm / 2)


def test_its_export_scores_a_patient_as_predict_does(cli, tmp_path):
    cli("export", "--out", tmp_path)
    run, scan = Run.open(BUNDLED), make_phantom(7, malignant=True).scan
    prediction = tfnodule.load().predict(scan)
    centres_xyz = [each.centre_xyz for each in prediction.findings]
    cubes = Pipeline(run).survey(scan).cubes(centres_xyz, run.card.data.settings)
    saved = tf.saved_model.load(tmp_path / "1")
    served = saved.signatures["serving_default"](cubes=tf.constant(cubes[None]))
    assert served["score"].numpy().item() == pytest.approx(prediction.score, abs=1e-4)


def test_a_scorer_can_start_from_it_at_its_own_cube_size_alone():
    ours = scorer_of(Run.open(BUNDLED).load_network())
    copy_weights(ours, tfnodule.models.cube_scorer("focus", size=48))
    with pytest.raises(tfnodule.InputError, match="--cube-size"):
        copy_weights(ours, tfnodule.models.cube_scorer("focus", size=64))


def test_labels_alone_are_enough_to_convert(made, scans, tmp_path):
    rows = "".join(f"{path},{number % 2},{number}\n" for number, path in enumerate(scans[:3]))
    (tmp_path / "scans.csv").write_text("path,label,patient\n" + rows)
    manifest = RecordSet.open(made("first-day", "convert", "table", tmp_path / "scans.csv")).manifest
    assert manifest.finder == Run.open(BUNDLED).card.id
    assert len(manifest.scans) == 3
    assert any(scan.candidates for scan in manifest.scans)


def test_a_message_on_seen_scans_names_it_only_if_it_is_the_cause(finder):
    known, bundled = [Run.open(BUNDLED).card.seen[:1]], Run.open(BUNDLED)
    assert "--by-shape" in bundled.advice_on_seen(known)
    assert bundled.advice_on_seen([["someone else"]]) == Run.open(finder).advice_on_seen(known) == ""
