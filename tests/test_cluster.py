"""Spark, with two executors that are processes of their own."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import keras
import numpy as np
import psutil
import pytest
import tensorflow as tf

from tfnodule.cluster import Cluster
from tfnodule.errors import InputError
from tfnodule.records import RecordSet
from tfnodule.records.datasets import training_batches
from tfnodule.runs.run import Run
from tfnodule.training import averaging
from tfnodule.training.fit import fit
from tfnodule.training.preparing import prepare
from tfnodule.training.settings import FinderSettings
from tfnodule.workers import run_each

pyspark = pytest.importorskip("pyspark", reason="the spark extra is not installed")
pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java")
MASTER = "local-cluster[2,1,1024]"


@pytest.fixture(scope="module")
def cluster():
    started = Cluster(MASTER)
    while len(executors()) < 2 or started.slots < 2:
        assert started.context
        time.sleep(0.2)
    yield started
    started.context.stop()


def executors():
    found = []
    for child in psutil.Process().children(recursive=True):
        try:
            found += [child] * any("CoarseGrainedExecutorBackend" in word for word in child.cmdline())
        except psutil.Error:
            continue
    return found


def test_records_equal_local_ones_though_an_executor_is_killed(
    cli, cluster, luna16, finder, patients, tmp_path
):
    killed = []

    def kill_one():
        while len(list(tmp_path.glob(".parts/[!.]*.json"))) < 4:
            time.sleep(0.02)
        killed.append(executors()[0])
        killed[0].kill()

    threading.Thread(target=kill_one, daemon=True).start()
    options = ["--finder", finder, "--max-candidates", 3, "--spark", MASTER]
    cli("convert", "luna16", luna16, *options, "--out", tmp_path)
    assert killed
    records = RecordSet.open(tmp_path)
    assert records.manifest == RecordSet.open(patients).manifest
    records.require_whole(records.manifest.shards, thorough=True)
    assert sorted(os.listdir(tmp_path)) == sorted(os.listdir(patients))


def test_predictions_equal_local_ones_from_any_folder(
    cli, cluster, patient_run, scans, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    batch = ["predict", *scans[-2:], "nowhere", "--model", os.path.relpath(patient_run)]
    for name, options in (("here", []), ("there", ["--spark", MASTER])):
        cli(*batch, *options, "--out", name, status=1)
    for table in ("findings.csv", "patients.csv", "failures.csv"):
        assert Path("there", table).read_text() == Path("here", table).read_text()


def test_a_round_of_one_plain_step_is_a_step_on_the_joined_batch(cluster, volumes, tmp_path):
    plain = {"optimizer": "sgd", "momentum": 0, "weight_decay": 0, "schedule": "constant"}
    settings = FinderSettings(epochs=1, steps_per_epoch=2, batch_size=4, crop_size=32, **plain)
    got = fit(settings, volumes, tmp_path, cluster=cluster).load_network().get_weights()

    task = prepare(settings, RecordSet.open(volumes))
    first, second = averaging.parts_of(task, None, 2)
    assert not set(first.shards) & set(second.shards)
    batches = []
    for part in (first, second):
        feed, seed = averaging.feed_of(task, part.shards), (0, part.number)
        batches += training_batches(feed, task.split.train, batch_size=4, steps=1, epochs=range(1), seed=seed)
    keras.utils.set_random_seed(0)
    model = task.compiled(total_steps=1)
    before = model.get_weights()
    model.train_on_batch(*(tf.concat(parts, 0) for parts in zip(*batches, strict=True)))
    for start, ours, joined in zip(before, got, model.get_weights(), strict=True):
        assert np.abs(ours - joined).max() < 0.01 * np.abs(joined - start).max() + 1e-7


def test_a_classifier_trains_is_validated_and_calibrated(cli, cluster, candidates, tmp_path):
    options = ["--epochs", 3, "--steps-per-epoch", 10, "--spark", MASTER]
    cli("fit", "candidate", candidates, *options, "--out", tmp_path)
    card = Run.open(tmp_path).card
    assert (card.epochs, card.steps) == (3, 30)
    assert card.metrics.auc > 0.7
    assert "on Spark" in cli("fit", "candidate", candidates, *options[:4], "--out", tmp_path, status=2)


def test_an_item_that_always_kills_its_worker_costs_only_itself(cluster):
    def work(item):
        if item == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        if item == "bad":
            raise InputError("bad slice")
        return os.getpid()

    results, failures = run_each(work, {name: name for name in ("a", "dies", "bad")}, "Test", workers=cluster)
    assert list(results) == ["a"]
    assert results["a"] != os.getpid()
    assert "died 3 times" in failures["dies"]
    assert failures["bad"] == "bad slice"


def test_a_passing_fault_of_the_storage_is_tried_again(cluster, tmp_path):
    def read(path):
        try:
            return path.read_text()
        finally:
            path.write_text("back")

    assert cluster.results(read, [tmp_path / "file"]) == ["back"]


def test_a_folder_that_executors_cannot_see_is_refused(cluster, tmp_path):
    with pytest.raises(InputError, match="cannot see it"):
        cluster.require_shared(tmp_path)


def test_spark_submit(finder, scans, tmp_path):
    submit = Path(pyspark.__file__).with_name("bin") / "spark-submit"
    job = Path(__file__).parents[1] / "tools/spark_job.py"
    command = [submit, "--master", "local[1]", job, "predict", scans[0], "--model", finder]
    ours = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_HOME": str(submit.parents[1]),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    subprocess.run([*command, "--spark", "submit", "--out", tmp_path], env=os.environ | ours, check=True)
    assert scans[0].stem in (tmp_path / "patients.csv").read_text()
