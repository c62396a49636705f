"""The convolution and the normalisation that the 3D networks are made of."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from tfnodule.errors import InputError

Tensor = Any
"""A tensor of whichever backend Keras runs on."""
Shape = tuple[int | None, ...]
TENSOR_CORE_CHANNELS = 8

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
        is_whole = all(size and size % self.stride == 0 for size in volumes.shape[1:-1])
        if self.compute_dtype != "float32" and volumes.shape[-1] < TENSOR_CORE_CHANNELS and is_whole:
            return _folded_convolution(volumes, self.kernel, self.stride)
        return ops.conv(volumes, self.kernel, strides=self.stride, padding="same")

    def get_config(self) -> dict[str, Any]:
        own = {"filters": self.filters, "size": self.size, "stride": self.stride, "bias": self.has_bias}
        return super().get_config() | own


def _folded_convolution(volumes: Tensor, kernel: Tensor, stride: int) -> Tensor:
    """The same sums at stride 1, with each stride³ of voxels as channels, to fill a GPU's tensor cores."""
    reach = max(kernel.shape[0] - stride, 0)
    before = -(reach // 2) % stride
    kernel = ops.pad(kernel, [(before, -(before + kernel.shape[0]) % stride)] * 3 + [(0, 0)] * 2)
    kernel = ops.moveaxis(_folded(ops.moveaxis(kernel, -1, 0), stride), 0, -1)
    return ops.conv(_folded(volumes, stride), kernel, padding="same")


def _folded(volumes: Tensor, side: int) -> Tensor:
    depth, height, width = (size // side for size in volumes.shape[1:-1])
    row = side * volumes.shape[-1]
    blocks = ops.reshape(volumes, (-1, side, height, side, width, row))
    return ops.reshape(ops.transpose(blocks, (0, 2, 4, 1, 3, 5)), (-1, depth, height, width, side**2 * row))


@keras.saving.register_keras_serializable(package="tfnodule")
class GroupNorm(keras.Layer):
    """Group normalisation, so that a cube's score depends on that cube alone.

    It equals Keras's, but reduces each channel first and forms the groups from those sums, which is about
    three times faster on a CPU.
    """

    GROUPS = 8
    EPSILON = 1e-3

    def build(self, input_shape: Shape) -> None:
        if input_shape[-1] is None or input_shape[-1] % self.GROUPS:
            raise InputError(f"{self.name} needs a multiple of {self.GROUPS} channels, not {input_shape[-1]}")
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
