"""Curves traced by lowering a threshold. Each is a function of the two classes' weight at each level."""

import numpy as np

from tfnodule.metrics.results import ratio


def rank_levels(scores: np.ndarray, positive_scores: np.ndarray) -> tuple[np.ndarray, int]:
    """Each score's level, from 0 for the highest, and the number of levels.

    Each distinct score of a positive is a level, and so is each gap around them. A curve runs straight
    through a gap, so nothing is lost, and a million negatives shrink to twice as many levels as positives.
    """
    steps = np.unique(-positive_scores)
    levels = np.searchsorted(steps, -scores, side="left") + np.searchsorted(steps, -scores, side="right")
    return levels, 2 * len(steps) + 1


def running_total(by_level: np.ndarray) -> np.ndarray:
    """The weight above the threshold, from none to all."""
    return np.concatenate([[0], np.cumsum(by_level)])


def roc_curve(positive: np.ndarray, negative: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False-positive rate and recall, from (0, 0) to (1, 1)."""
    true, false = running_total(positive), running_total(negative)
    return ratio(false, false[-1]), ratio(true, true[-1])


def roc_auc(positive: np.ndarray, negative: np.ndarray) -> float:
    rate, recall = roc_curve(positive, negative)
    return float(np.sum(np.diff(rate) * (recall[:-1] + recall[1:])) / 2)


def precision_recall_curve(positive: np.ndarray, negative: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Recall and precision at each level where recall rises."""
    rises = positive > 0
    true, false = np.cumsum(positive)[rises], np.cumsum(negative)[rises]
    return true / true[-1:], true / (true + false)


def average_precision(positive: np.ndarray, negative: np.ndarray) -> float:
    recall, precision = precision_recall_curve(positive, negative)
    return float(np.sum(np.diff(recall, prepend=0) * precision)) if len(recall) else np.nan
