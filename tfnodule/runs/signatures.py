"""Each stage as one graph with free sizes. `predict` calls these, and `export` saves the same ones."""

from typing import TypeAlias

import keras
import tensorflow as tf

from tfnodule.models.classifiers import candidate_scores
from tfnodule.models.unet import SIZE_STEP
from tfnodule.settings import NEIGHBOURS

Outputs = dict[str, tf.Tensor]
Signature: TypeAlias = tf.types.experimental.PolymorphicFunction


def signature(network: keras.Model) -> Signature:
    match network.name:
        case "finder":
            return _finder(network)
        case "detector":
            return _plain(network, "cells")
        case "feature_classifier":
            return _plain(network, "score")
    return _classifier(network)


def _plain(network: keras.Model, output: str) -> Signature:
    (given,) = network.inputs
    spec = tf.TensorSpec(given.shape, given.dtype, given.name)
    return tf.function(lambda inputs: {output: network(inputs)}, input_signature=[spec], autograph=False)


def _classifier(network: keras.Model) -> Signature:
    spec = tf.TensorSpec((None, None, *network.input_shape[-4:]), network.inputs[0].dtype, "cubes")
    return tf.function(candidate_scores(network), input_signature=[spec], autograph=False)


def _finder(network: keras.Model) -> Signature:
    @tf.function(input_signature=[tf.TensorSpec((None, None, None), tf.uint8, "slices")], autograph=False)
    def mark(slices: tf.Tensor) -> Outputs:
        """The uint8 probability on each slice but the first two and last two, which are only neighbours."""
        count, height, width = tf.unstack(tf.shape(slices))
        for axis, size in ((1, height), (2, width)):
            slices = tf.gather(slices, tf.minimum(tf.range(size + -size % SIZE_STEP), size - 1), axis=axis)
        marked = count - 2 * NEIGHBOURS
        stacks = tf.stack([slices[first : first + marked] for first in range(2 * NEIGHBOURS + 1)], axis=-1)
        probability = tf.cast(network(stacks) * 255 + 0.5, tf.uint8)
        return {"probability": tf.squeeze(probability, -1)[:, :height, :width]}

    return mark
