"""Platt scaling: a straight line on the logit that turns scores into honest probabilities."""

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveFloat

from tfnodule.metrics.results import Result
from tfnodule.metrics.scored import Scored, clipped

# The pull of the slope towards 1. It decides for a dozen patients and is lost among hundreds.
SLOPE_PRIOR = 2.0
# Even a useless model keeps its ranking, with scores that stay apart in float32.
SMALLEST_SLOPE = 0.01


def _logit(probabilities: ArrayLike) -> np.ndarray:
    inside = clipped(probabilities)
    return np.log(inside) - np.log1p(-inside)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


class Calibration(Result):
    """p becomes σ(slope × logit(p) + intercept). The default changes nothing."""

    slope: PositiveFloat = 1.0
    intercept: float = 0.0

    def apply(self, probabilities: ArrayLike) -> np.ndarray:
        """Calibrated float64 probabilities, in the same shape and the same order of rank."""
        if self == Calibration():
            return np.array(probabilities, float)
        return _sigmoid(self.slope * _logit(probabilities) + self.intercept)

    @classmethod
    def fit(
        cls, labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None, *, damping: float = 1
    ) -> "Calibration":
        """Fits held-out scores. One class alone says nothing about the line, and gives the identity.

        The scores' logits were divided by `damping`, and the line is for those that were not.
        """
        from scipy.optimize import minimize  # Here, since loading a calibration needs no optimiser.

        scored = Scored.of(labels, scores, weights)
        positive = scored.labels == 1
        if positive.all() or not positive.any():
            return cls()
        # A row of the less thinned class counts as one observation, whatever the weights' scale.
        weight = scored.weights / min(scored.weights[positive].mean(), scored.weights[~positive].mean())
        # Platt's targets: n cases of a class, all told apart, justify (n + 1) / (n + 2) and not certainty.
        positives, negatives = weight[positive].sum(), weight[~positive].sum()
        targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        logits = damping * _logit(scored.scores)

        def loss_and_gradient(line: np.ndarray) -> tuple[float, list[float]]:
            slope, intercept = line
            fitted = slope * logits + intercept
            loss = weight @ (np.logaddexp(0, fitted) - targets * fitted)
            errors = weight * (_sigmoid(fitted) - targets)
            prior, prior_gradient = SLOPE_PRIOR * (slope - np.log(slope)), SLOPE_PRIOR * (1 - 1 / slope)
            return loss + prior, [errors @ logits + prior_gradient, errors.sum()]

        bounds = [(SMALLEST_SLOPE, None), (None, None)]
        slope, intercept = minimize(loss_and_gradient, [1, 0], jac=True, bounds=bounds, tol=1e-12).x
        return cls(slope=slope, intercept=intercept)

    def describe(self) -> str:
        if self == Calibration():
            return "Not calibrated"
        return f"Calibrated on the logit with slope {self.slope:.3f} and intercept {self.intercept:.3f}"
