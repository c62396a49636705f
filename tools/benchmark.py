"""Times tfnodule beside its peers in one run: in turn, in separate processes, on the same cores and input."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import cyclopts

STEPS = Path(__file__).with_name("train_steps.py")
app = cyclopts.App(help=__doc__)


@app.command
def train(*, rounds: int = 3, steps: int = 5, patients: int = 1, out: Path | None = None) -> None:
    """One training step of the patient classifier on 20 cubes a patient. It needs the `bench` extra.

    Args:
        rounds: How often each contender gets its turn.
        steps: Timed steps in a turn, after two to warm up.
        patients: In a batch.
        out: A JSON file for the results.
    """
    contenders = [
        "tfnodule",
        "tfnodule-compact",
        "pytorch-channels-last",
        "pytorch",
        "keras",
        "keras-without-onednn",
    ]
    turns: dict[str, list[dict]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name in contenders:
            turns[name].append(_turn(name, steps, patients))
    results = {
        name: {
            "seconds": statistics.median(each for turn in own for each in turn["seconds"]),
            "peak_mb": max(turn["peak_mb"] for turn in own),
            "parameters": own[0]["parameters"],
            "version": own[0]["version"],
        }
        for name, own in turns.items()
    }
    if len({result["parameters"] for name, result in results.items() if name != "tfnodule-compact"}) > 1:
        sys.exit(f"the peers are not the same network: {results}")
    print(f"{'':24}{'step':>9}{'peak':>10}{'time / tfnodule':>17}{'parameters':>12}  version")
    for name, result in results.items():
        result["ratio"] = result["seconds"] / results["tfnodule"]["seconds"]
        print(
            f"{name:24}{result['seconds']:7.3f} s{result['peak_mb']:7.0f} MB{result['ratio']:16.2f}x"
            f"{result['parameters']:12,}  {result['version']}"
        )
    if out:
        out.write_text(json.dumps(results, indent=2) + "\n")


def _turn(name: str, steps: int, patients: int) -> dict:
    # Each library chooses for itself whether to use oneDNN.
    environment = {key: value for key, value in os.environ.items() if key != "TF_ENABLE_ONEDNN_OPTS"}
    command = [sys.executable, str(STEPS), name, str(steps), str(patients)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(f"{name} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    app()
