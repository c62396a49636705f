"""From the best checkpoint to a run: calibration, validation figures, plots and the card."""

import platform
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfnodule import __version__
from tfnodule.files import atomic, sha256_of_file
from tfnodule.metrics import plots
from tfnodule.metrics.calibration import Calibration
from tfnodule.models.classifiers import set_calibration
from tfnodule.records.record_set import RecordSet
from tfnodule.records.splits import Split
from tfnodule.runs.card import Card, TrainingData
from tfnodule.runs.run import CARD, NETWORK, copy_stages
from tfnodule.runs.seen import identifying
from tfnodule.training.callbacks import HISTORY, Checkpoints
from tfnodule.training.scoring import Scores
from tfnodule.training.task import Task

LOGS, PLOTS = "logs", "plots"
DAMPING = 16
"""Logits are divided by this to be read, since in float32 all above 17 give a probability of 1."""


def save_checkpoint(task: Task, checkpoints: Checkpoints, out: Path, *, steps: int) -> None:
    # Built anew, it holds nothing of the strategy, the optimiser or a GPU's precision.
    network = task.network()
    checkpoints.load_best(network)
    plots.plot_history(checkpoints.history, out / PLOTS / "history.png")
    with atomic(out / HISTORY) as draft:
        shutil.copyfile(checkpoints.folder / HISTORY, draft)
    write_run(
        task,
        network,
        out,
        settings=task.settings.model_dump(mode="json"),
        epochs=checkpoints.epochs,
        best_epoch=checkpoints.best_epoch,
        steps=steps,
    )


def write_run(
    task: Task, network: keras.Model, out: Path, also_seen: Iterable[str] = (), **training: Any
) -> None:
    """`training` are the card's fields on that. The card comes last, since it makes the folder a run."""
    records, split = task.records, task.split
    calibration, scored, metrics = Calibration(), None, None
    if task.feed.count(split.validation):
        if task.calibrates:
            calibration, scored = _calibrate(task, network)
        else:
            scored = task.scores(network, split.validation)
    if scored:
        metrics = scored.metrics(task.threshold(calibration))
        subject = "validation folds" + ", phantoms" * records.manifest.phantom
        plots.plot_scores(scored.labels, scored.scores, out / PLOTS, weights=scored.weights, subject=subject)
        figures = {f"best/{name}": value for name, value in metrics if isinstance(value, int | float)}
        log(figures, out, "validation", step=training.get("best_epoch", 0))
    with atomic(out / NETWORK) as draft:
        network.save(draft)
    copy_stages(task.earlier, task.denoiser, out)

    seen = seen_in(records, split).union(also_seen, *(run.card.seen for run in task.before))
    card = Card(
        task=task.settings.task,
        id=sha256_of_file(out / NETWORK),
        label_meaning=task.label_meaning,
        phantom=records.manifest.phantom,
        versions={"tfnodule": __version__, "python": platform.python_version()}
        | {"keras": version("keras"), "tensorflow": tf.__version__},
        data=TrainingData(
            records=records.id,
            cohort=records.manifest.cohort,
            source=records.manifest.source,
            settings=records.manifest.settings,
            finder=records.manifest.finder,
            denoiser=records.manifest.denoiser,
            split=split,
            training_scans=len(records.scans(split.train)),
            validation_scans=len(records.scans(split.validation)),
        ),
        started_from=task.start.card.id if task.start else None,
        calibration=calibration,
        threshold=task.threshold(calibration),
        metrics=metrics,
        seen=tuple(sorted(seen)),
        **training,
    )
    card.write(out / CARD)


def seen_in(records: RecordSet, split: Split) -> set[str]:
    seen = {each for scan in records.scans([*split.train, *split.validation]) for each in scan.hashes}
    return seen & identifying([(scan.patient, scan.hashes) for scan in records.manifest.scans])


def _calibrate(task: Task, network: keras.Model) -> tuple[Calibration, Scores]:
    set_calibration(network, 1 / DAMPING, 0)
    damped = task.scores(network, task.split.validation)
    assert damped is not None
    line = Calibration.fit(damped.labels, damped.scores, damped.weights, damping=DAMPING)
    set_calibration(network, line.slope, line.intercept)
    undamped = Calibration(slope=line.slope * DAMPING, intercept=line.intercept)
    return line, replace(damped, scores=undamped.apply(damped.scores))


def log(figures: Mapping[str, float], run: Path, split: str, *, step: int) -> None:
    """For TensorBoard."""
    writer = tf.summary.create_file_writer(str(run / LOGS / split))
    with writer.as_default(step):
        for name, value in figures.items():
            tf.summary.scalar(name, value)
    writer.close()
