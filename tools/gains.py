"""Whether one score is better than another on the same examples."""

import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score


def gain_interval(
    labels: np.ndarray, scores: np.ndarray, others: np.ndarray, patients: np.ndarray
) -> tuple[float, float]:
    """95%, of the AUC of `scores` less that of `others`, from resampling the patients."""
    names, patient_of_row = np.unique(patients, return_inverse=True)

    def gain(drawn: np.ndarray) -> float:
        weights = np.bincount(drawn, minlength=len(names))[patient_of_row]
        ours, theirs = (roc_auc_score(labels, each, sample_weight=weights) for each in (scores, others))
        return ours - theirs

    spread = bootstrap([np.arange(len(names))], gain, n_resamples=1000, method="percentile", rng=0)
    return tuple(spread.confidence_interval)
