import json
import shutil

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tfnodule.models.classifiers import scorer_of
from tfnodule.records import dataset
from tfnodule.runs.run import Run
from tfnodule.training.callbacks import Checkpoints


def test_a_run_stands_alone_with_its_card_plots_and_logs(patient_run, tmp_path):
    run = Run.open(shutil.copytree(patient_run, tmp_path / "moved"))
    assert list(run.stages) == ["finder", "patient"]
    assert (run.card.epochs, run.card.steps, run.card.score_name) == (2, 6, "phantom_suspicion")
    assert {path.stem for path in (run.path / "plots").iterdir()} == {
        "history",
        "roc",
        "precision-recall",
        "reliability",
    }
    tags = EventAccumulator(str(run.path / "logs/validation")).Reload().Tags()["tensors"]
    assert {"epoch_loss", "epoch_auc", "best/specificity", "best/brier"} <= set(tags)


def test_the_saved_network_is_calibrated_and_gives_the_cards_figures(patient_run, patients):
    model, card = (
        keras.saving.load_model(patient_run / "model.keras", safe_mode=True),
        Run.open(patient_run).card,
    )
    cubes, labels = next(dataset(patients, "validation").as_numpy_iterator())
    assert card.calibration.intercept != 0
    assert np.mean((model(cubes) - labels) ** 2) == pytest.approx(card.metrics.brier, abs=1e-5)


def test_training_never_reads_the_test_fold(cli, patients, tmp_path):
    records = shutil.copytree(patients, tmp_path / "records")
    next(records.glob("fold9*")).unlink()
    assert "patient run" in cli(
        "fit", "patient", records, "--out", tmp_path / "run", "--epochs", 1, "--no-augment"
    )


def test_a_finished_run_is_kept_and_other_settings_are_refused(cli, patient_run, patients, tmp_path):
    run = shutil.copytree(patient_run, tmp_path / "run")
    cli("fit", "patient", patients, "--out", run, "--epochs", 2)
    assert "epochs 2, not 3" in cli("fit", "patient", patients, "--out", run, "--epochs", 3, status=2)
    assert Run.open(run).card == Run.open(patient_run).card


def test_it_starts_from_another_runs_weights_and_remembers_what_that_saw(
    cli, candidate_run, patients, tmp_path
):
    options = [
        "--start-from",
        candidate_run,
        "--learning-rate",
        1e-9,
        "--test-folds",
        0,
        "--reduction",
        "mean",
    ]
    cli("fit", "patient", patients, "--out", tmp_path, "--epochs", 1, "--steps-per-epoch", 1, *options)
    start, run = Run.open(candidate_run), Run.open(tmp_path)
    for old, new in zip(
        *(scorer_of(each.load_network()).get_weights() for each in (start, run)), strict=True
    ):
        np.testing.assert_allclose(new, old, atol=1e-6)
    assert set(start.card.seen) < set(run.card.seen)


def test_a_loss_that_turns_nan_fails_the_run(cli, volumes, tmp_path):
    options = ["--optimizer", "sgd", "--learning-rate", 1e30, "--epochs", 1, "--steps-per-epoch", 10]
    assert "NaN" in cli("fit", "finder", volumes, "--out", tmp_path, *options, status=1)
    assert not (tmp_path / "card.json").exists()


def test_a_corrupt_record_names_its_shard(cli, patients, tmp_path):
    shard = next(shutil.copytree(patients, tmp_path / "records").glob("fold3*"))
    shard.write_bytes(shard.read_bytes()[:5000] + b"12345678" + shard.read_bytes()[5008:])
    error = cli(
        "fit", "patient", shard.parent, "--out", tmp_path / "run", "--epochs", 1, "--no-augment", status=2
    )
    assert f"{shard.name}: this shard is damaged" in error


def test_records_and_starts_that_do_not_fit_are_refused(
    cli, volumes, patients, finder, candidate_run, tmp_path
):
    def refusal(*arguments):
        return cli("fit", "patient", *arguments, "--out", tmp_path, status=2)

    assert "needs `convert --records patients`" in refusal(volumes)
    assert "no scorer to start from" in refusal(patients, "--start-from", finder)
    assert "cannot start resnet3d" in refusal(patients, "--start-from", candidate_run, "--scorer", "resnet3d")
    assert "epochs" in refusal(patients, "--epochs", 0)


def test_patience_and_the_best_epoch_outlast_a_restart(tmp_path):
    (tmp_path / "history.json").write_text(json.dumps({"loss": [3, 2, 1, 0], "val_loss": [2, 1, 3, 2]}))
    assert Checkpoints(tmp_path, patience=2).out_of_patience
    assert not Checkpoints(tmp_path, patience=3).out_of_patience
    assert Checkpoints(tmp_path, patience=3).best_epoch == 2
