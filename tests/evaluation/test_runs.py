import shutil

import keras
import pytest
from sklearn.metrics import log_loss

from tfnodule.cohorts.tables import write_table
from tfnodule.records import dataset


def test_a_patient_run_is_judged_on_its_test_fold(cli, patient_run, patients, tmp_path):
    figures = cli("evaluate", "run", patient_run, patients, "--out", tmp_path, "--json")
    cubes, labels = next(dataset(patients, "test").as_numpy_iterator())
    scores = keras.saving.load_model(patient_run / "model.keras")(cubes)
    assert (figures["count"], figures["seen_in_training"]) == (3, 0)
    assert figures["log_loss"] == pytest.approx(log_loss(labels, scores), abs=1e-5)
    assert {"roc", "precision-recall", "reliability", "worst-errors"} == {
        path.stem for path in tmp_path.glob("*.png")
    }


def test_a_finder_is_judged_by_froc(cli, finder, volumes, tmp_path):
    figures = cli("evaluate", "run", finder, volumes, "--out", tmp_path, "--json")
    assert figures["scans"] == 3
    assert figures["sensitivities"][-1] > 0.7
    assert (tmp_path / "froc.png").is_file()


def test_a_patient_that_an_earlier_stage_saw_is_never_held_out(cli, finder, scans, tmp_path):
    """The finder trained on `scans[0]`. A copy goes into the next stage's test fold, with a later scan."""
    shutil.copy(scans[0], tmp_path / "copy.mhd")
    shutil.copy(scans[0].with_suffix(".raw"), tmp_path)
    rows = [[scan, number % 2, f"p{number}", 0] for number, scan in enumerate(scans[1:5])]
    rows += [["copy.mhd", 1, "planted", 9], [scans[-1], 1, "planted", 9], [scans[-2], 0, "new", 9]]
    write_table(tmp_path / "cohort.csv", ["path", "label", "patient", "fold"], rows)
    records, run = tmp_path / "records", tmp_path / "run"
    cli("convert", "table", tmp_path / "cohort.csv", "--finder", finder, "--cube-size", 16, "--out", records)
    cli("fit", "patient", records, "--epochs", 1, "--out", run)
    figures = cli("evaluate", "run", run, records, "--json")
    assert (figures["count"], figures["seen_in_training"]) == (1, 2)


def test_a_test_fold_that_the_finder_trained_on_is_refused(cli, patients, tmp_path):
    cli(
        "fit",
        "patient",
        patients,
        "--epochs",
        1,
        "--steps-per-epoch",
        1,
        "--test-folds",
        0,
        "--out",
        tmp_path,
    )
    assert "all 3 scans were seen in training" in cli("evaluate", "run", tmp_path, patients, status=2)


def test_records_that_do_not_fit_are_refused(cli, patient_run, patients, volumes, tmp_path):
    assert "holds volumes" in cli("evaluate", "run", patient_run, volumes, status=2)
    manifest = shutil.copytree(patients, tmp_path / "other") / "manifest.json"
    text = manifest.read_text()
    for old, new, cause in [
        ('"spacing_mm": 0.7', '"spacing_mm": 0.5', "spacing_mm 0.5"),
        ('"finder": "', '"finder": "0', "another finder"),
    ]:
        manifest.write_text(text.replace(old, new))
        assert cause in cli("evaluate", "run", patient_run, manifest.parent, status=2)
