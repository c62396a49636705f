"""What differs between the stages: the examples, the network and the loss."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import keras
import tensorflow as tf

from tfnodule import models
from tfnodule.errors import InputError
from tfnodule.metrics.calibration import Calibration
from tfnodule.models.classifiers import scorer_of
from tfnodule.models.scorers import copy_weights
from tfnodule.records.datasets import validation_batches
from tfnodule.records.feeds import CandidateFeed, CropFeed, Feed, PatientFeed
from tfnodule.records.record_set import RecordSet
from tfnodule.records.schema import NODULE_GROUPS, Group
from tfnodule.records.splits import Split
from tfnodule.runs.run import Run
from tfnodule.training.settings import (
    CandidateSettings,
    CubeSettings,
    FinderSettings,
    FitSettings,
    MalignancySettings,
    PatientSettings,
)

WARM_UP_SHARE = 0.05
FEWEST_FINDER_STEPS = 200
"""In an epoch. One pass over a few scans is too short to learn anything from."""

AnySettings = TypeVar("AnySettings", bound=FitSettings)
AnyCubeSettings = TypeVar("AnyCubeSettings", bound=CubeSettings)


@dataclass(frozen=True)
class Task(ABC, Generic[AnySettings]):
    settings: AnySettings
    records: RecordSet
    start: Run | None = None
    earlier: Run | None = None
    """The run that made the records."""

    @cached_property
    def split(self) -> Split:
        return self.records.manifest.split.changed(
            validation=self.settings.validation_folds, test=self.settings.test_folds
        )

    @property
    @abstractmethod
    def feed(self) -> Feed: ...

    @property
    def label_meaning(self) -> str:
        return "nodule"

    @abstractmethod
    def network(self) -> keras.Model:
        """With new weights."""

    def check(self) -> None:
        """Refuses records that the task cannot learn from."""
        if not self.feed.count(self.split.train):
            raise InputError(f"{self.records.path}: has no records in the training folds")

    def steps(self, batch_size: int) -> int:
        return self.settings.steps_per_epoch or math.ceil(self.feed.count(self.split.train) / batch_size)

    def validation(self, batch_size: int) -> tf.data.Dataset | None:
        if not (count := self.feed.count(self.split.validation)):
            return None
        examples = self.feed.held_out(self.split.validation)
        weighted = examples.map(lambda inputs, label, *_: (inputs, label, self._validation_weight(label)))
        return validation_batches(weighted, count, batch_size)

    def _validation_weight(self, label: tf.Tensor) -> tf.Tensor:
        return tf.constant(1.0)

    def threshold(self, calibration: Calibration) -> float:
        return 0.5

    def compiled(self, *, total_steps: int, xla: bool = False) -> keras.Model:
        settings, model = self.settings, self.network()
        if self.start:
            copy_weights(*map(self._transferable, (self.start.load_network(), model)))
        warm_up = round(WARM_UP_SHARE * total_steps)
        rate = keras.optimizers.schedules.CosineDecay(
            settings.learning_rate / 10,
            total_steps - warm_up,
            warmup_target=settings.learning_rate,
            warmup_steps=warm_up,
        )
        decay = settings.weight_decay or None
        if settings.optimizer == "adam":
            optimizer = keras.optimizers.Adam(rate, beta_1=settings.momentum, weight_decay=decay)
        else:
            optimizer = keras.optimizers.SGD(rate, momentum=settings.momentum, weight_decay=decay)
        model.compile(optimizer, **self._objective(), jit_compile=xla)
        return model

    def _transferable(self, model: keras.Model) -> keras.Model:
        return model

    @abstractmethod
    def _objective(self) -> dict[str, object]: ...


class FinderTask(Task[FinderSettings]):
    @property
    def feed(self) -> CropFeed:
        settings = self.settings
        return CropFeed(
            records=self.records,
            memory_mb=settings.shuffle_memory_mb,
            crop_size=settings.crop_size,
            noise=settings.noise,
        )

    def network(self) -> keras.Model:
        return models.unet(self.settings.network)

    def check(self) -> None:
        if not any(scan.nodules for scan in self.records.scans(self.split.train)):
            raise InputError(f"{self.records.path}: has no annotated nodule in the training folds")

    def steps(self, batch_size: int) -> int:
        return self.settings.steps_per_epoch or max(FEWEST_FINDER_STEPS, super().steps(batch_size))

    def _objective(self) -> dict[str, object]:
        return {"loss": models.finder_loss}


class CubeTask(Task[AnyCubeSettings]):
    @cached_property
    def _augmentation(self) -> models.CubeAugmentation | None:
        return models.CubeAugmentation(self.settings.augmentation) if self.settings.augment else None

    def _scorer(self) -> keras.Model:
        manifest = self.records.manifest
        return models.cube_scorer(
            self.settings.scorer, size=manifest.settings.cube_size, ct_only=not manifest.finder
        )

    def _transferable(self, model: keras.Model) -> keras.Model:
        return scorer_of(model)

    def _objective(self) -> dict[str, object]:
        metrics = [
            keras.metrics.AUC(name="auc"),
            keras.metrics.Recall(name="recall"),
            keras.metrics.Precision(name="precision"),
        ]
        return {"loss": "binary_crossentropy", "weighted_metrics": metrics}


class PatientTask(CubeTask[PatientSettings]):
    @property
    def feed(self) -> PatientFeed:
        return PatientFeed(
            records=self.records, memory_mb=self.settings.shuffle_memory_mb, augmentation=self._augmentation
        )

    @property
    def label_meaning(self) -> str:
        return self.records.manifest.label_meaning

    def network(self) -> keras.Model:
        return models.patient_classifier(self._scorer(), self.settings.reduction)

    def check(self) -> None:
        super().check()
        scans = self.records.scans(self.split.train)
        if len({scan.label for scan in scans}) < 2:
            raise InputError(
                f"{self.records.path}: every training patient has label {scans[0].label}; both are needed"
            )


class CandidateTask(CubeTask[CandidateSettings]):
    @property
    def classes(self) -> tuple[tuple[Group, ...], tuple[Group, ...]]:
        if not isinstance(self.settings, MalignancySettings):
            return ("non-nodule",), NODULE_GROUPS
        return ("benign", "non-nodule") if self.settings.against == "all" else ("benign",), ("malignant",)

    @property
    def feed(self) -> CandidateFeed:
        return CandidateFeed(
            records=self.records,
            memory_mb=self.settings.shuffle_memory_mb,
            augmentation=self._augmentation,
            classes=self.classes,
            balance=self.settings.balance or None,
        )

    @property
    def label_meaning(self) -> str:
        return "suspicion" if isinstance(self.settings, MalignancySettings) else "nodule"

    def network(self) -> keras.Model:
        return models.candidate_classifier(self._scorer())

    def check(self) -> None:
        self.feed.require_both_classes(self.split.train)

    def _validation_weight(self, label: tf.Tensor) -> tf.Tensor:
        """Gives the training batches' mix. At the true one, the best epoch would be one that says "no"."""
        share = self.feed.positive_share(self.split.train)
        negatives, positives = (self.records.count(self.split.validation, groups) for groups in self.classes)
        weight = tf.where(label[0] > 0, share / max(positives, 1), (1 - share) / max(negatives, 1))
        return weight * (negatives + positives)

    def threshold(self, calibration: Calibration) -> float:
        """Where the uncalibrated score is one half: few calibrated scores of a rare class reach that."""
        return float(calibration.apply(0.5)) if self.settings.balance else 0.5


def task_for(
    settings: FitSettings, records: RecordSet, start: Run | None = None, earlier: Run | None = None
) -> Task:
    records.require_kind(settings.kind, f"the {settings.task} task")
    tasks: dict[str, type[Task]] = {
        "volumes": FinderTask,
        "candidates": CandidateTask,
        "patients": PatientTask,
    }
    return tasks[settings.kind](settings, records, start, earlier)
