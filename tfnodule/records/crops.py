"""A finder's training crops, cut from a volume in all three planes by graph operations."""

from itertools import permutations

import tensorflow as tf

from tfnodule.records.streams import Seed, reseed
from tfnodule.settings import NEIGHBOURS

CROPS_PER_READ = 128
"""Enough that reading a volume costs less than training on its crops."""
NODULE_SHARE = 0.4


def cut_crops(
    record: dict[str, tf.Tensor], seed: Seed, *, size: int, noise: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """uint8 slices (crops, size, size, 5) and their targets (crops, size, size, 1), mirrored and turned."""
    count, shape = CROPS_PER_READ, tf.shape(record["ct"])

    def draw(salt: int, low: tf.Tensor, high: tf.Tensor, *more: int) -> tf.Tensor:
        return tf.random.stateless_uniform((count, *more), reseed(seed, salt), low, high, tf.int32)

    nodule_points, lung_points = record["nodule_points_zyx"], record["lung_points_zyx"]
    nodules, lungs = tf.shape(nodule_points)[0], tf.shape(lung_points)[0]
    on_nodule = (tf.range(count) < round(NODULE_SHARE * count)) & (nodules > 0)
    chosen = tf.where(on_nodule, lungs + draw(0, 0, tf.maximum(nodules, 1)), draw(1, 0, lungs))
    anchors_zyx = tf.gather(tf.concat([lung_points, nodule_points], 0), chosen)

    # A crop's rows, columns and channels each run along one axis of the volume, in either direction.
    axes = tf.gather(tf.constant(list(permutations(range(3)))), draw(2, 0, 6))
    signs = 2 * draw(3, 0, 2, 3) - 1
    starts, limits = tf.gather(anchors_zyx, axes, batch_dims=1), tf.gather(shape, axes) - 1
    strides = tf.gather(tf.math.cumprod(shape, exclusive=True, reverse=True), axes)

    def offsets(i: int, steps: tf.Tensor) -> tf.Tensor:
        voxels = starts[:, i, None] + signs[:, i, None] * steps
        return tf.clip_by_value(voxels, 0, limits[:, i, None]) * strides[:, i, None]

    # The anchor lies anywhere but at the very edge, so that no position is learnt.
    rows, columns = (offsets(i, tf.range(size) - draw(4 + i, size // 8, size - size // 8, 1)) for i in (0, 1))
    pixels = (rows[:, :, None] + columns[:, None, :])[..., None]
    depths = offsets(2, tf.range(-NEIGHBOURS, NEIGHBOURS + 1))[:, None, None, :]
    slices = tf.gather(tf.reshape(record["ct"], [-1]), pixels + depths)
    target = tf.scatter_nd(record["target_zyx"], tf.ones_like(record["target_zyx"][:, 0], tf.uint8), shape)
    marks = tf.gather(tf.reshape(target, [-1]), pixels + depths[..., NEIGHBOURS, None])
    return _noisy(slices, reseed(seed, 6), noise) if noise else slices, tf.cast(marks > 0, tf.float32)


def _noisy(slices: tf.Tensor, seed: Seed, noise: float) -> tf.Tensor:
    """One field of noise serves all the crops, each at its own strength."""
    levels = tf.random.stateless_uniform((CROPS_PER_READ, 1, 1, 1), seed, -255 * noise, 255 * noise)
    field = tf.random.stateless_normal(tf.shape(slices)[1:], reseed(seed, 0))
    return tf.cast(tf.clip_by_value(tf.cast(slices, tf.float32) + levels * field + 0.5, 0, 255), tf.uint8)
