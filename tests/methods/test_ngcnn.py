"""The denoiser, candidates by shape and the CNN with features, on the shared road."""

import csv

import numpy as np
import pytest
import tensorflow as tf

import tfnodule
from tests.inference.server import serving
from tfnodule.candidates.feature_names import FEATURE_NAMES
from tfnodule.inference.pipeline import Pipeline
from tfnodule.records import RecordSet, streams
from tfnodule.runs.ensemble import open_members
from tfnodule.runs.run import Run
from tfnodule.scans.phantom import make_phantom

CUBES = ["--by-shape", "--features", "--cube-size", 24, "--spacing-mm", 1.2, "--workers", 1]


@pytest.fixture(scope="module")
def patches(made, luna16):
    return made("patches", "convert", "luna16", luna16, "--records", "patches", "--workers", 1)


@pytest.fixture(scope="module")
def denoiser(made, patches):
    return made("denoiser", "fit", "denoiser", patches, "--epochs", 2)


@pytest.fixture(scope="module")
def records(made, luna16, denoiser):
    return made("shapes", "convert", "luna16", luna16, *CUBES, "--denoiser", denoiser, "--max-candidates", 4)


@pytest.fixture(scope="module")
def run(made, records):
    return made("ngcnn", "fit", "patient", records, "--scorer", "ngcnn", "--epochs", 1)


def test_the_denoiser_lowers_the_error_of_a_noisy_scan(cli, denoiser, patches):
    clean = make_phantom(500, malignant=True).scan
    noisy = (clean.hu + np.random.default_rng(0).normal(0, 100, clean.hu.shape)).astype(np.int16)
    denoised = Pipeline(Run.open(denoiser)).denoised(tfnodule.Scan(hu=noisy, grid=clean.grid))
    assert np.std(denoised.hu - clean.hu) < 70
    assert abs(np.mean(denoised.hu - clean.hu)) < 3
    assert cli("evaluate", "run", denoiser, patches, "--json")["error_hu"][-1] < 80


def test_shapes_find_the_nodules_with_no_network(records):
    scans = RecordSet.open(records).manifest.scans
    assert sum(scan.nodules_found for scan in scans) >= 0.85 * sum(scan.nodules for scan in scans)


def test_predict_the_export_and_a_server_repeat_what_convert_did(cli, records, run, scans, tmp_path):
    record_set = RecordSet.open(records)
    (shard,) = record_set.shards([9])
    record = next(streams.in_order(record_set, [shard]).as_numpy_iterator())
    assert list(Run.open(run).stages) == ["denoiser", "patient"]
    prediction = tfnodule.load(run).predict(scans[-3])
    assert [[*each.features.values()] for each in prediction.findings] == record["features"].tolist()
    assert tfnodule.load(run).predict(scans[0]).seen_in_training

    cli("export", run, "--out", tmp_path)
    saved = tf.saved_model.load(tmp_path / "1")
    inputs = {name: tf.constant(record[name][None]) for name in ("cubes", "features")}
    serialized = next(iter(tf.data.TFRecordDataset(records / shard.name)))
    for outputs in (
        saved.signatures["serving_default"](**inputs),
        saved.signatures["records"](records=serialized[None]),
    ):
        assert outputs["score"].numpy().item() == pytest.approx(prediction.score, abs=1e-4)
    changed = saved.signatures["serving_default"](**inputs | {"features": inputs["features"] * 0})
    assert changed["score"].numpy().item() != outputs["score"].numpy().item()
    with serving(saved) as url:
        served = tfnodule.load(run, server=f"{url}/lungs").predict(scans[-3])
    assert served.score == pytest.approx(prediction.score, abs=1e-4)


def test_any_models_findings_can_have_the_features(cli, finder, scans, tmp_path):
    cli("predict", scans[-1], "--model", finder, "--features", "--out", tmp_path)
    with (tmp_path / "findings.csv").open() as table:
        best = next(csv.DictReader(table))
    assert tuple(best)[-len(FEATURE_NAMES) :] == FEATURE_NAMES
    assert float(best["geometric_diameter_mm"]) == pytest.approx(float(best["diameter_mm"]), rel=0.25)


def test_four_folds_each_train_their_own_denoiser(cli, made, luna16, patches):
    brief = ["--epochs", 1, "--steps-per-epoch", 2]
    denoiser = made("brief", "fit", "denoiser", patches, *brief)
    options = ["--records", "candidates", "--negatives", 1, "--denoiser", denoiser]
    records = made("singles", "convert", "luna16", luna16, *CUBES, *options)
    ensemble = made("folds", "crossval", "candidate", records, "--scorer", "ngcnn", "--folds", 4, *brief)
    members = open_members(ensemble)
    assert sorted(fold for run in members for fold in run.card.data.split.test) == list(range(10))
    for run in members:
        tested = RecordSet.open(records).scans(run.card.data.split.test)
        assert run.denoiser.card.data.split == run.card.data.split
        assert not any(run.has_seen(scan.hashes) for scan in tested)


def test_stages_that_do_not_fit_are_refused(cli, run, denoiser, patients, finder, luna16, tmp_path):
    convert = ["convert", "luna16", luna16]
    for arguments, cause in [
        (["fit", "patient", patients, "--scorer", "ngcnn"], "convert --features"),
        ([*convert, "--denoiser", finder], "is no denoiser"),
        ([*convert, "--by-shape", "--finder", finder], "takes no --finder"),
        ([*convert, "--records", "volumes", "--features"], "for patients and candidates"),
        (["predict", luna16, "--model", denoiser], "finds nothing"),
    ]:
        assert cause in cli(*arguments, "--out", tmp_path, status=2)
