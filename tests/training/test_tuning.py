import csv
import subprocess
import sys
import time

import keras_tuner

from tfnodule.runs.run import Run
from tfnodule.training.hypermodel import HyperModel
from tfnodule.training.settings import FinderSettings, PatientSettings

QUICK = ["--steps-per-epoch", "2", "--crop-size", "16", "--network", "narrow"]


def trials(out):
    return list(csv.DictReader((out / "trials.csv").read_text().splitlines()))


def test_a_killed_search_resumes_and_its_best_trial_is_an_ordinary_run(cli, patients, scans, tmp_path):
    out = tmp_path / "search"
    command = [
        "tune",
        "patient",
        patients,
        "--out",
        out,
        "--trials",
        "3",
        "--epochs",
        "1",
        "--steps-per-epoch",
        "1",
    ]
    command += ["--algorithm", "bayesian", "--scorer", "compact", "--no-augment"]
    with subprocess.Popen([sys.executable, "-m", "tfnodule", *command], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (out / "trials/002").exists():
            time.sleep(0.05)
        process.kill()
    first = Run.open(out / "trials/001").card
    cli(*command)

    rows = trials(out)
    assert len({row["learning_rate"] for row in rows}) == 3
    assert Run.open(out / "trials/001").card == first
    assert Run.open(out / "best").card.metrics.log_loss == min(float(row["validation_loss"]) for row in rows)
    cli(*command)
    assert trials(out) == rows
    cli("export", out / "best", "--out", tmp_path / "served")
    assert "phantom_suspicion" in cli(
        "predict", scans[-1], "--model", out / "best", "--out", tmp_path / "found"
    )


def test_hyperband_gives_its_better_trials_more_epochs(cli, volumes, tmp_path):
    cli(
        "tune",
        "finder",
        volumes,
        "--out",
        tmp_path,
        "--algorithm",
        "hyperband",
        "--epochs",
        9,
        "--trials",
        4,
        *QUICK,
    )
    cards = [Run.open(folder).card for folder in sorted((tmp_path / "trials").iterdir())]
    rows = trials(tmp_path)
    promoted = next(number for number, card in enumerate(cards) if card.settings["epochs"] == 9)
    assert [card.epochs for card in cards[:promoted]] == [3] * 3
    assert (
        rows[promoted]["noise"]
        == min(rows[:promoted], key=lambda row: float(row["validation_loss"]))["noise"]
    )


def test_a_search_whose_trials_fail_fails(cli, volumes, tmp_path):
    doomed = ["--optimizer", "sgd", "--learning-rate", 1e30, "--epochs", 2, "--trials", 2]
    assert "all 2 trials failed" in cli(
        "tune", "finder", volumes, "--out", tmp_path, *doomed, *QUICK, status=1
    )
    assert not (tmp_path / "best").exists()


def test_the_space_holds_the_tunable_fields_that_are_not_given(patients):
    space = keras_tuner.HyperParameters()
    HyperModel(PatientSettings(optimizer="sgd", augmentation={"scale": 0}), patients).settings_for(space)
    assert set(space.values) == {
        "learning_rate",
        "weight_decay",
        "scorer",
        "reduction",
        "rotation_degrees",
        "noise",
    }


def test_the_hypermodel_works_in_plain_keras_tuner_code(volumes, tmp_path):
    hypermodel = HyperModel(FinderSettings(steps_per_epoch=2, crop_size=16, network="narrow"), volumes)
    tuner = keras_tuner.RandomSearch(hypermodel, "val_loss", max_trials=2, directory=tmp_path, seed=1)
    tuner.search(epochs=1, verbose=0)
    assert [trial.status for trial in tuner.oracle.get_best_trials(2)] == ["COMPLETED"] * 2
    assert tuner.get_best_models()[0].output_shape == (None, None, None, 1)
