"""One process beside Spark, on real scans: `python -m tools.spark_throughput LIDC WORK`.

Each way gets a process of its own, and a core for each executor. Starting Spark is timed apart.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cyclopts

from tfnodule.cluster import Cluster
from tfnodule.conversion.convert import convert
from tfnodule.records.settings import RecordSettings, Source
from tfnodule.training.settings import CandidateSettings
from tools.benchmarks.commands import keep_to

WAYS = {"one process": None, "Spark, one executor": 1, "Spark, two executors": 2}
BATCH_SIZES = (16, 64, 160)
EXAMPLES_PER_EPOCH, EPOCHS = 1920, 2
CUBES = RecordSettings(records="candidates", by_shape=True, features=True, cube_size=40, spacing_mm=0.9)


def main(lidc: Path, work: Path, /, *, way: str | None = None) -> None:
    if way:
        print(way, json.dumps(_measure(lidc, work / way, WAYS[way])), flush=True)
        return
    for each in WAYS:
        subprocess.run([sys.executable, "-m", __spec__.name, lidc, work, "--way", each], check=True)


def _measure(lidc: Path, out: Path, executors: int | None) -> dict[str, float]:
    keep_to(executors or 1)
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    shutil.rmtree(out, ignore_errors=True)
    cluster, start = Cluster(f"local-cluster[{executors},1,2048]") if executors else None, time.monotonic()
    while (
        cluster
        and executors
        and len(cluster.context._jsc.sc().statusTracker().getExecutorInfos()) <= executors
    ):
        time.sleep(0.1)
    figures, start = {"start-up, s": time.monotonic() - start}, time.monotonic()
    records = convert(Source(layout="lidc", path=lidc), CUBES, out / "records", workers=cluster or 1)
    figures["convert, s a scan"] = (time.monotonic() - start) / len(records.manifest.scans)

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    from tfnodule.training.fit import fit

    for size in BATCH_SIZES:
        steps: dict = {"batch_size": size, "steps_per_epoch": EXAMPLES_PER_EPOCH // size, "epochs": EPOCHS}
        settings = CandidateSettings(scorer="ngcnn", validation_folds=(), test_folds=(), **steps)
        run = fit(settings, records.path, out / f"batch{size}", cluster=cluster)
        ends = EventAccumulator(str(run.path / "logs/train")).Reload().Tensors("epoch_loss")
        figures[f"batch {size}, cubes a second"] = EXAMPLES_PER_EPOCH / (
            ends[-1].wall_time - ends[-2].wall_time
        )
    return {name: round(value, 1) for name, value in figures.items()}


if __name__ == "__main__":
    cyclopts.run(main)
