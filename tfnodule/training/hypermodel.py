"""A task as a keras-tuner HyperModel. The search space is read from the settings' own fields."""

import os
from typing import Any, Literal, TypeVar, get_args, get_origin

import keras
import keras_tuner

from tfnodule.models.scorers import PRESETS
from tfnodule.records.record_set import RecordSet
from tfnodule.settings import SCORERS_WITH_FEATURES, Settings, Tuned
from tfnodule.training.preparing import prepare
from tfnodule.training.settings import FitSettings
from tfnodule.training.steps import train
from tfnodule.training.task import Task

AnySettings = TypeVar("AnySettings", bound=Settings)


class HyperModel(keras_tuner.HyperModel):
    """Searches every tunable field that `settings` leaves unset. It feeds itself from the records.

    Example:
        hypermodel = HyperModel(PatientSettings(reduction="max"), "tfrecords/kdsb-patients")
        keras_tuner.RandomSearch(hypermodel, "val_loss", max_trials=10).search(epochs=5)
    """

    def __init__(self, settings: FitSettings, records: str | os.PathLike) -> None:
        super().__init__(name=settings.task)
        self.records = RecordSet.open(records)
        self.settings = prepare(settings, self.records).settings

    def settings_for(self, hp: keras_tuner.HyperParameters) -> FitSettings:
        return self._drawn(self.settings, hp)

    def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        task = self._task(hp)
        return task.compiled(total_steps=task.steps(task.batch_size) * task.settings.epochs)

    def fit(
        self, hp: keras_tuner.HyperParameters, model: keras.Model, **options: Any
    ) -> keras.callbacks.History:
        """`options` go to `model.fit`. The learning rate's schedule spans the settings' `epochs`."""
        task = self._task(hp)
        epochs = range(options.pop("initial_epoch", 0), options.pop("epochs", task.settings.epochs))
        return train(model, task, batch_size=task.batch_size, epochs=epochs, **options)

    def _task(self, hp: keras_tuner.HyperParameters) -> Task:
        return prepare(self.settings_for(hp), self.records)

    def _drawn(self, settings: AnySettings, hp: keras_tuner.HyperParameters) -> AnySettings:
        drawn: dict[str, Any] = {}
        for name, field in type(settings).model_fields.items():
            tuned = next((mark for mark in field.metadata if isinstance(mark, Tuned)), None)
            if isinstance(value := getattr(settings, name), Settings):
                drawn[name] = self._drawn(value, hp) if getattr(settings, "augment", True) else value
            elif tuned is None or name in settings.model_fields_set:
                continue
            elif get_origin(field.annotation) is Literal:
                drawn[name] = hp.Choice(
                    name, [*filter(self._fits, get_args(field.annotation))], default=value
                )
            else:
                sampling = "log" if tuned.log else "linear"
                drawn[name] = hp.Float(name, tuned.low, tuned.high, sampling=sampling, default=value)
        return settings.model_copy(update=drawn)

    def _fits(self, choice: Any) -> bool:
        """A scorer may need larger cubes than the records hold, or features."""
        preset, held = PRESETS.get(choice), self.records.manifest.settings
        has_inputs = held.features or choice not in SCORERS_WITH_FEATURES
        return not preset or ((preset.size or 0) <= held.cube_size and has_inputs)
