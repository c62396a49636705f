"""Each long command, killed or out of disk space, ends as an unbroken one does when it is run again."""

import os
import random
import resource
import subprocess
import sys
import time

import numpy as np
import pytest

from tfnodule.jobs import exclusive
from tfnodule.records import RecordSet
from tfnodule.runs.run import Run

KILLS = int(os.environ.get("TFNODULE_TEST_KILLS", 3))


def records_outcome(out):
    records = RecordSet.open(out)
    records.require_whole(records.manifest.shards, thorough=True)
    return records.manifest, sorted(path.name for path in out.glob("[!.]*"))


def run_outcome(out):
    run = Run.open(out)
    weights = np.concatenate([each.ravel() for each in run.load_network().get_weights()])
    return run.card.steps, (out / "history.json").read_text(), weights.tobytes()


def predictions_outcome(out):
    return {path.name: path.read_bytes() for path in [*out.glob("*.csv"), *out.rglob("[!.]*.html")]}


@pytest.fixture(scope="module", params=["convert", "fit", "predict"])
def job(request, made, luna16, finder, candidates, patient_run, scans):
    arguments, outcome = {
        "convert": (["convert", "luna16", luna16, "--finder", finder, "--cube-size", 32], records_outcome),
        "fit": (["fit", "candidate", candidates, "--epochs", 10, "--batch-size", 8], run_outcome),
        "predict": (["predict", *scans[:20], "--model", patient_run], predictions_outcome),
    }[request.param]
    command = [sys.executable, "-m", "tfnodule", *map(str, arguments), "--out"]
    return command, outcome, outcome(made("unbroken", *arguments))


def saved_work(out):
    names = [name for _, _, found in os.walk(out) for name in found]
    return {name for name in names if name.endswith((".json", ".npz", ".tfrecord")) and name[0] != "."}


def test_kills_at_random_moments_change_nothing(job, tmp_path):
    (command, outcome, unbroken), moments, kills, finished = job, random.Random(0), 0, 0
    while kills < KILLS:
        out = tmp_path / str(finished)
        before, process = saved_work(out), subprocess.Popen([*command, out], stderr=subprocess.DEVNULL)
        # Starting up takes most of so short a job, so the clock starts when it has saved something new.
        while process.poll() is None and saved_work(out) - {"card.json"} <= before:
            time.sleep(0.01)
        try:
            assert process.wait(moments.expovariate(2)) == 0
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            kills += 1
        else:
            assert outcome(out) == unbroken
            finished += 1
    subprocess.run([*command, out], check=True)
    assert outcome(out) == unbroken


def test_a_full_disk_gives_one_line_and_a_state_that_resumes(job, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    command, outcome, unbroken = job
    # Libraries' own caches are not on the output's disk, so they are kept out of the way.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    full = subprocess.run(
        [*command, tmp_path], preexec_fn=limit_file_size, env=environment, capture_output=True, text=True
    )
    assert full.returncode == 1
    assert "free some disk space" in full.stderr.splitlines()[-1]
    assert "Traceback" not in full.stderr
    subprocess.run([*command, tmp_path], check=True)
    assert outcome(tmp_path) == unbroken


def test_a_second_command_on_one_output_is_refused(job, tmp_path):
    with exclusive(tmp_path):
        second = subprocess.run([*job[0], tmp_path], capture_output=True, text=True)
    assert second.returncode == 2
    assert "another command is writing here" in second.stderr
    assert not saved_work(tmp_path)
