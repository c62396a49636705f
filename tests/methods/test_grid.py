"""The grid method on the shared road, at a size that proves the joints and not the accuracy."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

import tfnodule
from tfnodule.cohorts.annotations import read_annotations
from tfnodule.conversion.candidates import hits
from tfnodule.methods import grid
from tfnodule.records import streams
from tfnodule.records.record_set import RecordSet
from tfnodule.records.settings import RecordSettings
from tfnodule.runs.run import Run
from tfnodule.training import grid_settings

STEPS = {"epochs": 1, "batch_size": 8, "crops": 8}
TINY = replace(
    grid.PRESETS["small"],
    cells=RecordSettings(records="cells", volume_size=64, crop_size=32),
    detector=grid_settings.DetectorSettings(steps_per_epoch=500, learning_rate=5e-3, **STEPS),
    malignancy_detector=grid_settings.MalignancyDetectorSettings(steps_per_epoch=10, **STEPS),
    nodule=grid_settings.NoduleSettings(epochs=1, steps_per_epoch=3),
    features=RecordSettings(records="features", transposes=2),
    patient=grid_settings.GridPatientSettings(epochs=2, batch_size=grid.WHOLE_BATCH),
)


@pytest.fixture(scope="module")
def trained(made, luna16):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(grid.PRESETS, "small", TINY)
        yield made("grid", "train", "grid", luna16, luna16, "--workers", 2)


def all_records(path):
    records = RecordSet.open(path)
    stream = streams.in_order(records, records.manifest.shards).as_numpy_iterator()
    return {streams.scan_id(record): record for record in stream}


def test_one_command_trains_four_stages_and_resumes(trained, luna16, cli):
    run = Run.open(trained / "run")
    assert list(run.stages) == ["detector", "malignancy-detector", "nodule", "grid-patient"]
    cli("train", "grid", luna16, luna16, "--out", trained)
    assert Run.open(trained / "run").card == run.card
    assert "preset" in cli("train", "grid", luna16, luna16, "--preset", "paper", "--out", trained, status=2)


def test_detected_cells_carry_the_patients_label(trained):
    labels = {scan.id: scan.label for scan in RecordSet.open(trained / "detected-cells").manifest.scans}
    for scan_id, record in all_records(trained / "detected-cells").items():
        assert set(np.unique(record["cells"])) == {0, 1 + labels[scan_id]}


def test_training_crops_are_balanced_and_their_labels_turn_with_them(trained):
    crops, cells = next(
        tfnodule.records.dataset(trained / "annotated-cells", batch_size=64).as_numpy_iterator()
    )
    assert (crops.dtype, crops.shape, cells.shape) == (np.uint16, (64, 32, 32, 32), (64, 8, 8, 8))
    assert cells.any(axis=(1, 2, 3)).mean() >= 0.45
    detector = Run.open(trained / "detector").load_network()
    scores = detector(crops).numpy()[..., 1]
    assert scores[cells > 0].mean() > 0.6 > 0.2 > scores[cells == 0].mean()


def test_predict_and_the_export_give_the_score_of_the_records(trained, scans, cli, tmp_path):
    prediction = tfnodule.load(trained / "run").predict(scans[-1])
    features = all_records(trained / "records")[scans[-1].stem]["features"]
    assert not np.array_equal(*features)
    assert features[0, 97] == len(prediction.findings)
    cli("export", trained / "run", "--out", tmp_path)
    signatures = tf.saved_model.load(str(tmp_path / "1")).signatures
    served = signatures["serving_default"](features=tf.constant(features[:1]))["score"]
    assert prediction.score == pytest.approx(served.numpy().item(), abs=1e-4)
    cells = signatures["detector"](crops=tf.zeros((3, 32, 32, 32), tf.uint16))["cells"]
    assert cells.shape == (3, 8, 8, 8, 2)


@pytest.mark.parametrize(
    ("run", "records"),
    [
        ("detector", "annotated-cells"),
        ("malignancy-detector", "detected-cells"),
        ("nodule", "nodules"),
        ("run", "records"),
    ],
)
def test_each_stage_is_evaluated_and_checked(trained, cli, run, records, tmp_path):
    figures = cli("evaluate", "run", trained / run, trained / records, "--json")
    assert figures["patients"] == 3
    assert {"recall", "specificity", "f1"} <= figures.keys()
    sheet = ["--sheet", tmp_path / "sheet.png"] * (records != "records")  # Features make no picture.
    assert "records of phantoms" in cli("check", trained / run, trained / records, *sheet)


def test_tune(trained, cli, tmp_path):
    cli("tune", "grid-patient", trained / "records", "--out", tmp_path, "--trials", 2, "--epochs", 1)
    assert json.loads((tmp_path / "best/card.json").read_text())["task"] == "grid-patient"


def test_the_detector_is_a_finder_for_the_default_method(trained, luna16, made):
    options = ["--finder", trained / "detector", "--cube-size", 16, "--workers", 1]
    found = all_records(made("by-cells", "convert", "luna16", luna16, *options))
    nodules = read_annotations(luna16 / "annotations.csv")
    is_hit = np.concatenate(
        [hits(found[scan]["centres_xyz"], own).any(axis=0) for scan, own in nodules.items()]
    )
    assert is_hit.mean() > 0.5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "detector", "{}/detected-cells"], "made without --finder"),
        (["fit", "malignancy-detector", "{}/annotated-cells"], "with a detector as --finder"),
        (
            ["convert", "luna16", ".", "--records", "features", "--finder", "{}/detector"],
            "malignancy-detector",
        ),
        (
            ["convert", "luna16", ".", "--records", "nodules", "--finder", "{}/run", "--crop-size", "64"],
            "32, not 64",
        ),
        (["train", "grid", "{}/run", "{}/run"], "is not LUNA16"),
    ],
)
def test_stages_that_do_not_fit_are_refused(trained, cli, tmp_path, arguments, cause):
    assert cause in cli(*(each.format(trained) for each in arguments), "--out", tmp_path, status=2)
