"""Trains one stage into a run folder. Run again, it goes on from the last whole epoch."""

import logging
from pathlib import Path

import keras

from tfnodule.cluster import Cluster
from tfnodule.files import remove
from tfnodule.jobs import claim
from tfnodule.records.examples import disk_errors
from tfnodule.records.record_set import RecordSet
from tfnodule.runs.run import CARD, DENOISER, EARLIER, NETWORK, Run
from tfnodule.training.averaging import fit_by_averaging
from tfnodule.training.callbacks import HISTORY, Checkpoints, Progress
from tfnodule.training.devices import Devices
from tfnodule.training.finishing import LOGS, save_checkpoint
from tfnodule.training.preparing import job_of, prepare
from tfnodule.training.settings import FitSettings
from tfnodule.training.steps import train
from tfnodule.training.task import Task

CHECKPOINTS = ".checkpoints"
logger = logging.getLogger(__name__)


def fit(settings: FitSettings, records_path: Path, out: Path, *, cluster: Cluster | None = None) -> Run:
    task = prepare(settings, RecordSet.open(records_path))
    job = job_of(task) | {"training": "on Spark" if cluster else "in one process"}
    work, also = [CARD, NETWORK, f"{CHECKPOINTS}/{HISTORY}"], [EARLIER, DENOISER, HISTORY]
    with claim(out, "fit", job, work=work, also=also), disk_errors(out):
        checkpoints = Checkpoints(out / CHECKPOINTS, patience=settings.patience)
        if (out / CARD).exists():
            logger.info("%s is already trained.", out)
        else:
            _note_seen(task)
            if cluster:
                fit_by_averaging(task, checkpoints, cluster, out)
            else:
                _fit_here(task, checkpoints, out)
        remove(out / CHECKPOINTS)
    return Run.open(out)


def _fit_here(task: Task, checkpoints: Checkpoints, out: Path) -> None:
    devices = Devices.detect()
    batch_size = devices.even_batch(task.batch_size)
    if checkpoints.epochs < task.settings.epochs and not checkpoints.out_of_patience:
        _resume(task, checkpoints, devices, batch_size, out / LOGS)
    save_checkpoint(task, checkpoints, out, steps=checkpoints.epochs * task.steps(batch_size))


def _note_seen(task: Task) -> None:
    """Says before the training, not after it, that some held-out patients are no test."""
    records = task.records
    held_out = records.scans(task.split.test)
    if seen := sum(any(run.has_seen(scan.hashes) for run in task.before) for scan in held_out):
        logger.info(
            "Note: an earlier stage has seen %d of the %d test scans; `evaluate` will leave them out%s.",
            seen,
            len(held_out),
            task.earlier.advice_on_seen(scan.hashes for scan in held_out) if task.earlier else "",
        )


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
        callbacks = [keras.callbacks.TensorBoard(logs, write_graph=False), checkpoints, progress]
        train(model, task, batch_size=batch_size, epochs=epochs, callbacks=callbacks, verbose=0)
