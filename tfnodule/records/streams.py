"""Parsed records from shards, in order or shuffled, with every random choice derived from one seed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import tensorflow as tf

from tfnodule.errors import InputError
from tfnodule.records.examples import parse
from tfnodule.records.manifest import Shard
from tfnodule.records.record_set import RecordSet

OPEN_SHARDS = 8
Seed: TypeAlias = tf.Tensor
"""Two int64s, as TensorFlow's stateless random functions take them."""


def reseed(seed: Seed, salt: tf.Tensor | int) -> Seed:
    return tf.random.fold_in(seed, tf.cast(salt, tf.int64), alg="philox")


def in_order(records: RecordSet, shards: Sequence[Shard]) -> tf.data.Dataset:
    return _parsed(records, tf.data.TFRecordDataset(_paths(records, shards)))


def shuffled(records: RecordSet, shards: Sequence[Shard], seed: Seed, *, memory_mb: float) -> tf.data.Dataset:
    """One pass over interleaved shards, through a shuffle buffer of at most `memory_mb`."""
    largest = max(shard.bytes / shard.records for shard in shards)
    counts = tf.constant([shard.records for shard in shards], tf.int64)
    starts = tf.random.stateless_uniform(counts.shape, reseed(seed, 4), 0, 2**31, tf.int64) % counts
    openings = tf.data.Dataset.from_tensor_slices((_paths(records, shards), starts))
    serialized = mixed(openings, len(shards), reseed(seed, 0)).interleave(_round_from, OPEN_SHARDS)
    return _parsed(records, mixed(serialized, max(1, int(memory_mb * 1e6 / largest)), reseed(seed, 1)))


def _round_from(path: tf.Tensor, start: tf.Tensor) -> tf.data.Dataset:
    """Each pass opens a shard somewhere else, or epochs shorter than a pass would never reach its end."""
    shard = tf.data.TFRecordDataset(path)
    return shard.skip(start).concatenate(shard.take(start))


def mixed(elements: tf.data.Dataset, buffer: int, seed: Seed) -> tf.data.Dataset:
    """`Dataset.shuffle` mixes in the global seed, and fails on a tensor for a seed if that is 0."""
    specs = tf.nest.flatten(elements.element_spec)
    variant = tf.raw_ops.ShuffleDataset(
        input_dataset=tf.data.experimental.to_variant(elements),
        buffer_size=buffer,
        seed=seed[0],
        seed2=seed[1],
        output_types=[spec.dtype for spec in specs],
        output_shapes=[spec.shape for spec in specs],
        reshuffle_each_iteration=False,
    )
    return tf.data.experimental.from_variant(variant, elements.element_spec)


def _paths(records: RecordSet, shards: Sequence[Shard]) -> tf.Tensor:
    records.require_whole(shards)
    return tf.constant([str(records.path / shard.name) for shard in shards], tf.string)


def _parsed(records: RecordSet, serialized: tf.data.Dataset) -> tf.data.Dataset:
    return serialized.map(lambda record: parse(record, records.manifest.arrays))


def scan_id(record: dict[str, np.ndarray]) -> str:
    return record["id"].tobytes().decode(errors="surrogateescape")


@contextmanager
def naming_damage(records: RecordSet) -> Iterator[None]:
    """Turns TensorFlow's error for a corrupt record into one that names the shard."""
    try:
        yield
    except tf.errors.DataLossError as error:
        records.require_whole(records.manifest.shards, thorough=True)
        raise InputError(f"{records.path}: a record could not be read") from error
