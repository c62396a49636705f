"""The grid method's networks: a detector of cells, a classifier of nodules, and one of patients."""

import math
from collections.abc import Sequence

import keras
import numpy as np
from keras import layers, ops

from tfnodule.models.classifiers import calibrated_probability
from tfnodule.models.layers import Convolution, Tensor
from tfnodule.models.scorers import activate, bottleneck, residual_block
from tfnodule.settings import CELLS, NODULE_FEATURES, PATIENT_FEATURES

LEAK = 0.1
STEM_STRIDE = 4
SCORE_RANGE = (0.1, 0.9)
LEAST_DEVIATION, MOST_DEVIATIONS = 0.02, 5
"""A histogram's bin that was empty in training would otherwise swamp all the rest."""


def _unit_range(voxels: Tensor) -> Tensor:
    return layers.Rescaling(1 / 65535, dtype="float32", name="unit_range")(voxels)


def detector(
    *, crop_size: int = 128, depths: Sequence[int] = (3, 4, 23, 3), width: int = 64, classes: int = 2
) -> keras.Model:
    """uint16 crops (batch, size, size, size) to each cell's probabilities (batch, 8, 8, 8, classes).

    The defaults give the pre-activation ResNet-101. Class 0 is "no nodule".
    """
    crops = keras.Input((crop_size,) * 3, dtype="uint16", name="crops")
    x = layers.Reshape((*crops.shape[1:], 1), name="channel")(_unit_range(crops))
    # The 7³ stem is for cells of 16 voxels. It would be most of a small detector's arithmetic.
    x = Convolution(width, 7 if crop_size >= 128 else 3, stride=2, name="stem")(x)
    x = layers.MaxPooling3D(3 if crop_size >= 128 else 2, 2, "same", name="stem_pool")(x)
    halvings = round(math.log2(crop_size / CELLS / STEM_STRIDE))
    for stage, depth in enumerate(depths):
        inner = width * 2**stage
        for block in range(depth):
            stride = 2 if block == 0 and 0 < stage <= halvings else 1
            name = f"stage{stage}_block{block}"
            x = bottleneck(x, inner=inner, outer=4 * inner, stride=stride, leak=LEAK, name=name)
    x = layers.Dense(classes, dtype="float32", name="logits")(activate(x, "top", LEAK))
    return keras.Model(crops, layers.Softmax(dtype="float32", name="cells")(x), name="detector")


def split_nodule_class(source: keras.Model, target: keras.Model) -> None:
    """Starts a detector of benign and malignant from one of nodules: each gets half of its probability."""
    *body, kernel, bias = source.get_weights()
    target.set_weights([*body, kernel[:, [0, 1, 1]], bias[[0, 1, 1]] - np.log([1, 2, 2])])


@keras.saving.register_keras_serializable(package="tfnodule")
def cell_loss(target: Tensor, probability: Tensor) -> Tensor:
    """Cross-entropy, with each class weighted by the inverse of its count in the batch.

    That is the mean, over the classes that occur, of their cells' mean loss. Each crop gets its share.
    """
    marks = ops.one_hot(ops.cast(target, "int32"), probability.shape[-1])
    counts = ops.sum(marks, axis=(0, 1, 2, 3))
    weights = ops.sum(marks / ops.maximum(counts, 1), axis=-1) / ops.sum(ops.cast(counts > 0, "float32"))
    losses = ops.sum(weights * ops.categorical_crossentropy(marks, probability), axis=(1, 2, 3))
    return losses * ops.cast(ops.shape(target)[0], "float32")


def nodule_classifier(*, size: int = 32, width: int = 64) -> keras.Model:
    """The pre-activation ResNet-18: uint16 cubes (batch, size, size, size, 1) to a probability (batch, 1)."""
    cubes = keras.Input((size, size, size, 1), dtype="uint16", name="cubes")
    x = Convolution(width, 7, stride=2, name="stem")(_unit_range(cubes))
    x = layers.MaxPooling3D(3, 2, "same", name="stem_pool")(x)
    for stage, stride in enumerate([1, 1, 2, 1]):
        steps = [(width * 2**stage, 3)] * 2
        x = residual_block(x, steps, stride=stride, leak=LEAK, name=f"stage{stage}_block0")
        x = residual_block(x, steps, leak=LEAK, name=f"stage{stage}_block1")
    x = layers.GlobalAveragePooling3D(name="pool")(activate(x, "top", LEAK))
    scorer = keras.Model(cubes, layers.Dense(1, dtype="float32", name="logit")(x), name="scorer")
    cubes = keras.Input(cubes.shape[1:], dtype="uint16", name="cubes")
    return keras.Model(cubes, calibrated_probability(scorer(cubes)), name="candidate_classifier")


@keras.saving.register_keras_serializable(package="tfnodule")
class ClipScore(keras.Layer):
    """Not in training, where a score beyond the range would never get a gradient to bring it back."""

    def call(self, score: Tensor, training: bool = False) -> Tensor:
        return score if training else ops.clip(score, *SCORE_RANGE)


def _standardised(features: Tensor, examples: np.ndarray) -> Tensor:
    mean, variance = examples.mean(axis=0), np.maximum(examples.var(axis=0), LEAST_DEVIATION**2)
    norm = layers.Normalization(
        mean=mean.tolist(), variance=variance.tolist(), dtype="float32", name="standard"
    )
    return ops.clip(norm(features), -MOST_DEVIATIONS, MOST_DEVIATIONS)


def feature_classifier(
    *, widths: Sequence[int] = (64, 32), examples: np.ndarray | None = None, nodule_weight: float = 1
) -> keras.Model:
    """A patient's 113 features (batch, 113) to a probability (batch, 1), from 0.1 to 0.9.

    They are standardised by `examples`, if there are any. `nodule_weight` then multiplies the last 16.
    """
    features = keras.Input((PATIENT_FEATURES,), name="features")
    weights = np.repeat([1, nodule_weight], [PATIENT_FEATURES - NODULE_FEATURES, NODULE_FEATURES])
    x = features if examples is None else _standardised(features, examples)
    x = layers.Rescaling(weights.tolist(), dtype="float32", name="weighted")(x)
    for index, width in enumerate(widths):
        x = layers.Dense(width, "relu", kernel_initializer="he_normal", name=f"hidden{index}")(x)
    score = layers.Dense(1, "sigmoid", dtype="float32", name="probability")(x)
    return keras.Model(features, ClipScore(dtype="float32", name="score")(score), name="feature_classifier")
