from typing import get_args

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, logit

from tfnodule.errors import InputError
from tfnodule.models.reductions import PADDING_LOGIT, Reduction
from tfnodule.settings import ReductionName

P = np.array([0.1, 0.7, 0.25])
DEFINITIONS = {
    "max": 0.7,
    "mean": 0.35,
    "noisy-or": 1 - 0.9 * 0.3 * 0.75,
    "leaky-noisy-or": 1 - (1 - expit(-3)) * 0.9 * 0.3 * 0.75,
    "noisy-and": (expit(10 * (0.35 - 0.5)) - expit(-5)) / (expit(5) - expit(-5)),
}


@pytest.mark.parametrize("kind", get_args(ReductionName))
def test_follows_its_definition_with_padding_anywhere(kind):
    logits = np.array([[*logit(P), PADDING_LOGIT], [PADDING_LOGIT, *logit(P[::-1])]], np.float32)
    np.testing.assert_allclose(expit(Reduction(kind)(logits)), DEFINITIONS[kind], rtol=1e-5)


@pytest.mark.parametrize("kind", get_args(ReductionName))
def test_stays_finite_at_the_extremes_and_low_without_candidates(kind):
    logits = tf.constant([[PADDING_LOGIT] * 2, [80.0, 90.0], [-80.0, -90.0]])
    with tf.GradientTape() as tape:
        tape.watch(logits)
        reduced = Reduction(kind)(logits)
    assert np.isfinite(reduced).all()
    assert np.isfinite(tape.gradient(reduced, logits)).all()
    assert expit(reduced[0, 0]) < 0.05


def test_a_nan_is_not_taken_for_padding():
    assert np.isnan(Reduction("mean")(np.full((1, 2), np.nan, np.float32))).all()


def test_an_unknown_kind_is_named():
    with pytest.raises(InputError, match="'median'"):
        Reduction("median")
