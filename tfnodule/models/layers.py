"""The convolution and the normalisation that the 3D networks are made of."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any
"""A tensor of whichever backend Keras runs on."""
Shape = tuple[int | None, ...]

if keras.backend.backend() == "tensorflow":
    from tfnodule.models import cpu_gradient

if np.__version__.startswith("1."):  # The s3 extra brings it, and Keras 3.16 passes it `copy=None`.
    keras.Variable.__array__ = lambda self, dtype=None, copy=None: np.asarray(self.numpy(), dtype)


def on_tensorflow_cpu() -> bool:
    """There nothing is compiled for fixed shapes, and the filter gradient needs mending."""
    return keras.backend.backend() == "tensorflow" and cpu_gradient.is_only_device()


@keras.saving.register_keras_serializable(package="tfnodule")
class Convolution(keras.Layer):
    """A cubic 3D convolution with "same" padding, which trains quickly on a CPU too."""

    def __init__(
        self, filters: int, size: int, *, stride: int = 1, bias: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.size, self.stride, self.has_bias = filters, size, stride, bias

    def build(self, input_shape: Shape) -> None:
        shape = (self.size, self.size, self.size, input_shape[-1], self.filters)
        self.kernel = self.add_weight(shape=shape, initializer="he_normal", name="kernel")
        if self.has_bias:
            self.bias = self.add_weight(shape=(self.filters,), initializer="zeros", name="bias")

    def call(self, volumes: Tensor, training: bool = False) -> Tensor:
        convolved = self._convolve(volumes, training)
        return convolved + self.bias if self.has_bias else convolved

    def _convolve(self, volumes: Tensor, training: bool) -> Tensor:
        if self.size == 1:
            # A matrix product is quicker, and on AVX2 oneDNN's strided 1×1 filter gradient can be wrong.
            volumes = volumes[:, :: self.stride, :: self.stride, :: self.stride]
            rows = ops.reshape(volumes, (-1, volumes.shape[-1]))
            mixed = ops.matmul(rows, ops.reshape(self.kernel, (-1, self.filters)))
            return ops.reshape(mixed, (-1, *volumes.shape[1:-1], self.filters))
        if training and on_tensorflow_cpu():
            return cpu_gradient.conv3d(volumes, self.kernel, stride=self.stride)
        return ops.conv(volumes, self.kernel, strides=self.stride, padding="same")

    def get_config(self) -> dict[str, Any]:
        own = {"filters": self.filters, "size": self.size, "stride": self.stride, "bias": self.has_bias}
        return super().get_config() | own


@keras.saving.register_keras_serializable(package="tfnodule")
class GroupNorm(keras.Layer):
    """Group normalisation, so that a cube's score depends on that cube alone.

    It equals Keras's, but reduces each channel first and forms the groups from those sums, which is about
    three times faster on a CPU.
    """

    GROUPS = 8
    EPSILON = 1e-3

    def build(self, input_shape: Shape) -> None:
        self.gamma = self.add_weight(shape=input_shape[-1:], initializer="ones", name="gamma", autocast=False)
        self.beta = self.add_weight(shape=input_shape[-1:], initializer="zeros", name="beta", autocast=False)

    def call(self, volumes: Tensor) -> Tensor:
        *sizes, channels = volumes.shape[1:]
        voxels = ops.cast(ops.reshape(volumes, (-1, math.prod(sizes), channels)), "float32")
        mean = self._group_mean(voxels)
        variance = ops.relu(self._group_mean(ops.square(voxels)) - ops.square(mean))
        scale = self.gamma * ops.rsqrt(variance + self.EPSILON)
        normalised = voxels * scale + (self.beta - mean * scale)
        return ops.cast(ops.reshape(normalised, (-1, *sizes, channels)), self.compute_dtype)

    def _group_mean(self, voxels: Tensor) -> Tensor:
        """(batch, voxels, channels) to the mean of each channel's group, (batch, 1, channels)."""
        channels = voxels.shape[-1]
        grouped = ops.reshape(ops.mean(voxels, axis=1), (-1, self.GROUPS, channels // self.GROUPS))
        spread = ops.mean(grouped, axis=2, keepdims=True) + ops.zeros_like(grouped)
        return ops.reshape(spread, (-1, 1, channels))
