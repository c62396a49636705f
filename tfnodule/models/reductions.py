"""From the logits of a patient's candidates to the patient's, whatever their order or padding."""

from typing import Any, get_args

import keras
from keras import ops

from tfnodule.errors import InputError
from tfnodule.models.layers import Tensor
from tfnodule.settings import ReductionName

PADDING_LOGIT = -1e4  # Its sigmoid and softplus are exactly zero.
NO_CANDIDATE_LOGIT = -7.0  # A probability of about 0.001.
NOISY_AND_SLOPE = 10.0
_TINY = 1e-12  # Keeps logarithms and their gradients finite.


@keras.saving.register_keras_serializable(package="tfnodule")
class Reduction(keras.Layer):
    """Logits (batch, candidates), with `PADDING_LOGIT` for padding, to logits (batch, 1).

    Every kind is worked out as a logit, so that the loss keeps a gradient where a probability would round to
    0 or 1.
    """

    def __init__(self, kind: ReductionName = "max", **kwargs: Any) -> None:
        if kind not in get_args(ReductionName):
            raise InputError(
                f"there is no reduction {kind!r}; choose from {', '.join(get_args(ReductionName))}"
            )
        super().__init__(**kwargs | {"dtype": "float32"})
        self.kind = kind
        if kind == "leaky-noisy-or":
            self.leak_logit = self.add_weight((), keras.initializers.Constant(-3.0), name="leak_logit")
        if kind == "noisy-and":
            self.threshold_logit = self.add_weight((), "zeros", name="threshold_logit")

    def call(self, logits: Tensor) -> Tensor:
        real = ops.cast(logits != PADDING_LOGIT, "float32")
        count = _total(real)
        if self.kind == "leaky-noisy-or":
            return _noisy_or(_total(ops.softplus(logits)) + ops.softplus(self.leak_logit))
        if self.kind == "noisy-or":
            patient = _noisy_or(_total(ops.softplus(logits)))
        elif self.kind == "noisy-and":
            patient = self._noisy_and(_total(ops.sigmoid(logits)) / ops.maximum(count, 1))
        elif self.kind == "mean":
            patient = _log_odds(_total(ops.sigmoid(logits)), _total(real * ops.sigmoid(-logits)))
        else:
            patient = ops.max(logits, axis=1, keepdims=True)
        return ops.where(count > 0, patient, NO_CANDIDATE_LOGIT)

    def _noisy_and(self, mean: Tensor) -> Tensor:
        threshold = ops.sigmoid(self.threshold_logit)
        low, value, high = (ops.sigmoid(NOISY_AND_SLOPE * (p - threshold)) for p in (0.0, mean, 1.0))
        return _log_odds(value - low, high - value)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"kind": self.kind}


def _total(values: Tensor) -> Tensor:
    return ops.sum(values, axis=1, keepdims=True)


def _log_odds(yes: Tensor, no: Tensor) -> Tensor:
    return ops.log(ops.maximum(yes, _TINY)) - ops.log(ops.maximum(no, _TINY))


def _noisy_or(surprise: Tensor) -> Tensor:
    """The logit of 1 - exp(-surprise), where surprise is -log ∏(1 - p)."""
    return surprise + ops.log(ops.maximum(-ops.expm1(-surprise), _TINY))
