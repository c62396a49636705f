import json
import subprocess
import sys

import pytest

from tfnodule.commands.app import COMMANDS


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["learn"], "learn"),
        (["fit", "patient", "nowhere", "--out", "run"], "nowhere: has no manifest.json"),
        (["fit", "patient", "nowhere", "--out", "run", "--reduction", "median"], "median"),
        (["convert", "luna16", "nowhere", "--records", "volumes"], "no such folder"),
        (["convert", "kdsb", ".", "--window-hu", "400", "-1000"], "from low to high"),
        (["export", "nowhere"], "is not a run"),
        (["check", "no\nwhere"], "no where"),
        (["evaluate", "patients", "a.csv", "--labels", "b.csv"], "a.csv"),
    ],
)
def test_bad_input_is_one_line_and_status_2(cli, arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    error = cli(*arguments, status=2)
    assert cause in error
    assert error.count("\n") == 1


def test_help_and_checks_do_not_load_tensorflow(patients, patient_run, scans):
    commands = [[name, "--help"] for name in COMMANDS] + [
        ["check", *map(str, (patients, patient_run, scans[0]))]
    ]
    code = f"from tfnodule.commands.app import run; assert not any(map(run, {commands}))"
    code += "; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"tensorflow", "keras"}.isdisjoint(loaded.splitlines()[-1].split())


@pytest.mark.parametrize("verbose", [False, True])
def test_tensorflows_messages_appear_only_with_verbose(verbose, tmp_path):
    command = [
        sys.executable,
        "-m",
        "tfnodule.fit",
        "patient",
        tmp_path,
        "--out",
        tmp_path,
        *["--verbose"] * verbose,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert (len(done.stderr.splitlines()) > 1) == verbose


@pytest.mark.parametrize("method", ["multi-candidate", "luna-net", "ngcnn"])
def test_the_demo_takes_the_whole_road(cli, method, tmp_path):
    assert "phantoms" in cli("demo", "--method", method, "--patients", 20, "--epochs", 1, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    figures = cli("evaluate", "run", tmp_path / "run", tmp_path / "records", "--json")
    assert (summary["auc"], summary["log_loss"], summary["test_patients"]) == (
        figures["auc"],
        figures["log_loss"],
        2,
    )
    assert (tmp_path / "saved_model/1/saved_model.pb").is_file()
    assert (tmp_path / "predictions/patients.csv").read_text().startswith("id,phantom_cancer,")
