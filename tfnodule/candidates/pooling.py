"""The grid method's 113 features of a patient."""

from collections.abc import Sequence

import numpy as np

from tfnodule.settings import CELL_BINS, NODULE_BINS


def patient_features(crop_outputs: Sequence[np.ndarray], nodule_scores: np.ndarray) -> np.ndarray:
    """From the malignancy detector on each crop that holds a nodule, and the classifier on each nodule.

    In order: a histogram for each of no nodule, benign and malignant; the count of those crops; the nodules'
    count, least, greatest, mean, deviation and sum; and their histogram. Without a nodule all are zero.
    """
    by_class = np.reshape(crop_outputs, (-1, 3)).T
    scores = np.asarray(nodule_scores if len(nodule_scores) else [0.0])
    return np.concatenate(
        [
            *(_density(values, CELL_BINS) for values in by_class),
            [len(crop_outputs)],
            [len(nodule_scores), scores.min(), scores.max(), scores.mean(), scores.std(), scores.sum()],
            _density(nodule_scores, NODULE_BINS),
        ],
        dtype=np.float32,
    )


def _density(values: np.ndarray, bins: int) -> np.ndarray:
    """Over 0 to 1, so that it integrates to one."""
    return np.histogram(np.clip(values, 0, 1), bins, (0, 1))[0] * bins / max(len(values), 1)
