"""Classifiers: a scorer on one cube, or shared by all of a patient's candidates and then reduced."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops, tree

from tfnodule.errors import InputError
from tfnodule.models.layers import Shape, Tensor, on_tensorflow_cpu
from tfnodule.models.reductions import PADDING_LOGIT, Reduction
from tfnodule.models.scorers import cube_scorer
from tfnodule.settings import ReductionName, ScorerName

CUBES_AT_ONCE = 10


@keras.saving.register_keras_serializable(package="tfnodule")
class ScoreCandidates(keras.Layer):
    """Cubes (batch, candidates, ...) to logits (batch, candidates). An all-zero cube is padding.

    Under a max only each patient's best cube gets a gradient. With `winner_only`, training scores all cubes
    without one and returns the best, scored again, as (batch, 1). That is exact as long as the scorer has no
    dropout and takes no batch statistics. For a scorer with further inputs, `inputs` is a tuple of them all.
    """

    def __init__(self, scorer: keras.Model, *, winner_only: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scorer, self.winner_only = scorer, winner_only

    def call(self, inputs: Any, training: bool = False) -> Tensor:
        batch, candidates = ops.shape(tree.flatten(inputs)[0])[:2]
        rows = self._shaped(tree.flatten(inputs))
        shortcut = training and self.winner_only
        score = self._score_in_parts if shortcut and on_tensorflow_cpu() else self._score
        logits = ops.reshape(self._score_real(score, rows, training and not shortcut), (batch, candidates))
        if not shortcut:
            return logits
        logits = ops.stop_gradient(logits)
        winners = _taken(rows, ops.arange(batch) * candidates + ops.argmax(logits, axis=1))
        any_real = ops.max(logits, axis=1, keepdims=True) != PADDING_LOGIT
        return ops.where(any_real, self._score(winners, training), PADDING_LOGIT)

    def _shaped(self, inputs: list[Tensor]) -> list[Tensor]:
        """As the scorer takes them."""
        pairs = zip(inputs, self.scorer.inputs, strict=True)
        return [ops.reshape(each, (-1, *wanted.shape[1:])) for each, wanted in pairs]

    def _score_real(self, score: Callable, rows: list[Tensor], training: bool) -> Tensor:
        real = ops.max(rows[0], axis=(1, 2, 3, 4), initial=0) > 0
        if on_tensorflow_cpu():  # Elsewhere a compiler wants fixed shapes, so padding is scored too.
            scored = score(_taken(rows, ops.nonzero(real)[0]), training)
            position = ops.cumsum(ops.cast(real, "int32"))
            logits = ops.take(ops.pad(scored, [(1, 0), (0, 0)]), position, axis=0)
        else:
            logits = score(rows, training)
        return ops.where(real, logits[:, 0], PADDING_LOGIT)

    def _score_in_parts(self, rows: list[Tensor], training: bool) -> Tensor:
        """Where no gradient is taken, only a few cubes' activations need to be in memory."""
        count = ops.shape(rows[0])[0]

        def add_part(first: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
            part = ops.arange(first, ops.minimum(first + CUBES_AT_ONCE, count))
            scored = self.scorer(_one_or_all(self._shaped(_taken(rows, part))), training=training)
            return first + CUBES_AT_ONCE, ops.scatter_update(
                logits, part[:, None], ops.cast(scored, "float32")
            )

        return ops.while_loop(
            lambda first, _: first < count, add_part, (0, ops.zeros((count, 1), "float32"))
        )[1]

    def _score(self, rows: list[Tensor], training: bool) -> Tensor:
        count = ops.shape(rows[0])[0]
        if on_tensorflow_cpu():  # oneDNN gives wrong shapes for an empty batch.
            filling = (0, ops.maximum(1 - count, 0))
            rows = self._shaped(
                [ops.pad(each, [filling, *[(0, 0)] * (len(each.shape) - 1)]) for each in rows]
            )
        return ops.cast(self.scorer(_one_or_all(rows), training=training), "float32")[:count]

    def compute_output_spec(self, inputs: Any, training: bool = False) -> keras.KerasTensor:
        return keras.KerasTensor((tree.flatten(inputs)[0].shape[0], None), dtype="float32")

    def build(self, input_shape: Shape) -> None:
        """The scorer comes built."""

    def get_config(self) -> dict[str, Any]:
        scorer = keras.saving.serialize_keras_object(self.scorer)
        return super().get_config() | {"scorer": scorer, "winner_only": self.winner_only}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "ScoreCandidates":
        return cls(**config | {"scorer": keras.saving.deserialize_keras_object(config["scorer"])})


def _taken(rows: list[Tensor], indices: Tensor) -> list[Tensor]:
    return [ops.take(each, indices, axis=0) for each in rows]


def _one_or_all(inputs: Sequence[Tensor]) -> Any:
    return tuple(inputs) if len(inputs) > 1 else inputs[0]


def _inputs_for(scorer: keras.Model, *between: None) -> Any:
    """New inputs like the scorer's, with further axes after the batch's."""
    named = zip(scorer.inputs, ("cubes", "features"), strict=False)
    dtypes = ("uint8", "float32")
    return _one_or_all(
        [
            keras.Input((*between, *each.shape[1:]), dtype=dtypes[i], name=name)
            for i, (each, name) in enumerate(named)
        ]
    )


def calibrated_probability(logit: Tensor) -> Tensor:
    """A sigmoid with a fixed slope and intercept, which are 1 and 0 until a run is calibrated."""
    return keras.layers.Dense(
        1, "sigmoid", kernel_initializer="ones", trainable=False, dtype="float32", name="calibration"
    )(logit)


def set_calibration(classifier: keras.Model, slope: float, intercept: float) -> None:
    """In the network's last layer, so that whoever loads or serves it gets calibrated scores."""
    classifier.get_layer("calibration").set_weights([np.array([[slope]]), np.array([intercept])])


def _scorer(scorer: ScorerName | keras.Model, size: int, ct_only: bool) -> keras.Model:
    if not isinstance(scorer, keras.Model):
        return cube_scorer(scorer, size=size, ct_only=ct_only)
    if not scorer.built or not hasattr(scorer, "inputs"):
        raise InputError(
            f"the scorer {scorer.name!r} must begin with a keras.Input, which gives the cubes' size"
        )
    if (shape := scorer.output_shape)[1:] != (1,):
        raise InputError(f"the scorer {scorer.name!r} must give one logit for each cube, not {shape}")
    if _ends_in_probability(scorer):
        raise InputError(f"the scorer {scorer.name!r} must give a logit; take off its sigmoid or softmax")
    return scorer


def _ends_in_probability(step: Any) -> bool:
    """Pooling and reshaping at the end change nothing in that."""
    if isinstance(step, keras.Model):
        steps = reversed(getattr(step, "operations", step.layers))
        kept = (each for each in steps if not re.search("Pool|Flatten|Reshape|Dropout", type(each).__name__))
        return _ends_in_probability(next(kept))
    function = getattr(step, "activation", type(step))
    return getattr(function, "__name__", "").lower() in ("sigmoid", "softmax")


def candidate_classifier(
    scorer: ScorerName | keras.Model = "compact", *, size: int = 64, ct_only: bool = False
) -> keras.Model:
    """uint8 cubes (batch, size, size, size, 2) to a probability (batch, 1)."""
    network = _scorer(scorer, size, ct_only)
    cubes = _inputs_for(network)
    return keras.Model(cubes, calibrated_probability(network(cubes)), name="candidate_classifier")


def patient_classifier(
    scorer: ScorerName | keras.Model = "compact",
    reduction: ReductionName = "max",
    *,
    size: int = 64,
    ct_only: bool = False,
) -> keras.Model:
    """uint8 cubes (batch, candidates, size, size, size, 2) to a probability (batch, 1).

    `scorer` is a name, or any built model from uint8 cubes to logits (batch, 1). Its batch norm is frozen,
    since batch statistics would let padding and other patients into a patient's score.
    """
    network = _scorer(scorer, size, ct_only)
    for layer in _within(network):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
            if network is scorer and not ops.any(layer.moving_mean):
                warnings.warn(
                    f"batch norm is frozen in a patient classifier, and {layer.name!r} is untrained; "
                    "use GroupNorm, or first train the scorer in a candidate_classifier",
                    stacklevel=2,
                )
    is_random = any(getattr(layer, "seed_generator", None) for layer in _within(network))
    cubes = _inputs_for(network, None)
    logits = ScoreCandidates(network, winner_only=reduction == "max" and not is_random, name="candidates")(
        cubes
    )
    probability = calibrated_probability(Reduction(reduction, name="reduction")(logits))
    return keras.Model(cubes, probability, name="patient_classifier")


def _within(model: keras.Model) -> Iterator[keras.Layer]:
    for layer in model.layers:
        yield from _within(layer) if isinstance(layer, keras.Model) else [layer]


def scorer_of(classifier: keras.Model) -> keras.Model:
    """The scorer inside a candidate or patient classifier."""
    inner = classifier.layers[len(classifier.inputs)]
    return inner.scorer if isinstance(inner, ScoreCandidates) else inner


def with_ct_only(classifier: keras.Model) -> keras.Model:
    """The same classifier, whose scorer gets zeros for the second channel."""
    scorer = scorer_of(classifier)
    cubes = _inputs_for(scorer)
    blanked = keras.Model(cubes, scorer(ops.pad(cubes[..., :1], [(0, 0)] * 4 + [(0, 1)])), name="ct_only")
    if not isinstance(reduction := classifier.layers[-2], Reduction):
        return candidate_classifier(blanked)
    rebuilt = patient_classifier(blanked, reduction.kind)
    rebuilt.layers[-2].set_weights(reduction.get_weights())
    return rebuilt


def candidate_scores(classifier: keras.Model) -> Callable[..., dict[str, Tensor]]:
    """A function from patients' cubes to `score` (batch, 1) and `candidate_scores` (batch, candidates).

    Padding scores 0. Of a candidate classifier, a patient's score is the best candidate's.
    """
    score, (reduce, calibrate) = classifier.layers[len(classifier.inputs)], classifier.layers[-2:]
    if not isinstance(score, ScoreCandidates):
        score, reduce = ScoreCandidates(score), Reduction("max")

    def scores(*inputs: Tensor) -> dict[str, Tensor]:
        # One more logit of padding changes nothing, and lets a caller send no candidates at all.
        logits = ops.pad(score(_one_or_all(inputs)), [(0, 0), (0, 1)], constant_values=PADDING_LOGIT)
        each = ops.where(logits != PADDING_LOGIT, calibrate(logits[..., None])[..., 0], 0.0)
        return {"score": calibrate(reduce(logits)), "candidate_scores": each[:, :-1]}

    return scores
