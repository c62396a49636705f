"""Stock `model.fit` on a task's batches."""

from typing import Any

import keras
import tensorflow as tf

from tfnodule.errors import TrainingError
from tfnodule.records.datasets import training_batches
from tfnodule.records.feeds import Feed
from tfnodule.records.streams import naming_damage
from tfnodule.training.task import Task


def train(
    model: keras.Model,
    task: Task,
    *,
    batch_size: int,
    epochs: range,
    feed: Feed | None = None,
    steps: int | None = None,
    part: int = 0,
    **options: Any,
) -> keras.callbacks.History:
    """With `feed`, on that part of the records alone, and without validation."""
    steps = steps or task.steps(batch_size)
    batches = training_batches(
        feed or task.feed,
        task.split.train,
        batch_size=batch_size,
        steps=steps,
        epochs=epochs,
        seed=(task.settings.seed, part),
    )
    try:
        with naming_damage(task.records):
            return model.fit(
                batches,
                validation_data=None if feed else task.validation(batch_size),
                initial_epoch=epochs.start,
                epochs=epochs.stop,
                steps_per_epoch=steps,
                shuffle=False,
                **options,
            )
    except tf.errors.ResourceExhaustedError as error:
        if "OOM" not in error.message and "memory" not in error.message:
            raise
        raise TrainingError(f"out of memory with batches of {batch_size}; lower --batch-size") from error
