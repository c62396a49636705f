"""A classifier that the user's own Keras code has trained, made into a run."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import keras

from tfnodule.errors import InputError
from tfnodule.files import sha256_of_text
from tfnodule.jobs import claim
from tfnodule.models.classifiers import set_calibration, with_ct_only
from tfnodule.records.examples import disk_errors
from tfnodule.records.record_set import RecordSet
from tfnodule.runs.run import CARD, DENOISER, EARLIER, NETWORK, Run
from tfnodule.training.catalogue import TASK_SETTINGS
from tfnodule.training.finishing import seen_in, write_run
from tfnodule.training.preparing import prepare
from tfnodule.training.settings import FitSettings

CubeTaskName = Literal["patient", "candidate", "malignancy"]
TASKS: dict[str, tuple[CubeTaskName, ...]] = {
    "patient_classifier": ("patient",),
    "candidate_classifier": ("candidate", "malignancy"),
}


def save_run(
    classifier: keras.Model,
    records: str | os.PathLike,
    out: str | os.PathLike,
    *,
    task: CubeTaskName | None = None,
    validation_folds: Sequence[int] | None = None,
    test_folds: Sequence[int] | None = None,
    also_seen: Iterable[str | os.PathLike] = (),
) -> None:
    """Saves a calibrated copy, with the stages that made `records`, for `predict`, `evaluate` and `export`.

    Args:
        task: What it learnt. By default the labels that `dataset` gives: a patient's, or nodule or not.
        validation_folds: As given to `dataset`, and so are `test_folds`. All but those count as seen.
        also_seen: Other record sets that its weights learnt from, or runs that they started from.
    """
    tasks = TASKS.get(classifier.name)
    if not tasks or len(classifier.inputs) > 1:
        raise InputError(f"{classifier.name!r} is not a {' or a '.join(TASKS)} of cubes alone")
    if task and task not in tasks:
        raise InputError(f"the task of a {classifier.name} is {' or '.join(tasks)}, not {task!r}")
    folds = {"validation_folds": validation_folds, "test_folds": test_folds}
    settings, held = TASK_SETTINGS[task or tasks[0]].model_validate(folds), RecordSet.open(records)
    prepared = prepare(settings, held)
    if (wanted := classifier.input_shape[-4:]) != (shape := held.manifest.settings.cube_shape):
        raise InputError(f"{records}: has cubes of {shape}, but the classifier takes {wanted}")
    network, out = _copy(classifier), Path(out)
    if not held.manifest.finder:  # Its weights for that channel are untrained, and a finder may come later.
        network = with_ct_only(network)
    set_calibration(network, 1, 0)
    seen = sorted({each for path in also_seen for each in _seen_by(Path(path), settings)})
    known = settings.model_dump(mode="json", include={*folds})
    weights = sha256_of_text([each.tobytes() for each in network.get_weights()])
    job = {"task": settings.task, "network": weights, "record set": held.id, "also_seen": seen, **known}
    with claim(out, "save_run", job, work=[CARD, NETWORK], also=[EARLIER, DENOISER]), disk_errors(out):
        if not (out / CARD).exists():
            write_run(prepared, network, out, also_seen=seen, settings=known)


def _seen_by(path: Path, settings: FitSettings) -> Iterable[str]:
    if (path / CARD).exists():
        return Run.open(path).card.seen
    records = RecordSet.open(path)
    split = records.manifest.split.changed(validation=settings.validation_folds, test=settings.test_folds)
    return seen_in(records, split)


def _copy(classifier: keras.Model) -> keras.Model:
    """Without its optimiser, and loaded as a run's network will be."""
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, NETWORK))
        try:
            return keras.saving.load_model(path, compile=False, safe_mode=True)
        except (TypeError, ValueError) as error:
            raise InputError(
                "the classifier does not load in Keras's safe mode: replace any Lambda layer, and register "
                "your own layers with keras.saving.register_keras_serializable"
            ) from error
