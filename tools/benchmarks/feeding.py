"""Our input pipeline on real patients' records: alone, and feeding `fit`."""

import tfnodule  # isort: skip  It comes before Keras, as in a user's program.

import os
import time
from itertools import cycle

import keras
import numpy as np

from tfnodule.records.record_set import MANIFEST, RecordSet
from tfnodule.settings import Augmentation, ScorerName
from tfnodule.training.preparing import prepare as prepare_task
from tfnodule.training.settings import PatientSettings
from tfnodule.training.steps import train
from tools.benchmarks import commands
from tools.benchmarks.turn import Inputs, Turn, laps, pace

LIBRARIES = ["keras", "tensorflow"]
WARM_UP, STEPS = 4, 12


def prepare(inputs: Inputs) -> None:
    """The records, and for the peers the same patients as NumPy files."""
    if not (inputs.records / MANIFEST).exists():
        commands.convert(inputs, cores=len(os.sched_getaffinity(0)))
    for number, (cubes, _) in enumerate(_plain(inputs, 1)):
        np.save(inputs.work / f"patient{number}.npy", cubes[0])


def _plain(inputs: Inputs, patients: int) -> list:
    return list(tfnodule.records.dataset(inputs.records, batch_size=patients, augmentation=None))


def stream(inputs: Inputs, *, cores: int | None = None) -> Turn:
    if cores:
        commands.keep_to(cores)
    total = sum(int(cubes.numpy().sum()) for cubes, _ in _plain(inputs, 1))
    return Turn(
        pace(iter(tfnodule.records.dataset(inputs.records, batch_size=1).repeat()), 80), total, LIBRARIES
    )


def bare_step(inputs: Inputs, *, scorer: ScorerName, patients: int) -> Turn:
    task = prepare_task(PatientSettings(scorer=scorer), RecordSet.open(inputs.records))
    model, batches = task.compiled(total_steps=100), cycle(_plain(inputs, patients))
    seconds = laps(lambda: model.train_on_batch(*next(batches)), WARM_UP + STEPS)
    return Turn([float(np.mean(seconds[WARM_UP:])) / patients], None, LIBRARIES)


def fit_step(inputs: Inputs, *, scorer: ScorerName, patients: int, warps: bool) -> Turn:
    augmentation = Augmentation() if warps else Augmentation().turns_only()
    settings = PatientSettings(scorer=scorer, augmentation=augmentation)
    task, ends = prepare_task(settings, RecordSet.open(inputs.records)), []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: ends.append(time.perf_counter())
    )
    # The last steps are not timed either, since the pipeline has nothing left to do during them.
    options: dict = {"steps": STEPS + 2 * WARM_UP, "callbacks": [clock], "verbose": 0}
    train(
        task.compiled(total_steps=100), task, feed=task.feed, batch_size=patients, epochs=range(1), **options
    )
    return Turn([(ends[WARM_UP + STEPS - 1] - ends[WARM_UP - 1]) / STEPS / patients], None, LIBRARIES)
