"""The grid method's four tasks."""

from functools import cached_property

import keras
import numpy as np

from tfnodule import models
from tfnodule.errors import InputError
from tfnodule.models import grid
from tfnodule.records.cell_crops import CellFeed
from tfnodule.records.feeds import CandidateFeed, FeatureFeed, Folds
from tfnodule.runs.signatures import signature
from tfnodule.settings import Augmentation
from tfnodule.training.grid_settings import (
    CellSettings,
    DetectorSettings,
    GridPatientSettings,
    NoduleSettings,
)
from tfnodule.training.scoring import Scores, score_cells
from tfnodule.training.task import BalancedTask, ClassifierTask, Task


class CellTask(Task[CellSettings]):
    """The detector or, from records that a detector made, the malignancy detector."""

    @property
    def finds_malignancy(self) -> bool:
        return self.settings.task == "malignancy-detector"

    @property
    def feed(self) -> CellFeed:
        settings = self.settings
        return CellFeed(
            records=self.records,
            crops=settings.crops,
            nodules_only=self.finds_malignancy,
            augment=settings.augment,
        )

    @property
    def label_meaning(self) -> str:
        return self.records.manifest.label_meaning if self.finds_malignancy else "nodule"

    def check(self) -> None:
        if self.finds_malignancy != bool(self.records.manifest.finder):
            how = "with a detector as" if self.finds_malignancy else "without"
            raise InputError(f"{self.records.path}: the {self.settings.task} needs cells made {how} --finder")
        if not self.finds_malignancy:
            return self._require_nodules()
        for group in ("benign", "malignant"):
            if not self.records.count(self.split.train, [group]):
                raise InputError(f"{self.records.path}: the detector found nothing in any {group} patient")
        return None

    def network(self) -> keras.Model:
        layout = self.settings
        if self.earlier:
            layout = DetectorSettings(**self.earlier.stages["detector"].card.settings)
        assert isinstance(layout, DetectorSettings)
        return grid.detector(
            crop_size=self.records.manifest.settings.crop_size,
            depths=layout.depths,
            width=layout.width,
            classes=2 + self.finds_malignancy,
        )

    def scores(self, network: keras.Model, folds: Folds) -> Scores:
        return score_cells(signature(network), self.feed, folds)

    def _start(self, model: keras.Model) -> None:
        if self.earlier and not self.start:
            grid.split_nodule_class(self.earlier.stages["detector"].load_network(), model)
        super()._start(model)

    def _objective(self) -> dict[str, object]:
        return {"loss": grid.cell_loss}


class NoduleTask(BalancedTask[NoduleSettings]):
    @cached_property
    def feed(self) -> CandidateFeed:
        counts = [self.records.count(self.split.train, [group]) for group in ("benign", "malignant")]
        turned = {"rare": (int(counts[1] <= counts[0]),), "both": (0, 1), "none": ()}[self.settings.turn]
        return CandidateFeed(
            records=self.records,
            memory_mb=self.settings.shuffle_memory_mb,
            augmentation=models.CubeAugmentation(Augmentation().turns_only()),
            augmented=turned,
            classes=(("benign",), ("malignant",)),
        )

    def network(self) -> keras.Model:
        return grid.nodule_classifier(
            size=self.records.manifest.settings.cube_size, width=self.settings.width
        )


class GridPatientTask(ClassifierTask[GridPatientSettings]):
    calibrates = False  # It learns at the true prevalence, and its output is clipped.

    @property
    def feed(self) -> FeatureFeed:
        return FeatureFeed(records=self.records)

    def check(self) -> None:
        self._require_both_labels()

    @property
    def batch_size(self) -> int:
        """One that is larger than the data means all of it."""
        return min(self.settings.batch_size, self.feed.count(self.split.train))

    @cached_property
    def _examples(self) -> np.ndarray:
        return np.array(
            [features for features, _ in self.feed.held_out(self.split.train).as_numpy_iterator()]
        )

    def network(self) -> keras.Model:
        settings = self.settings
        examples = self._examples if settings.standardise else None
        return grid.feature_classifier(
            widths=settings.widths, examples=examples, nodule_weight=settings.nodule_weight
        )
