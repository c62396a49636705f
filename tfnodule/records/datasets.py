"""Batched tf.data pipelines: for anyone's `model.fit`, and for the project's own."""

import math
import os
from collections.abc import Sequence

import tensorflow as tf

from tfnodule.errors import InputError
from tfnodule.models.augmentation import CubeAugmentation
from tfnodule.records.cell_crops import CellFeed
from tfnodule.records.feeds import CandidateFeed, CropFeed, FeatureFeed, Feed, Folds, PatientFeed
from tfnodule.records.patches import PatchFeed
from tfnodule.records.record_set import RecordSet
from tfnodule.records.splits import SplitName
from tfnodule.records.streams import reseed
from tfnodule.settings import SHUFFLE_MEMORY_MB, Augmentation

# A batch of patients is large, so a deeper queue would cost much memory and gain nothing.
PREFETCHED_BATCHES = 2
_USUAL_AUGMENTATION = Augmentation()


# AutoGraph has nothing to convert here, and its warnings would print the manifest with the patients' ids.
@tf.autograph.experimental.do_not_convert
def dataset(
    path: str | os.PathLike,
    split: SplitName = "train",
    batch_size: int = 8,
    *,
    augmentation: Augmentation | None = _USUAL_AUGMENTATION,
    features: bool = False,
    seed: int = 0,
    shuffle_memory_mb: float = SHUFFLE_MEMORY_MB,
    validation_folds: Sequence[int] | None = None,
    test_folds: Sequence[int] | None = None,
) -> tf.data.Dataset:
    """One finite pass of (input, label) batches.

    Only "train" is shuffled and augmented: anew for each pass, and in the same way for the same seed.
    Training batches of candidates are balanced, and held-out ones carry their sampling weights as a third
    element. With `features`, an input is (cubes, features).
    """
    records = RecordSet.open(path)
    folds = records.manifest.split.changed(validation=validation_folds, test=test_folds).folds(split)
    layer = CubeAugmentation(augmentation) if augmentation else None
    feed: Feed
    match records.manifest.settings.records:
        case "patients":
            feed = PatientFeed(
                records=records, memory_mb=shuffle_memory_mb, augmentation=layer, features=features
            )
        case "candidates":
            feed = CandidateFeed(
                records=records, memory_mb=shuffle_memory_mb, augmentation=layer, features=features
            )
        case "volumes":
            feed = CropFeed(
                records=records, memory_mb=shuffle_memory_mb, noise=augmentation.noise if augmentation else 0
            )
        case "cells":
            feed = CellFeed(records=records, nodules_only=bool(records.manifest.finder), augment=bool(layer))
        case "nodules":
            turns = layer and CubeAugmentation(layer.settings.turns_only())
            feed = CandidateFeed(records=records, augmentation=turns, classes=(("benign",), ("malignant",)))
        case "features":
            feed = FeatureFeed(records=records)
        case "patches":
            feed = PatchFeed(records=records, memory_mb=shuffle_memory_mb)
    if not feed.count(folds):
        raise InputError(f"{records.path}: has no records in its {split} split")
    if split != "train":
        return _batched(feed.held_out(folds), feed.held_out_count(folds), batch_size)
    records.require_whole(records.shards(folds))  # Now, and not from inside a graph.
    pass_seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).batch(2, True).take(1)
    return _batched(
        pass_seeds.flat_map(lambda pass_seed: feed.training(folds, pass_seed)), feed.count(folds), batch_size
    )


def validation_batches(examples: tf.data.Dataset, count: int, batch_size: int) -> tf.data.Dataset:
    """Full batches of (input, label, weight), since a replica that is left with nothing breaks.

    Blanks of no weight fill the last one, and the others weigh more to keep the mean.
    """
    total = count + -count % batch_size
    blank = tf.nest.map_structure(lambda spec: tf.zeros(spec.shape, spec.dtype), examples.element_spec)
    weighted = examples.map(lambda inputs, label, weight: (inputs, label, weight * total / count))
    blanks = tf.data.Dataset.from_tensors(blank).repeat(total - count)
    return _batched(weighted.concatenate(blanks), total, batch_size)


@tf.autograph.experimental.do_not_convert
def training_batches(
    feed: Feed, folds: Folds, *, batch_size: int, steps: int, epochs: range, seed: tuple[int, int]
) -> tf.data.Dataset:
    """`steps` batches for each of `epochs`.

    An epoch depends on the seed and its number alone, so a resumed run sees what an unbroken one would. Its
    last batch is filled from a new pass: replicas with unequal shares would not add up to one device's
    gradient.
    """

    def examples(epoch: tf.Tensor) -> tf.data.Dataset:
        epoch_seed = reseed(tf.constant(seed, tf.int64), epoch)
        passes = tf.data.Dataset.counter().flat_map(
            lambda turn: feed.training(folds, reseed(epoch_seed, turn))
        )
        return passes.take(steps * batch_size)

    stream = tf.data.Dataset.range(epochs.start, epochs.stop).flat_map(examples)
    return stream.batch(batch_size, drop_remainder=True).prefetch(PREFETCHED_BATCHES)


def _batched(examples: tf.data.Dataset, count: int, batch_size: int) -> tf.data.Dataset:
    # With its length stated, Keras shows progress, and tf.data fails if a record is missing.
    counted = tf.data.experimental.assert_cardinality(math.ceil(count / batch_size))
    return examples.batch(batch_size).apply(counted).prefetch(PREFETCHED_BATCHES)
