"""Scorers' accuracy on real nodules: `python -m tools.scorers SLICES`. It wants a GPU, on either backend."""

import tfnodule  # isort: skip  It comes before Keras, as in a user's program.

import math
from pathlib import Path

import cyclopts
import keras
import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold

from tfnodule.cohorts.outlines import FEWEST_READERS
from tfnodule.inference.surveys import Survey
from tfnodule.records.settings import RecordSettings
from tfnodule.settings import ScorerName
from tfnodule.training.optimizers import optimizer_for
from tfnodule.training.settings import MalignancySettings
from tools.bundled.columns import column
from tools.bundled.stacks import Stack, read_stacks
from tools.gains import gain_interval

FOLDS = 5
CUBES = RecordSettings()


def main(slices: Path, /, *scorers: ScorerName, epochs: int = MalignancySettings().epochs) -> None:
    """Cross-validate each scorer by patient, from new weights and with `fit malignancy`'s defaults.

    Args:
        slices: As for `tools.bundled`.
        scorers: The first is set against the others, and against a nodule's diameter.
        epochs: For each fold.
    """
    stacks = [
        each
        for each in read_stacks(slices)
        if len(each.ratings) >= FEWEST_READERS and _label(each) is not None
    ]
    cubes = np.concatenate(Parallel(-1, prefer="threads")(map(delayed(_cube), stacks)))
    labels, patients = (
        np.array([*map(_label, stacks)], np.float32),
        np.array([each.patient for each in stacks]),
    )
    print(f"{len(stacks)} nodules of {len(set(patients))} patients; {labels.sum():.0f} are rated malignant")
    results = {}
    for scorer in scorers or ("compact", "resnet3d"):
        scores = results[scorer] = np.empty(len(stacks))
        for train, test in GroupKFold(FOLDS).split(cubes, groups=patients):
            model = _trained(MalignancySettings(scorer=scorer, epochs=epochs), cubes[train], labels[train])
            scores[test] = model.predict(cubes[test], verbose=0)[:, 0]
        print(f"{scorer}: log-loss {log_loss(labels, scores):.3f}", flush=True)
    first = next(iter(results))
    for name, scores in (results | {"diameter": np.array([each.diameter_mm for each in stacks])}).items():
        low, high = gain_interval(labels, results[first], scores, patients)
        print(f"{name}: AUC {roc_auc_score(labels, scores):.3f}; {first} gains {low:+.3f} to {high:+.3f}")


def _label(stack: Stack) -> bool | None:
    return stack.nodule(np.zeros(3)).malignant


def _cube(stack: Stack) -> np.ndarray:
    scan, (nodule,) = column([stack], np.random.default_rng(0))
    return Survey(scan).cubes([nodule.centre_xyz], CUBES)


def _trained(settings: MalignancySettings, cubes: np.ndarray, labels: np.ndarray) -> keras.Model:
    keras.backend.clear_session()
    keras.config.set_dtype_policy("mixed_bfloat16")
    keras.utils.set_random_seed(settings.seed)
    given = keras.Input(CUBES.cube_shape, dtype="uint8")
    varied = tfnodule.models.CubeAugmentation(settings.augmentation)(given)
    model = keras.Model(given, tfnodule.models.candidate_classifier(settings.scorer, ct_only=True)(varied))
    steps = math.ceil(len(cubes) / settings.batch_size) * settings.epochs
    model.compile(optimizer_for(settings, steps), "binary_crossentropy")
    model.fit(cubes, labels, settings.batch_size, settings.epochs, verbose=0)
    return model


if __name__ == "__main__":
    cyclopts.run(main)
