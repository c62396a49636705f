"""A classifier that the user's own Keras code has trained, made into a run."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import keras

from tfnodule.errors import InputError
from tfnodule.files import sha256_of_text
from tfnodule.jobs import claim
from tfnodule.models.classifiers import set_calibration
from tfnodule.records.examples import disk_errors
from tfnodule.records.record_set import RecordSet
from tfnodule.runs.run import CARD, DENOISER, EARLIER, NETWORK
from tfnodule.training.finishing import write_run
from tfnodule.training.preparing import prepare
from tfnodule.training.settings import CandidateSettings, CubeSettings, PatientSettings

SETTINGS: dict[str, type[CubeSettings]] = {
    "patient_classifier": PatientSettings,
    "candidate_classifier": CandidateSettings,
}


def save_run(
    classifier: keras.Model,
    records: str | os.PathLike,
    out: str | os.PathLike,
    *,
    validation_folds: Sequence[int] | None = None,
    test_folds: Sequence[int] | None = None,
) -> None:
    """Saves a calibrated copy, with the stages that made `records`, for `predict`, `evaluate` and `export`.

    Give the folds that `dataset` was given. The run counts all but the test's as seen, and no other scans.
    """
    if classifier.name not in SETTINGS or len(classifier.inputs) > 1:
        raise InputError(f"{classifier.name!r} is not a {' or a '.join(SETTINGS)} of cubes alone")
    folds = {"validation_folds": validation_folds, "test_folds": test_folds}
    task = prepare(SETTINGS[classifier.name].model_validate(folds), RecordSet.open(records))
    if (wanted := classifier.input_shape[-4:]) != (held := task.records.manifest.settings.cube_shape):
        raise InputError(f"{records}: has cubes of {held}, but the classifier takes {wanted}")
    network, out = _copy(classifier), Path(out)
    set_calibration(network, 1, 0)
    weights = sha256_of_text([each.tobytes() for each in network.get_weights()])
    job = {"network": weights, "record set": task.records.id, **folds}
    with claim(out, "save_run", job, work=[CARD, NETWORK], also=[EARLIER, DENOISER]), disk_errors(out):
        if not (out / CARD).exists():
            write_run(task, network, out, settings=task.settings.model_dump(mode="json", include={*folds}))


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
