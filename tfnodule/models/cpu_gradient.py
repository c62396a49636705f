"""A 3D convolution that trains quickly under TensorFlow on a CPU.

oneDNN's forward pass is fast everywhere, but without AVX-512 its 3D filter gradient falls back on a reference
kernel. The 2D filter gradient is fast everywhere, so this one is written in terms of it.
"""

from collections.abc import Callable

import tensorflow as tf


def is_only_device() -> bool:
    return not tf.config.get_visible_devices("GPU")


def conv3d(volumes: tf.Tensor, kernel: tf.Tensor, *, stride: int) -> tf.Tensor:
    """`tf.nn.conv3d` with "SAME" padding, and the same gradients."""
    strides = [1, stride, stride, stride, 1]

    @tf.custom_gradient
    def convolve(volumes: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            to_volumes = tf.raw_ops.Conv3DBackpropInputV2(
                input_sizes=tf.shape(volumes),
                filter=kernel,
                out_backprop=upstream,
                strides=strides,
                padding="SAME",
            )
            return to_volumes, _kernel_gradient(volumes, upstream, kernel.shape, stride)

        return tf.nn.conv3d(volumes, kernel, strides, "SAME"), gradients

    return convolve(volumes, tf.convert_to_tensor(kernel))


def _kernel_gradient(
    volumes: tf.Tensor, upstream: tf.Tensor, shape: tf.TensorShape, stride: int
) -> tf.Tensor:
    """One 2D gradient for each depth of the kernel, with the volumes' depth folded into the batch."""
    kernel_depth, depth = shape[0], volumes.shape[1]
    span = (-(-depth // stride) - 1) * stride + 1
    padding = max(span + kernel_depth - 1 - depth, 0)
    padded = tf.pad(volumes, [(0, 0), (padding // 2, padding - padding // 2), (0, 0), (0, 0), (0, 0)])
    return tf.stack(
        [
            tf.raw_ops.Conv2DBackpropFilter(
                input=_fold_depth(tf.gather(padded, tf.range(first, first + span, stride), axis=1)),
                filter_sizes=shape[1:],
                out_backprop=_fold_depth(upstream),
                strides=[1, stride, stride, 1],
                padding="SAME",
            )
            for first in range(kernel_depth)
        ]
    )


def _fold_depth(volumes: tf.Tensor) -> tf.Tensor:
    return tf.reshape(volumes, [-1, *tf.unstack(tf.shape(volumes)[2:])])
