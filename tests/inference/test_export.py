import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tfnodule.records import RecordSet, dataset
from tfnodule.runs.run import Run


@pytest.fixture(scope="module")
def exported(made, patient_run):
    return made("served", "export", patient_run) / "1"


@pytest.fixture(scope="module")
def signatures(exported):
    model = tf.saved_model.load(exported)
    yield model.signatures  # The variables live only as long as the model does.


@pytest.fixture(scope="module")
def cubes(patients):
    return next(dataset(patients, "test").as_numpy_iterator())[0]


@pytest.mark.parametrize("way", ["python", "c"])
def test_a_fresh_process_without_tfnodule_agrees_with_keras(way, exported, patient_run, cubes, tmp_path):
    cubes = np.concatenate([np.zeros_like(cubes[:, :2]), cubes], axis=1)
    np.save(tmp_path / "cubes.npy", cubes)
    script = Path(__file__).with_name("call_export.py")
    subprocess.run(
        [sys.executable, script, way, exported, tmp_path / "cubes.npy", tmp_path / "out.npz"], check=True
    )

    served, model = np.load(tmp_path / "out.npz"), Run.open(patient_run).load_network()
    np.testing.assert_allclose(served["score"], model(cubes), atol=1e-5)
    alone = model(cubes.reshape(15, 1, 64, 64, 64, 2)).numpy().reshape(3, 5)
    np.testing.assert_allclose(served["candidate_scores"], alone * cubes.any(axis=(2, 3, 4, 5)), atol=1e-5)


@pytest.mark.parametrize(("batch", "count"), [(1, 1), (2, 0), (0, 3)])
def test_the_batch_and_candidate_axes_are_free(signatures, cubes, batch, count):
    served = signatures["serving_default"](cubes=tf.constant(cubes[:batch, :count]))
    assert (served["score"].shape, served["candidate_scores"].shape) == ((batch, 1), (batch, count))
    assert np.isfinite(served["score"]).all()


def test_serialized_records_score_as_their_cubes_do(signatures, patients, cubes):
    records = next(iter(tf.data.TFRecordDataset(next(patients.glob("fold9*"))).batch(3)))
    wanted = signatures["serving_default"](cubes=tf.constant(cubes))
    for name, values in signatures["records"](records=records).items():
        np.testing.assert_allclose(values, wanted[name], atol=1e-6)


def test_the_finder_has_a_signature_for_slices_of_any_size(signatures, finder):
    slices = np.random.default_rng(0).integers(0, 256, (5, 32, 48), np.uint8)
    wanted = Run.open(finder).load_network()(np.moveaxis(slices, 0, -1)[None])[..., 0] * 255
    np.testing.assert_allclose(
        signatures["finder"](slices=tf.constant(slices))["probability"], wanted, atol=0.51
    )
    assert signatures["finder"](slices=tf.zeros((7, 21, 5), tf.uint8))["probability"].shape == (2, 21, 5)


def test_it_holds_no_identifier(exported, patients):
    content = b"".join(path.read_bytes() for path in exported.rglob("*") if path.is_file())
    for scan in RecordSet.open(patients).manifest.scans:
        assert not any(text.encode() in content for text in (scan.id, *scan.hashes))


def test_versions_count_up_under_the_runs_name(cli, candidate_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "saved_models/candidate/9").mkdir(parents=True)
    assert Path(cli("export", candidate_run).strip()) == Path("saved_models/candidate/10")
    model = tf.saved_model.load("saved_models/candidate/10")
    cubes = np.random.default_rng(0).integers(0, 256, (1, 4, 32, 32, 32, 2), np.uint8)
    wanted = Run.open(candidate_run).load_network()(cubes[0]).numpy()
    np.testing.assert_allclose(
        model.signatures["serving_default"](cubes=tf.constant(cubes))["score"], wanted.max(), atol=1e-5
    )
