"""Labelled scores with their sampling weights, checked once for every metric and plot."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tfnodule.errors import InputError
from tfnodule.metrics.curves import rank_levels

# Kaggle's limit: a wrong score of exactly 0 or 1 costs 34.5, not infinity.
SMALLEST_PROBABILITY = 1e-15
RELIABILITY_BINS = 10


def clipped(probabilities: ArrayLike) -> np.ndarray:
    return np.clip(np.asarray(probabilities, float), SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)


def cross_entropy(labels: ArrayLike, probabilities: ArrayLike) -> np.ndarray:
    labels, probabilities = np.asarray(labels, float), np.asarray(probabilities, float)
    return -labels * np.log(clipped(probabilities)) - (1 - labels) * np.log(clipped(1 - probabilities))


def require(valid: np.ndarray, values: np.ndarray, rule: str) -> None:
    if not valid.all():
        raise InputError(f"{rule}, not {values[~valid][0]}")


@dataclass(frozen=True, eq=False)
class Scored:
    """Three float arrays with an entry for each row."""

    labels: np.ndarray
    scores: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None) -> "Scored":
        """Takes flat arrays, or the (rows, 1) arrays that Keras gives."""
        weights = np.ones(np.size(labels)) if weights is None else weights
        labels, scores, weights = (np.asarray(part, float).ravel() for part in (labels, scores, weights))
        if not len(labels) == len(scores) == len(weights):
            raise InputError(f"there are {len(labels)} labels, {len(scores)} scores, {len(weights)} weights")
        if not len(labels):
            raise InputError("there are no labelled scores to evaluate")
        require((labels == 0) | (labels == 1), labels, "a label must be 0 or 1")
        require((scores >= 0) & (scores <= 1), scores, "a score must be a probability from 0 to 1")
        require((weights > 0) & np.isfinite(weights), weights, "a weight must be finite and above 0")
        return cls(labels, scores, weights)

    def levels(self) -> tuple[np.ndarray, int]:
        return rank_levels(self.scores, self.scores[self.labels == 1])

    def by_level(self) -> tuple[np.ndarray, np.ndarray]:
        """The weight of the positives and of the negatives at each level."""
        levels, size = self.levels()
        positive = self.weights * self.labels
        return np.bincount(levels, positive, size), np.bincount(levels, self.weights - positive, size)

    def reliability(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean score, share of positives and share of all weight in each tenth of 0..1 that has rows."""
        bins = np.minimum(self.scores * RELIABILITY_BINS, RELIABILITY_BINS - 1).astype(int)
        scores, labels, weights = (
            np.bincount(bins, self.weights * values)[np.unique(bins)]
            for values in (self.scores, self.labels, 1)
        )
        return scores / weights, labels / weights, weights / weights.sum()

    def calibration_error(self) -> float:
        mean_scores, observed, shares = self.reliability()
        return float(shares @ np.abs(mean_scores - observed))
