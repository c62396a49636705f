"""Each stage as one graph with free sizes. `predict` calls these, and `export` saves the same ones."""

from itertools import product
from typing import TypeAlias

import keras
import tensorflow as tf

from tfnodule.models.classifiers import candidate_scores
from tfnodule.models.unet import SIZE_STEP
from tfnodule.settings import NEIGHBOURS, PATCH

Outputs = dict[str, tf.Tensor]
Signature: TypeAlias = tf.types.experimental.PolymorphicFunction


def signature(network: keras.Model) -> Signature:
    match network.name:
        case "finder":
            return _finder(network)
        case "denoiser":
            return _denoiser(network)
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
    specs = [
        tf.TensorSpec((None, None, *given.shape[-rank:]), given.dtype, name)
        for given, (name, rank) in zip(network.inputs, [("cubes", 4), ("features", 1)], strict=False)
    ]
    return tf.function(candidate_scores(network), input_signature=specs, autograph=False)


def _denoiser(network: keras.Model) -> Signature:
    @tf.function(input_signature=[tf.TensorSpec((None, None, None), tf.int16, "slices")], autograph=False)
    def denoise(slices: tf.Tensor) -> Outputs:
        """Hounsfield units. Each pixel is the mean over the four half-overlapping patches that hold it."""
        height, width = tf.unstack(tf.shape(slices)[1:])
        total, half = 0.0, PATCH // 2
        for down, across in product((0, half), repeat=2):
            moved = _extended(_extended(slices, 1, PATCH, before=down), 2, PATCH, before=across)
            patches = tf.nn.space_to_depth(tf.cast(moved, tf.float32)[..., None], PATCH)
            clean = tf.reshape(network(tf.reshape(patches, (-1, PATCH**2))), tf.shape(patches))
            total += tf.nn.depth_to_space(clean, PATCH)[:, down : down + height, across : across + width, 0]
        return {"denoised": tf.saturate_cast(tf.round(total / 4), tf.int16)}

    return denoise


def _extended(slices: tf.Tensor, axis: int, multiple: int, *, before: int = 0) -> tf.Tensor:
    """To a multiple along one axis, by repeating the edges."""
    size = tf.shape(slices)[axis]
    first, last = (
        tf.gather(slices, tf.fill([count], edge), axis=axis)
        for edge, count in ((0, before), (size - 1, -(size + before) % multiple))
    )
    return tf.concat([first, slices, last], axis)  # Gathering it all would go pixel by pixel.


def _finder(network: keras.Model) -> Signature:
    @tf.function(input_signature=[tf.TensorSpec((None, None, None), tf.uint8, "slices")], autograph=False)
    def mark(slices: tf.Tensor) -> Outputs:
        """The uint8 probability on every second slice that has two neighbours on each side."""
        count, height, width = tf.unstack(tf.shape(slices))
        slices = _extended(_extended(slices, 1, SIZE_STEP), 2, SIZE_STEP)
        wanted = tf.range(0, count - 2 * NEIGHBOURS, 2)[:, None] + tf.range(2 * NEIGHBOURS + 1)
        stacks = tf.transpose(tf.gather(slices, wanted), (0, 2, 3, 1))  # Strided slices are far slower.
        probability = tf.cast(network(stacks) * 255 + 0.5, tf.uint8)
        return {"probability": tf.squeeze(probability, -1)[:, :height, :width]}

    return mark
