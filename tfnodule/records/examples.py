"""The one writer and the one parser: a `tf.train.Example` holds each array's raw bytes and its shape."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfnodule.files import atomic
from tfnodule.jobs import OUT_OF_SPACE
from tfnodule.records.schema import Schema

Record = Mapping[str, ArrayLike]


def serialize(record: Record, schema: Schema) -> bytes:
    example = tf.train.Example()
    for name, spec in schema.items():
        array = np.asarray(record[name], np.dtype(spec.dtype).newbyteorder("<"))
        tf.TensorShape(spec.shape).assert_is_compatible_with(array.shape)
        example.features.feature[name].bytes_list.value.append(array.tobytes())
        if None in spec.shape:
            example.features.feature[f"{name}/shape"].int64_list.value.extend(array.shape)
    return example.SerializeToString(deterministic=True)


def parse(serialized: tf.Tensor, schema: Schema) -> dict[str, tf.Tensor]:
    """The arrays that `schema` names; a record may hold others too."""
    features = {name: tf.io.FixedLenFeature([], tf.string) for name in schema}
    for name, spec in schema.items():
        if None in spec.shape:
            features[f"{name}/shape"] = tf.io.FixedLenFeature([len(spec.shape)], tf.int64)
    parsed = tf.io.parse_single_example(serialized, features)
    arrays = {}
    for name, spec in schema.items():
        values = tf.io.decode_raw(parsed[name], spec.dtype)
        arrays[name] = tf.ensure_shape(
            tf.reshape(values, parsed.get(f"{name}/shape", spec.shape)), spec.shape
        )
    return arrays


def padded(values: tf.Tensor, count: int) -> tf.Tensor:
    """A patient's cubes or features, filled up to `count` with zeros."""
    filled = tf.pad(values, [(0, count - tf.shape(values)[0]), *[(0, 0)] * (values.shape.rank - 1)])
    return tf.ensure_shape(filled, (count, *values.shape[1:]))


def write_records(path: Path, records: Iterable[Record], schema: Schema) -> None:
    """Writes an uncompressed TFRecord file, whole or not at all."""
    with disk_errors(path), atomic(path) as draft, tf.io.TFRecordWriter(str(draft)) as writer:
        for record in records:
            writer.write(serialize(record, schema))


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    """Turns TensorFlow's errors for a full disk, which it tells by their text alone, into Python's."""
    try:
        yield
    except tf.errors.OpError as error:
        for code in OUT_OF_SPACE:
            if os.strerror(code) in error.message:
                raise OSError(code, os.strerror(code), str(path)) from error
        raise
