"""A grid detector's training crops."""

from collections.abc import Collection
from dataclasses import dataclass

import tensorflow as tf

from tfnodule.models.augmentation import ORDERS
from tfnodule.records import streams
from tfnodule.records.feeds import Feed
from tfnodule.records.streams import Seed, reseed
from tfnodule.settings import CELLS

OPEN_VOLUMES = 8
"""A batch mixes this many patients."""


@dataclass(frozen=True, kw_only=True)
class CellFeed(Feed):
    """Crops, and their cells' classes."""

    crops: int = 128
    """From each patient in a pass."""
    nodules_only: bool = False
    """Otherwise every second crop holds a nodule, however often that repeats it."""
    augment: bool = True

    def count(self, folds: Collection[int]) -> int:
        return self.records.count(folds) * self.crops

    def training(self, folds: Collection[int], seed: Seed) -> tf.data.Dataset:
        def shuffled(shards: list, turn_seed: Seed) -> tf.data.Dataset:
            volumes = streams.shuffled(self.records, shards, turn_seed, memory_mb=0)
            return self._crops(volumes, reseed(turn_seed, 2), augment=self.augment)

        groups = sorted({shard.group for shard in self.records.shards(folds)})
        # Benign and malignant patients take turns, so the rarer ones are repeated.
        by_group = [
            tf.data.Dataset.counter().flat_map(
                lambda turn, i=i, group=group: shuffled(
                    self.records.shards(folds, [group]), reseed(reseed(seed, i), turn)
                )
            )
            for i, group in enumerate(groups)
        ]
        turns = tf.data.Dataset.range(self.count(folds)).map(lambda turn: turn % len(groups))
        return tf.data.Dataset.choose_from_datasets(by_group, turns)

    def held_out(self, folds: Collection[int]) -> tf.data.Dataset:
        volumes = streams.in_order(self.records, self.records.shards(folds))
        return self._crops(volumes, tf.zeros(2, tf.int64), augment=False)

    def _crops(self, volumes: tf.data.Dataset, seed: Seed, *, augment: bool) -> tf.data.Dataset:
        size = self.records.manifest.settings.crop_size

        def of_volume(index: tf.Tensor, record: dict[str, tf.Tensor]) -> tf.data.Dataset:
            def cut(turn: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                crop_seed = reseed(reseed(seed, index), turn)
                on_nodule = ((index + turn) % 2 == 0) | self.nodules_only
                crop = cut_crop(record, crop_seed, size=size, on_nodule=on_nodule)
                return _turned(*crop, reseed(crop_seed, 2)) if augment else crop

            return tf.data.Dataset.range(self.crops).map(cut)

        return volumes.enumerate().interleave(of_volume, OPEN_VOLUMES)


def cut_crop(
    record: dict[str, tf.Tensor], seed: Seed, *, size: int, on_nodule: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """A crop that begins at any cell, and holds one of a nodule's or, if there is none, of the lungs'."""
    cells, cell = record["cells"], size // CELLS
    anchors = tf.where(tf.where(on_nodule & tf.reduce_any(cells > 0), cells, record["lung"]) > 0)
    chosen = tf.random.stateless_uniform((), reseed(seed, 0), 0, tf.shape(anchors, tf.int64)[0], tf.int64)
    corner = anchors[chosen] - tf.random.stateless_uniform([3], reseed(seed, 1), 0, CELLS, tf.int64)
    corner = tf.clip_by_value(corner, 0, tf.shape(cells, tf.int64) - CELLS)
    return tf.slice(record["ct"], corner * cell, [size] * 3), tf.slice(cells, corner, [CELLS] * 3)


def _turned(crop: tf.Tensor, cells: tf.Tensor, seed: Seed) -> tuple[tf.Tensor, tf.Tensor]:
    """By one of a cube's 48 symmetries."""
    symmetry = tf.random.stateless_uniform((), seed, 0, 48, tf.int32)
    axes = tf.gather(ORDERS, symmetry // 8)
    mirrored = tf.where(tf.bitwise.bitwise_and(symmetry, [1, 2, 4]) > 0)[:, 0]
    crop, cells = (
        tf.ensure_shape(tf.reverse(tf.transpose(each, axes), mirrored), each.shape) for each in (crop, cells)
    )
    return crop, cells
