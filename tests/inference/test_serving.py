"""`predict --server`, and the files that TF Serving reads."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import tfnodule
from tests.inference.server import serving
from tfnodule.cohorts.tables import read_points, read_scores
from tfnodule.errors import InputError
from tfnodule.inference.networks import ServedNetworks


@pytest.fixture(scope="module")
def base_path(made, patient_run):
    return made("lungs", "export", patient_run)


@pytest.fixture(scope="module")
def saved(base_path):
    return tf.saved_model.load(base_path / "1")


@pytest.fixture(scope="module")
def server(saved):
    with serving(saved) as url:
        yield url


def test_a_served_model_gives_the_local_results(cli, server, patient_run, scans, tmp_path):
    cli("predict", scans[-1], "--model", patient_run, "--server", f"{server}/lungs", "--out", tmp_path)
    local = tfnodule.load(patient_run).predict(scans[-1])
    assert read_scores(tmp_path / "patients.csv") == pytest.approx({scans[-1].stem: local.score}, abs=1e-4)
    wanted = [finding.centre_xyz for finding in local.findings]
    np.testing.assert_allclose(read_points(tmp_path / "findings.csv").centres_xyz, wanted, atol=0.01)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing", "status 404: Servable not found"),
        ("other", "not as TF Serving does"),
        ("lungs", "does not serve the candidate stage"),
    ],
)
def test_a_wrong_server_is_named_before_any_scan_is_read(cli, server, candidate_run, name, cause, tmp_path):
    assert cause in cli(
        "predict",
        "a",
        "b",
        "--model",
        candidate_run,
        "--server",
        f"{server}/{name}",
        "--out",
        tmp_path,
        status=2,
    )


def test_a_silent_a_stopped_and_a_mistyped_server(server):
    with pytest.raises(InputError, match="no answer in time"):
        ServedNetworks(f"{server}/slow", timeout_s=0.1).require([])
    with ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as stopped:
        port = stopped.server_port
    with pytest.raises(InputError, match="cannot be reached"):
        ServedNetworks(f"http://127.0.0.1:{port}/v1/models/lungs").require([])
    with pytest.raises(InputError, match="looks like"):
        ServedNetworks(server.removeprefix("http://"))


def test_the_config_and_the_warm_up_requests_are_what_tf_serving_reads(base_path, saved):
    (config,) = text_format.Parse(
        (base_path / "models.config").read_text(), ModelServerConfig()
    ).model_config_list.config
    assert (config.name, config.base_path, config.model_platform) == ("lungs", "/models/lungs", "tensorflow")
    answered = []
    for record in tf.data.TFRecordDataset(base_path / "1/assets.extra/tf_serving_warmup_requests"):
        request = PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {name: tf.constant(tf.make_ndarray(tensor)) for name, tensor in request.inputs.items()}
        answered += saved.signatures[request.model_spec.signature_name](**inputs)
    assert sorted(answered) == ["candidate_scores", "probability_bytes", "score", "shape"]
