import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tfnodule.runs.run import Run


@pytest.mark.parametrize(
    ("task", "records", "options"),
    [
        # The last of three validation patients would leave a replica with nothing.
        ("patient", "patients", "--batch-size 2 --steps-per-epoch 3"),
        # One step shows that batch norm spans the replicas. Over more, rounding grows in this network.
        (
            "candidate",
            "candidates",
            "--scorer luna-net --batch-size 6 --learning-rate 0.01 --steps-per-epoch 1",
        ),
    ],
)
def test_two_replicas_end_with_the_weights_of_one_device(task, records, options, cli, request, tmp_path):
    # Adam would blow the rounding noise of a near-zero gradient up to a whole step.
    schedule = f"--epochs 1 --optimizer sgd {options}".split()
    command = ["fit", task, request.getfixturevalue(records), *schedule]
    cli(*command, "--out", tmp_path / "one")
    script = Path(__file__).with_name("two_devices.py")
    subprocess.run([sys.executable, script, *command, "--out", tmp_path / "two"], check=True)

    one, two = (Run.open(tmp_path / name).load_network().get_weights() for name in ("one", "two"))
    for ours, theirs in zip(one[:-2], two[:-2], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)
    assert abs(one[-3].item() + 2) > 2e-4, "the last bias should have moved from its start"
    losses = [
        json.loads((tmp_path / name / "history.json").read_text())["val_loss"] for name in ("one", "two")
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
