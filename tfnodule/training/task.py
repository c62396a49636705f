"""What differs between the stages: the examples, the network and the loss."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

import keras
import tensorflow as tf

from tfnodule.errors import InputError
from tfnodule.metrics.calibration import Calibration
from tfnodule.models.scorers import copy_weights
from tfnodule.records.datasets import validation_batches
from tfnodule.records.feeds import CandidateFeed, ClassifierFeed, Feed, Folds
from tfnodule.records.record_set import RecordSet
from tfnodule.records.splits import Split
from tfnodule.runs.run import Run
from tfnodule.runs.signatures import signature
from tfnodule.training.optimizers import optimizer_for
from tfnodule.training.scoring import Scores, score_records
from tfnodule.training.settings import FitSettings

AnySettings = TypeVar("AnySettings", bound=FitSettings)


@dataclass(frozen=True)
class Task(ABC, Generic[AnySettings]):
    calibrates: ClassVar[bool] = False

    settings: AnySettings
    records: RecordSet
    start: Run | None = None
    earlier: Run | None = None
    """The run that made the records."""
    denoiser: Run | None = None

    @property
    def before(self) -> list[Run]:
        """The runs whose learning goes into this one's."""
        return [run for run in (self.earlier, self.denoiser, self.start) if run]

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

    def _require_nodules(self) -> None:
        if not any(scan.nodules for scan in self.records.scans(self.split.train)):
            raise InputError(f"{self.records.path}: has no annotated nodule in the training folds")

    def scores(self, network: keras.Model, folds: Folds) -> Scores | None:
        """On held-out folds, if it is judged by them."""
        return None

    @property
    def batch_size(self) -> int:
        return self.settings.batch_size

    def steps(self, batch_size: int) -> int:
        return self.settings.steps_per_epoch or math.ceil(self.feed.count(self.split.train) / batch_size)

    def validation(self, batch_size: int, feed: Feed | None = None) -> tf.data.Dataset | None:
        """`feed` may be a part of the task's own."""
        feed = feed or self.feed
        if not (count := feed.held_out_count(self.split.validation)):
            return None
        examples = feed.held_out(self.split.validation)
        weighted = examples.map(lambda inputs, label, *_: (inputs, label, self._validation_weight(label)))
        return validation_batches(weighted, count, batch_size)

    def _validation_weight(self, label: tf.Tensor) -> tf.Tensor:
        return tf.constant(1.0)

    def threshold(self, calibration: Calibration) -> float:
        return 0.5

    def compiled(self, *, total_steps: int, xla: bool = False) -> keras.Model:
        model = self.network()
        self._start(model)
        model.compile(optimizer_for(self.settings, total_steps), **self._objective(), jit_compile=xla)
        return model

    def _start(self, model: keras.Model) -> None:
        if self.start:
            copy_weights(*map(self._transferable, (self.start.load_network(), model)))

    def _transferable(self, model: keras.Model) -> keras.Model:
        return model

    @abstractmethod
    def _objective(self) -> dict[str, object]: ...


class ClassifierTask(Task[AnySettings]):
    calibrates = True

    @property
    @abstractmethod
    def feed(self) -> ClassifierFeed: ...

    @property
    def label_meaning(self) -> str:
        return self.records.manifest.label_meaning

    def scores(self, network: keras.Model, folds: Folds) -> Scores:
        return score_records(signature(network), self.feed, folds)

    def _require_both_labels(self) -> None:
        super().check()
        scans = self.records.scans(self.split.train)
        if len({scan.label for scan in scans}) < 2:
            raise InputError(
                f"{self.records.path}: every training patient has label {scans[0].label}; both are needed"
            )

    def _objective(self) -> dict[str, object]:
        metrics = [
            keras.metrics.AUC(name="auc"),
            keras.metrics.Recall(name="recall"),
            keras.metrics.Precision(name="precision"),
        ]
        return {"loss": "binary_crossentropy", "weighted_metrics": metrics}


class BalancedTask(ClassifierTask[AnySettings]):
    """Of single candidates, whose rare class is repeated."""

    @property
    @abstractmethod
    def feed(self) -> CandidateFeed: ...

    def check(self) -> None:
        self.feed.require_both_classes(self.split.train)

    def _validation_weight(self, label: tf.Tensor) -> tf.Tensor:
        """Gives the training batches' mix. At the true one, the best epoch would be one that says "no"."""
        share = self.feed.positive_share(self.split.train)
        negatives, positives = (
            self.records.count(self.split.validation, groups) for groups in self.feed.classes
        )
        weight = tf.where(label[0] > 0, share / max(positives, 1), (1 - share) / max(negatives, 1))
        return weight * (negatives + positives)

    def threshold(self, calibration: Calibration) -> float:
        """Where the uncalibrated score is one half: few calibrated scores of a rare class reach that."""
        return float(calibration.apply(0.5)) if self.feed.balance else 0.5
