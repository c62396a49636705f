"""How well scores tell two classes apart, with intervals from resampling the patients."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfnodule.errors import InputError
from tfnodule.metrics.curves import average_precision, roc_auc
from tfnodule.metrics.results import (
    Interval,
    Result,
    defined,
    draws,
    figure_text,
    intervals,
    ratio,
    table_text,
)
from tfnodule.metrics.scored import Scored, cross_entropy

_TITLES = {
    "recall": "Recall",
    "precision": "Precision",
    "specificity": "Specificity",
    "f1": "F1",
    "accuracy": "Accuracy",
    "auc": "ROC AUC",
    "pr_auc": "Precision-recall AUC",
    "log_loss": "Log-loss",
    "base_rate_log_loss": "Log-loss of the base rate",
    "brier": "Brier score",
    "calibration_error": "Calibration error",
}
_OUTCOMES = ("true_positives", "false_positives", "true_negatives", "false_negatives")


class ClassificationMetrics(Result):
    """`count`, `positives` and `patients` count what was given. All else is weighted, the four counts too."""

    count: int
    positives: int
    patients: int
    threshold: float
    true_positives: int | float
    false_positives: int | float
    true_negatives: int | float
    false_negatives: int | float
    recall: float | None
    precision: float | None
    specificity: float | None
    f1: float | None
    accuracy: float
    auc: float | None
    pr_auc: float | None
    log_loss: float
    base_rate_log_loss: float
    brier: float
    calibration_error: float
    intervals: dict[str, Interval]
    """95%, by the figure's name."""

    def describe(self) -> str:
        heading = f"Scores: {self.count:,} ({self.positives:,} positive). Patients: {self.patients:,}."
        heading += f" Threshold: {self.threshold:g}."
        if not np.isclose(sum(getattr(self, name) for name in _OUTCOMES), self.count):
            heading += "\nThe counts and figures below are weighted to the true prevalence."
        if self.intervals:
            heading += "\nIn brackets: 95% intervals from resampling the patients."
        rows = {name.replace("_", " ").capitalize(): f"{getattr(self, name):,.0f}" for name in _OUTCOMES}
        for name, title in _TITLES.items():
            rows[title] = figure_text(getattr(self, name), self.intervals.get(name))
        return f"{heading}\n{table_text(rows)}"


class _Tally:
    """Each patient's part in the sums behind every figure, so that a resample is a matrix product."""

    def __init__(self, scored: Scored, patient_of_row: np.ndarray, threshold: float) -> None:
        from scipy.sparse import csc_array  # Here, to keep this module quick to import.

        positive, called = scored.labels == 1, scored.scores >= threshold
        outcomes = (positive & called, ~positive & called, ~positive & ~called, positive & ~called)
        losses = (cross_entropy(scored.labels, scored.scores), (scored.scores - scored.labels) ** 2)
        self.sums = np.array(
            [np.bincount(patient_of_row, scored.weights * part) for part in (*outcomes, *losses)]
        )
        self.patients = self.sums.shape[1]
        levels, size = scored.levels()
        cells = (levels + size * ~positive, patient_of_row)
        self.by_level = csc_array((scored.weights, cells), shape=(2 * size, self.patients))

    def figures(self, times_drawn: np.ndarray) -> dict[str, float]:
        tp, fp, tn, fn, loss, squared_error = self.sums @ times_drawn
        positive, negative = (self.by_level @ times_drawn).reshape(2, -1)
        total = tp + fp + tn + fn
        base_rate = (tp + fn) / total
        return {
            "recall": float(ratio(tp, tp + fn)),
            "precision": float(ratio(tp, tp + fp)),
            "specificity": float(ratio(tn, tn + fp)),
            "f1": float(ratio(2 * tp, 2 * tp + fp + fn)),
            "accuracy": (tp + tn) / total,
            "auc": roc_auc(positive, negative),
            "pr_auc": average_precision(positive, negative),
            "log_loss": loss / total,
            "base_rate_log_loss": float(cross_entropy(base_rate, base_rate)),
            "brier": squared_error / total,
        }


def _patient_numbers(patients: ArrayLike | None, rows: int) -> np.ndarray:
    if patients is None:
        return np.arange(rows)
    # As objects: a million 64-character identifiers would take 256 MB as a NumPy string array.
    names = np.asarray(patients, object).ravel()
    if len(names) != rows:
        raise InputError(f"there are {rows} scores, but patients for {len(names)}")
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.fromiter(map(numbers.get, names), int, rows)


def classification_metrics(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    patients: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    threshold: float = 0.5,
    resamples: int = 1000,
    seed: int = 0,
) -> ClassificationMetrics:
    """Judges probabilities against labels of 0 and 1. A score at or above `threshold` is a positive call.

    `patients` names each row's patient; without it every row is a patient of its own. `weights` says how
    many rows of the whole list each sampled row stands for.
    """
    if not 0 <= threshold <= 1:
        raise InputError(f"the threshold must be a probability from 0 to 1, not {threshold}")
    scored = Scored.of(labels, scores, weights)
    tally = _Tally(scored, _patient_numbers(patients, len(scored.labels)), threshold)
    outcomes = tally.sums[: len(_OUTCOMES)].sum(axis=1)
    resampled = map(tally.figures, draws(tally.patients, resamples=resamples, seed=seed))
    figures: dict[str, Any] = {
        name: defined(value) for name, value in tally.figures(np.ones(tally.patients)).items()
    }
    return ClassificationMetrics(
        count=len(scored.labels),
        positives=int(scored.labels.sum()),
        patients=tally.patients,
        threshold=threshold,
        calibration_error=scored.calibration_error(),
        intervals=intervals(list(resampled)),
        **dict(zip(_OUTCOMES, (outcomes.astype(int) if weights is None else outcomes).tolist(), strict=True)),
        **figures,
    )
