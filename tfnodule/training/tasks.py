"""The tasks on volumes, cubes and patches, and the choice among all tasks."""

from functools import cached_property, partial
from typing import TypeVar

import keras

from tfnodule import models
from tfnodule.models.classifiers import scorer_of
from tfnodule.records.feeds import CandidateFeed, CropFeed, PatientFeed
from tfnodule.records.patches import PatchFeed
from tfnodule.records.record_set import RecordSet
from tfnodule.records.schema import NODULE_GROUPS, Group
from tfnodule.records.settings import Kind
from tfnodule.runs.run import Run
from tfnodule.settings import SCORERS_WITH_FEATURES
from tfnodule.training.grid_tasks import CellTask, GridPatientTask, NoduleTask
from tfnodule.training.settings import (
    CandidateSettings,
    CubeSettings,
    DenoiserSettings,
    FinderSettings,
    FitSettings,
    MalignancySettings,
    PatientSettings,
)
from tfnodule.training.task import BalancedTask, ClassifierTask, Task

FEWEST_FINDER_STEPS = 200
"""In an epoch. One pass over a few scans is too short to learn anything from."""

AnyCubeSettings = TypeVar("AnyCubeSettings", bound=CubeSettings)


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
        self._require_nodules()

    def steps(self, batch_size: int) -> int:
        return self.settings.steps_per_epoch or max(FEWEST_FINDER_STEPS, super().steps(batch_size))

    def _objective(self) -> dict[str, object]:
        return {"loss": models.finder_loss}


class DenoiserTask(Task[DenoiserSettings]):
    @property
    def feed(self) -> PatchFeed:
        return PatchFeed(
            records=self.records,
            memory_mb=self.settings.shuffle_memory_mb,
            noise_hu=(0, self.settings.noise_hu),
        )

    @property
    def label_meaning(self) -> str:
        return "clean CT"

    def network(self) -> keras.Model:
        return models.denoiser(hidden=self.settings.hidden, contraction=self.settings.contraction)

    def _objective(self) -> dict[str, object]:
        return {"loss": partial(models.correntropy_metric, kernel_hu=self.settings.kernel_hu)}


class CubeTask(ClassifierTask[AnyCubeSettings]):
    @property
    def _takes_features(self) -> bool:
        return self.settings.scorer in SCORERS_WITH_FEATURES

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


class PatientTask(CubeTask[PatientSettings]):
    @property
    def feed(self) -> PatientFeed:
        return PatientFeed(
            records=self.records,
            memory_mb=self.settings.shuffle_memory_mb,
            augmentation=self._augmentation,
            features=self._takes_features,
        )

    def network(self) -> keras.Model:
        return models.patient_classifier(self._scorer(), self.settings.reduction)

    def check(self) -> None:
        self._require_both_labels()


class CandidateTask(CubeTask[CandidateSettings], BalancedTask[CandidateSettings]):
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
            features=self._takes_features,
            classes=self.classes,
            balance=self.settings.balance or None,
        )

    @property
    def label_meaning(self) -> str:
        return "suspicion" if isinstance(self.settings, MalignancySettings) else "nodule"

    def network(self) -> keras.Model:
        return models.candidate_classifier(self._scorer())


def task_for(
    settings: FitSettings,
    records: RecordSet,
    start: Run | None = None,
    earlier: Run | None = None,
    denoiser: Run | None = None,
) -> Task:
    records.require_kind(settings.kind, f"the {settings.task} task")
    tasks: dict[Kind, type[Task]] = {
        "volumes": FinderTask,
        "candidates": CandidateTask,
        "patients": PatientTask,
        "cells": CellTask,
        "nodules": NoduleTask,
        "features": GridPatientTask,
        "patches": DenoiserTask,
    }
    return tasks[settings.kind](settings, records, start, earlier, denoiser)
