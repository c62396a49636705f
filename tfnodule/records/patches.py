"""The denoiser's examples: a scan's patches, with and without added noise."""

from dataclasses import dataclass

import tensorflow as tf

from tfnodule.records import streams
from tfnodule.records.feeds import Feed, Folds
from tfnodule.records.streams import Seed, reseed
from tfnodule.settings import PATCH, PATCHES_PER_SCAN

MIXED_SCANS = 8


@dataclass(frozen=True, kw_only=True)
class PatchFeed(Feed):
    noise_hu: tuple[float, float] = (0, 100)
    """Each patch draws the deviation of its Gaussian noise from this range."""

    def count(self, folds: Folds) -> int:
        return self.records.count(folds) * PATCHES_PER_SCAN

    def training(self, folds: Folds, seed: Seed) -> tf.data.Dataset:
        scans = streams.shuffled(self.records, self.records.shards(folds), seed, memory_mb=self.memory_mb)
        pairs = self.pairs(scans, reseed(seed, 2)).unbatch()
        return streams.mixed(pairs, MIXED_SCANS * PATCHES_PER_SCAN, reseed(seed, 3))

    def held_out(self, folds: Folds) -> tf.data.Dataset:
        scans = streams.in_order(self.records, self.records.shards(folds))
        return self.pairs(scans, tf.zeros(2, tf.int64)).unbatch()

    def pairs(self, scans: tf.data.Dataset, seed: Seed) -> tf.data.Dataset:
        """Each scan's noisy patches and its clean ones."""

        def pair(index: tf.Tensor, record: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
            clean, own = (
                tf.cast(tf.reshape(record["patches"], (-1, PATCH**2)), tf.float32),
                reseed(seed, index),
            )
            levels = tf.random.stateless_uniform((PATCHES_PER_SCAN, 1), own, *self.noise_hu)
            return clean + levels * tf.random.stateless_normal(clean.shape, reseed(own, 0)), clean

        return scans.enumerate().map(pair)
