"""Parameter averaging on Spark. A round is an epoch, which the executors share out by shards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import keras
import numpy as np

from tfnodule.cluster import Cluster
from tfnodule.files import remove
from tfnodule.progress import progress_bar
from tfnodule.records.feeds import Feed
from tfnodule.records.manifest import Shard
from tfnodule.records.record_set import RecordSet
from tfnodule.records.streams import naming_damage
from tfnodule.training.callbacks import Checkpoints, State, load_state, save_state, set_state, state_of
from tfnodule.training.devices import Devices
from tfnodule.training.finishing import log, save_checkpoint
from tfnodule.training.preparing import prepare
from tfnodule.training.settings import FitSettings
from tfnodule.training.steps import train
from tfnodule.training.task import Task

if TYPE_CHECKING:
    from pyspark import Broadcast


@dataclass(frozen=True)
class Job:
    """All that an executor needs to make the task again."""

    settings: FitSettings
    records: Path
    records_id: str
    out: Path


@dataclass(frozen=True)
class Part:
    job: Job
    number: int
    shards: tuple[Shard, ...]
    steps: int


@dataclass(frozen=True)
class Turn:
    """One part in one round."""

    part: Part
    epoch: int
    path: Path


def share_out(shards: Sequence[Shard], slots: int, *, whole_classes: bool) -> list[tuple[Shard, ...]]:
    """Parts of about one size. With `whole_classes` each has every group, even if that repeats a shard."""
    groups = [
        [shard for shard in shards if shard.group == name] for name in sorted({s.group for s in shards})
    ]
    parts: list[list[Shard]] = [[] for _ in range(min(slots, max(map(len, groups), default=0)))]
    for group in groups:
        sizes, largest_first = np.zeros(len(parts)), sorted(group, key=lambda shard: -shard.records)
        for turn in range(max(len(group), len(parts) * whole_classes)):
            shard, smallest = largest_first[turn % len(group)], sizes.argmin()
            parts[smallest].append(shard)
            sizes[smallest] += shard.records
    return [tuple(part) for part in parts]


def averaged(paths: Sequence[Path], examples: Sequence[int]) -> State:
    """One state in memory at a time."""
    total: State = []
    for path, share in zip(paths, np.divide(examples, sum(examples)), strict=True):
        state = load_state(path)
        total = total or [np.zeros_like(values, float) for values in state]
        for sums, values in zip(total, state, strict=True):
            sums += share * values
    return [sums.astype(values.dtype) for sums, values in zip(total, state, strict=True)]


def fit_by_averaging(task: Task, checkpoints: Checkpoints, cluster: Cluster, out: Path) -> None:
    cluster.require_shared(out)
    job = Job(task.settings, task.records.path.absolute(), task.records.id, out.absolute())
    epochs = range(checkpoints.epochs, task.settings.epochs)
    title = f"Training the {task.settings.task} stage on Spark"
    for epoch in progress_bar(epochs, title, total=epochs.stop, initial=epochs.start, unit="round"):
        if checkpoints.out_of_patience:
            break
        for name, loss in _round(task, job, checkpoints, cluster).items():
            log({"epoch_loss": loss}, out, "train" if name == "loss" else "validation", step=epoch)
    cluster.results(_finish, [(job, checkpoints.folder.absolute(), checkpoints.patience)])


def parts_of(task: Task, job: Job, slots: int) -> list[Part]:
    """Each takes its share of an epoch's steps."""
    folds = task.split.train
    shares = share_out(task.feed.shards(folds), slots, whole_classes=True)
    counts = np.array([feed_of(task, shards).count(folds) for shards in shares])
    steps = np.rint(task.steps(task.batch_size) * counts / counts.sum()).clip(1).astype(int).tolist()
    return [Part(job, number, shards, steps[number]) for number, shards in enumerate(shares)]


def _round(task: Task, job: Job, checkpoints: Checkpoints, cluster: Cluster) -> dict[str, float]:
    epoch, folder = checkpoints.epochs, checkpoints.folder.absolute() / f"round-{checkpoints.epochs}"
    parts = parts_of(task, job, cluster.slots)
    start = cluster.context.broadcast(checkpoints.latest)
    turns = [Turn(part, epoch, folder / f"{part.number}.npz") for part in parts]
    steps = [part.steps for part in parts]
    figures = {"loss": float(np.average(cluster.results(partial(_train, start), turns), weights=steps))}
    start.destroy()
    state = averaged([turn.path for turn in turns], [each * task.batch_size for each in steps])

    if held_out := share_out(task.feed.shards(task.split.validation), len(parts), whole_classes=False):
        end = cluster.context.broadcast(state)
        tests = [replace(part, shards=shards) for part, shards in zip(parts, held_out, strict=False)]
        losses, counts = zip(*cluster.results(partial(_validate, end), tests), strict=True)
        figures["val_loss"] = float(np.average(losses, weights=counts))
        end.destroy()
    checkpoints.record(state, figures)
    remove(folder)
    return figures


def feed_of(task: Task, shards: tuple[Shard, ...]) -> Feed:
    manifest = task.records.manifest.model_copy(update={"shards": shards})
    return replace(task.feed, records=replace(task.records, manifest=manifest))


# The rest runs on executors, whose processes keep what they have built from one round to the next.


@lru_cache(maxsize=1)
def _task(job: Job) -> Task:
    return prepare(job.settings, RecordSet.open(job.records))


@lru_cache(maxsize=2)
def _model(job: Job, steps: int) -> tuple[keras.Model, State]:
    """With its state before any training."""
    devices = Devices.detect()
    keras.utils.set_random_seed(job.settings.seed)
    with devices.scope():
        model = _task(job).compiled(total_steps=steps * job.settings.epochs, xla=devices.xla)
        model.optimizer.build(model.trainable_variables)
    return model, state_of(model)


def _train(state: "Broadcast", turn: Turn) -> float:
    """`state` holds `None` in the first round, whose weights follow from the seed."""
    part, task = turn.part, _task(turn.part.job)
    model, first = _model(part.job, part.steps)
    set_state(model, state.value or first)
    model.optimizer.iterations.assign(turn.epoch * part.steps)  # Its place in its own schedule.
    history = train(
        model,
        task,
        feed=feed_of(task, part.shards),
        batch_size=Devices.detect().even_batch(task.batch_size),
        steps=part.steps,
        epochs=range(turn.epoch, turn.epoch + 1),
        part=part.number,
        verbose=0,
    )
    save_state(turn.path, state_of(model))
    return history.history["loss"][0]


def _validate(state: "Broadcast", part: Part) -> tuple[float, int]:
    task, (model, _) = _task(part.job), _model(part.job, part.steps)
    feed = feed_of(task, part.shards)
    set_state(model, state.value)
    with naming_damage(task.records):
        batches = task.validation(Devices.detect().even_batch(task.batch_size), feed)
        loss = model.evaluate(batches, verbose=0, return_dict=True)["loss"]
    return loss, feed.held_out_count(task.split.validation)


def _finish(ending: tuple[Job, Path, int]) -> None:
    """Calibration reads the validation records, so this too is an executor's work."""
    job, folder, patience = ending
    task, checkpoints = _task(job), Checkpoints(folder, patience=patience)
    save_checkpoint(task, checkpoints, job.out, steps=checkpoints.epochs * task.steps(task.batch_size))
