"""Augmentation of cubes, as one Keras layer that tf.data or a model can apply."""

import math
from functools import partial
from itertools import compress, permutations, product
from typing import Any

import keras
import numpy as np
from keras import ops

from tfnodule.models.layers import Shape, Tensor
from tfnodule.settings import Augmentation

DRAWS = 8
ORDERS = list(permutations(range(3)))
MIRRORS = [tuple(compress(range(3), chosen)) for chosen in product((False, True), repeat=3)]
_PRIME = 46337  # The largest whose square fits in 32 bits.


@keras.saving.register_keras_serializable(package="tfnodule")
class CubeAugmentation(keras.Layer):
    """Varies each uint8 cube of (..., size, size, size, channels) on its own, in training only.

    A cube's draws come from the seed and its own voxels, not from its place in the batch, so order and
    padding change nothing. Padding stays zero. Noise goes on the first channel, the CT, alone.
    """

    def __init__(self, settings: Augmentation | dict | None = None, *, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.settings, self.seed = Augmentation.model_validate(settings or {}), seed
        self.seeds = keras.random.SeedGenerator(seed)

    def build(self, input_shape: Shape) -> None:
        self.cube_shape: Any = tuple(input_shape[-4:])
        self.size, self.channels = self.cube_shape[-2:]
        self.symmetries = _symmetries(self.settings)
        # Drawing fresh noise would cost more than all the rest, so each cube takes a stretch of this.
        noise = np.random.default_rng(self.seed).standard_normal((2 * self.size**3, 1), np.float32)
        self.noise = np.pad(noise, [(0, 0), (0, self.channels - 1)]).ravel()

    def call(self, cubes: Tensor, draws: Tensor = None, training: bool = False) -> Tensor:
        """With `draws`, eight uniform numbers, the result depends on the arguments alone, for tf.data."""
        if not training:
            return cubes
        draws = keras.random.uniform((DRAWS,), dtype="float32", seed=self.seeds) if draws is None else draws

        def vary(cube: Tensor) -> Tensor:
            total = ops.sum(ops.cast(cube, "int32" if cube.dtype == "uint8" else "int64"))
            # Modulo a prime, multiplying reorders the residues: the draws stay uniform, and differ by cube.
            own = ops.cast(draws * _PRIME, "int32") * (1 + ops.cast(total % (_PRIME - 1), "int32")) % _PRIME
            return ops.cond(
                total > 0, lambda: self._vary(cube, ops.cast(own, "float32") / _PRIME), lambda: cube
            )

        return ops.reshape(ops.map(vary, ops.reshape(cubes, (-1, *self.cube_shape))), ops.shape(cubes))

    def _vary(self, cube: Tensor, draws: Tensor) -> Tensor:
        symmetry, noise_level, noise_start, signed = draws[0], draws[1], draws[2], 2 * draws[3:] - 1
        settings = self.settings
        if len(self.symmetries) > 1:
            cube = self._turn(cube, ops.cast(symmetry * len(self.symmetries), "int32"))
        if settings.rotation_degrees or settings.scale or settings.shift_voxels:
            angle = signed[0] * math.radians(settings.rotation_degrees)
            cube = self._warp(cube, angle, 1 + signed[1] * settings.scale, signed[2:] * settings.shift_voxels)
        elif not settings.noise:
            return cube
        start = ops.cast(noise_start * self.size**3, "int32")
        noise = ops.slice(
            ops.convert_to_tensor(self.noise), [start * self.channels], [math.prod(self.cube_shape)]
        )
        noisy = ops.cast(cube, "float32") + ops.reshape(noise, self.cube_shape) * (
            noise_level * settings.noise * 255
        )
        return ops.cast(ops.clip(noisy + 0.5, 0, 255), "uint8")

    def _turn(self, cube: Tensor, symmetry: Tensor) -> Tensor:
        """Moving a voxel's two bytes as one word is five times faster than moving a channel axis."""
        words = ops.view(cube, "uint16") if (cube.dtype, self.channels) == ("uint8", 2) else cube
        words = ops.squeeze(words, -1) if words.shape[-1] == 1 else words
        order, mirror = ops.unstack(ops.take(self.symmetries, symmetry, axis=0))
        transposes = [partial(ops.transpose, axes=(*axes, 3)[: len(words.shape)]) for axes in ORDERS]
        flips = [partial(ops.flip, axis=axes) if axes else ops.copy for axes in MIRRORS]
        turned = ops.switch(mirror, flips, ops.switch(order, transposes, words))
        return ops.reshape(ops.view(turned, cube.dtype), self.cube_shape)

    def _warp(self, cube: Tensor, angle: Tensor, zoom: Tensor, shift: Tensor) -> Tensor:
        """Trilinear rotation about the last axis, zoom and shift. Beyond the cube, its faces repeat.

        The last axis stays whole, so this moves rows, not voxels. After `_turn`, that axis is any of the
        three.
        """
        middle, last = (self.size - 1) / 2, self.size - 1
        steps = (ops.arange(self.size, dtype="float32") - middle) / zoom
        down, across = steps[:, None], steps[None, :]
        z = ops.clip(ops.cos(angle) * down - ops.sin(angle) * across + middle + shift[0], 0, last)
        y = ops.clip(ops.sin(angle) * down + ops.cos(angle) * across + middle + shift[1], 0, last)
        x = ops.clip(steps + middle + shift[2], 0, last)

        rows, blended = ops.reshape(cube, (self.size**2, -1)), 0.0
        z_below, y_below = ops.minimum(ops.floor(z), last - 1), ops.minimum(ops.floor(y), last - 1)
        for z_near, y_near in product((z_below, z_below + 1), (y_below, y_below + 1)):
            source = ops.reshape(ops.cast(z_near * self.size + y_near, "int32"), (-1,))
            weight = ops.reshape(_nearness(z, z_near) * _nearness(y, y_near), (-1, 1))
            blended += weight * ops.cast(ops.take(rows, source, axis=0), "float32")
        along_rows = _nearness(x[None, :], ops.arange(self.size, dtype="float32")[:, None])
        return ops.reshape(ops.matmul(blended, ops.kron(along_rows, ops.eye(self.channels))), self.cube_shape)

    def compute_output_spec(self, cubes: Tensor, *args: Any, **kwargs: Any) -> keras.KerasTensor:
        return keras.KerasTensor(cubes.shape, dtype=cubes.dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"settings": self.settings.model_dump(), "seed": self.seed}


def _nearness(position: Tensor, voxel: Tensor) -> Tensor:
    """A voxel's weight in linear interpolation."""
    return ops.relu(1 - ops.abs(position - voxel))


def _symmetries(settings: Augmentation) -> np.ndarray:
    """Those that are allowed, each as its place in `ORDERS` and its place in `MIRRORS`."""
    allowed = []
    for (order, axes), (mirror, flipped) in product(enumerate(ORDERS), enumerate(MIRRORS)):
        is_rotation = np.linalg.det(np.eye(3)[list(axes)]) * (-1) ** len(flipped) > 0
        if settings.quarter_turns:
            wanted = settings.mirror or is_rotation
        else:
            wanted = order == 0 and (settings.mirror or not flipped)
        if wanted:
            allowed.append((order, mirror))
    return np.array(allowed, np.int32)
