"""Trains one stage into a run folder. Run again, it goes on from the last whole epoch."""

import logging
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfnodule.errors import InputError, TrainingError
from tfnodule.files import remove
from tfnodule.jobs import claim
from tfnodule.records.datasets import training_batches
from tfnodule.records.examples import disk_errors
from tfnodule.records.record_set import RecordSet
from tfnodule.records.streams import naming_damage
from tfnodule.runs.run import CARD, EARLIER, NETWORK, Run, open_earlier
from tfnodule.training.callbacks import HISTORY, Checkpoints, Progress
from tfnodule.training.catalogue import settings_of
from tfnodule.training.devices import Devices
from tfnodule.training.finishing import LOGS, save_run
from tfnodule.training.settings import CubeSettings, FitSettings
from tfnodule.training.task import Task
from tfnodule.training.tasks import task_for

CHECKPOINTS = ".checkpoints"
logger = logging.getLogger(__name__)


def fit(settings: FitSettings, records_path: Path, out: Path) -> Run:
    task = prepare(settings, RecordSet.open(records_path))
    with (
        claim(
            out,
            "fit",
            job_of(task),
            work=[CARD, NETWORK, f"{CHECKPOINTS}/{HISTORY}"],
            also=[EARLIER, HISTORY],
        ),
        disk_errors(out),
    ):
        if (out / CARD).exists():
            logger.info("%s is already trained.", out)
        else:
            checkpoints = Checkpoints(out / CHECKPOINTS, patience=settings.patience)
            devices = Devices.detect()
            _note_seen(task)
            batch_size = devices.even_batch(task.batch_size)
            if checkpoints.epochs < settings.epochs and not checkpoints.out_of_patience:
                _resume(task, checkpoints, devices, batch_size, out / LOGS)
            save_run(task, checkpoints, out, steps=checkpoints.epochs * task.steps(batch_size))
        remove(out / CHECKPOINTS)
    return Run.open(out)


def _note_seen(task: Task) -> None:
    """Says before the training, not after it, that some held-out patients are no test."""
    records = task.records
    before = [run for run in (task.earlier, task.start) if run]
    held_out = records.scans(task.split.test)
    if seen := sum(any(run.has_seen(scan.hashes) for run in before) for scan in held_out):
        logger.info(
            "Note: an earlier stage has seen %d of the %d test scans; `evaluate` will leave them out.",
            seen,
            len(held_out),
        )


def job_of(task: Task) -> dict[str, object]:
    """All that decides a run."""
    return {
        "task": task.settings.task,
        "settings": task.settings.model_dump(exclude={"start_from"}),
        "record set": task.records.id,
        "run to start from": task.start and task.start.card.id,
    }


def prepare(settings: FitSettings, records: RecordSet) -> Task:
    """The task, once its records and starting weights are known to fit it."""
    start = None
    if settings.start_from:
        start, settings = _starting_point(settings, Run.open(settings.start_from), records)
    task = task_for(settings, records, start, open_earlier(records.path, records.manifest.finder))
    task.check()
    records.require_whole(records.shards([*task.split.train, *task.split.validation]))
    return task


def _starting_point(settings: FitSettings, run: Run, records: RecordSet) -> tuple[Run, FitSettings]:
    is_scorer = isinstance(settings, CubeSettings)
    start = run if is_scorer else run.stages.get(settings.task)
    if start is None or not start.card.settings.keys() >= set(settings.layout):
        raise InputError(f"{run.path}: has no {'scorer' if is_scorer else settings.task} to start from")
    layout = {field: getattr(settings_of(start.card), field) for field in settings.layout}
    for field, theirs in layout.items():
        if field in settings.model_fields_set and theirs != (ours := getattr(settings, field)):
            raise InputError(f"{run.path}: its {field} is {theirs}, so it cannot start {ours}")
    start.require_fit(records, *(name for name in records.manifest.settings.geometry if name != "cube_size"))
    if start.card.data.finder and not records.manifest.finder:
        raise InputError(f"{run.path}: learnt with a finder's channel, which {records.path} lacks")
    return start, settings.model_copy(update=layout | {"start_from": run.path.resolve()})


def train(
    model: keras.Model, task: Task, *, batch_size: int, epochs: range, **options: Any
) -> keras.callbacks.History:
    """Stock `model.fit` on the task's batches."""
    steps = task.steps(batch_size)
    batches = training_batches(
        task.feed,
        task.split.train,
        batch_size=batch_size,
        steps=steps,
        epochs=epochs,
        seed=task.settings.seed,
    )
    try:
        with naming_damage(task.records):
            return model.fit(
                batches,
                validation_data=task.validation(batch_size),
                initial_epoch=epochs.start,
                epochs=epochs.stop,
                steps_per_epoch=steps,
                shuffle=False,
                **options,
            )
    except tf.errors.ResourceExhaustedError as error:
        if "OOM" not in error.message and "memory" not in error.message:
            raise
        raise TrainingError(f"out of memory with batches of {batch_size}; lower --batch-size") from error


def _resume(task: Task, checkpoints: Checkpoints, devices: Devices, batch_size: int, logs: Path) -> None:
    settings, steps = task.settings, task.steps(batch_size)
    epochs = range(checkpoints.epochs, settings.epochs)
    if epochs.start:
        logger.info("Going on after epoch %d.", epochs.start)
    keras.utils.set_random_seed(settings.seed)
    with devices.scope():
        model = task.compiled(total_steps=steps * settings.epochs, xla=devices.xla)
        checkpoints.resume(model)
    progress = Progress(f"Training the {settings.task} stage", steps=steps, epochs=epochs)
    with progress.bar:
        callbacks = [keras.callbacks.TensorBoard(logs), checkpoints, progress]
        train(model, task, batch_size=batch_size, epochs=epochs, callbacks=callbacks, verbose=0)
