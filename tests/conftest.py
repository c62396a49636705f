"""One small road, from phantoms to a patient run, which the tests share and never change."""

import json
import os
from pathlib import Path

import pytest

from tfnodule.cohorts.phantoms import write_luna16
from tfnodule.commands.app import run


@pytest.fixture(scope="session")
def real_data():
    if "TFNODULE_TEST_DATA" not in os.environ:
        pytest.skip("TFNODULE_TEST_DATA does not name a folder of real LIDC-IDRI and LUNA16 data")
    return Path(os.environ["TFNODULE_TEST_DATA"])


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, checks its status, and returns what it printed."""

    def call(*arguments, status=0):
        capsys.readouterr()
        got = run([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert got == status, printed.err
        if status:
            return printed.err if status == 2 else printed.out + printed.err
        return json.loads(printed.out) if "--json" in arguments else printed.out

    return call


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    def make(name, *arguments):
        out = tmp_path_factory.mktemp("road") / name
        assert run([*map(str, arguments), "--out", str(out)]) == 0
        return out

    return make


@pytest.fixture(scope="session")
def luna16(tmp_path_factory):
    folder = tmp_path_factory.mktemp("road") / "luna16"
    write_luna16(folder, count=30, seed=0, workers=2)
    return folder


@pytest.fixture(scope="session")
def volumes(made, luna16):
    return made("volumes", "convert", "luna16", luna16, "--records", "volumes")


@pytest.fixture(scope="session")
def finder(made, volumes):
    return made("finder", "fit", "finder", volumes, "--epochs", 4, "--crop-size", 32)


@pytest.fixture(scope="session")
def patients(made, luna16, finder):
    return made("patients", "convert", "luna16", luna16, "--finder", finder, "--max-candidates", 3)


@pytest.fixture(scope="session")
def patient_run(made, patients):
    return made("patient", "fit", "patient", patients, "--epochs", 2)


@pytest.fixture(scope="session")
def candidates(made, luna16, finder):
    options = ["--records", "candidates", "--cube-size", 32, "--negatives", 4]
    return made("candidates", "convert", "luna16", luna16, "--finder", finder, *options)


@pytest.fixture(scope="session")
def candidate_run(made, candidates):
    return made("candidate", "fit", "candidate", candidates, "--epochs", 2)


@pytest.fixture(scope="session")
def scans(luna16):
    """By subset: the last three are the default test fold's."""
    return sorted(luna16.glob("subset*/*.mhd"))
