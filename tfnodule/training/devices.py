"""How to train on the devices at hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import keras
import tensorflow as tf

FIRST_WITH_BFLOAT16 = (8, 0)
FIRST_WITH_TENSOR_CORES = (7, 0)


@dataclass(frozen=True)
class Devices:
    """The default suits a CPU, where half precision and XLA are both several times slower."""

    strategy: tf.distribute.Strategy
    precision: str = "float32"
    xla: bool = False

    @classmethod
    def detect(cls) -> Self:
        """All GPUs if there are any; otherwise the CPU, or all the logical ones that it was split into."""
        gpus, cpus = tf.config.get_visible_devices("GPU"), tf.config.list_logical_devices("CPU")
        if not gpus and len(cpus) > 1:  # The usual all-reduce crashes on CPUs.
            return cls(tf.distribute.MirroredStrategy(cpus, tf.distribute.ReductionToOneDevice()))
        if not gpus:
            return cls(tf.distribute.get_strategy())
        oldest = min(
            tf.config.experimental.get_device_details(gpu).get("compute_capability", ()) for gpu in gpus
        )
        precision = "mixed_float16" if oldest >= FIRST_WITH_TENSOR_CORES else "float32"
        precision = "mixed_bfloat16" if oldest >= FIRST_WITH_BFLOAT16 else precision
        if len(gpus) > 1:  # Keras does not use XLA under a strategy.
            return cls(tf.distribute.MirroredStrategy(), precision)
        return cls(tf.distribute.get_strategy(), precision, xla=True)

    def even_batch(self, batch_size: int) -> int:
        """The batch size, rounded up so that each replica gets the same share."""
        return batch_size + -batch_size % self.strategy.num_replicas_in_sync

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Build and compile the model in here."""
        before = keras.config.dtype_policy()
        keras.config.set_dtype_policy(self.precision)
        try:
            with self.strategy.scope():
                yield
        finally:
            keras.config.set_dtype_policy(before)
