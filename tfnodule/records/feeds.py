"""For each kind of record, the examples that a network trains on and is judged on."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

import tensorflow as tf

from tfnodule.errors import InputError
from tfnodule.models.augmentation import DRAWS, CubeAugmentation
from tfnodule.records import streams
from tfnodule.records.crops import CROPS_PER_READ, cut_crops
from tfnodule.records.examples import padded
from tfnodule.records.manifest import Shard
from tfnodule.records.record_set import RecordSet
from tfnodule.records.schema import NODULE_GROUPS, Group
from tfnodule.records.streams import Seed, reseed
from tfnodule.settings import SHUFFLE_MEMORY_MB

Folds = Collection[int]


@dataclass(frozen=True, kw_only=True)
class Feed(ABC):
    """Examples are not batched: (input, label), and for held-out candidates a weight too."""

    records: RecordSet
    memory_mb: float = SHUFFLE_MEMORY_MB

    @abstractmethod
    def count(self, folds: Folds) -> int:
        """The examples in one pass."""

    @abstractmethod
    def training(self, folds: Folds, seed: Seed) -> tf.data.Dataset:
        """One pass, shuffled and augmented."""

    @abstractmethod
    def held_out(self, folds: Folds) -> tf.data.Dataset:
        """One pass, the same each time, with nothing augmented or dropped."""

    def held_out_count(self, folds: Folds) -> int:
        return self.count(folds)

    def shards(self, folds: Folds) -> list[Shard]:
        """Those that it reads."""
        return self.records.shards(folds)


@dataclass(frozen=True, kw_only=True)
class ClassifierFeed(Feed):
    scored_at_once: ClassVar[int] = 32

    @abstractmethod
    def to_score(self, folds: Folds) -> tf.data.Dataset:
        """Each held-out example's `id`, `label` and `weight`, and its signature's `inputs`, a tuple."""


@dataclass(frozen=True, kw_only=True)
class CubeFeed(ClassifierFeed):
    augmentation: CubeAugmentation | None = None
    features: bool = False
    """An input is then (cubes, features)."""

    def __post_init__(self) -> None:
        if self.features and not self.records.manifest.settings.features:
            raise InputError(f"{self.records.path}: has no features; make it with `convert --features`")

    def _input(self, record: dict[str, tf.Tensor], cubes: str) -> Any:
        return (record[cubes], record["features"]) if self.features else record[cubes]

    def _augmented(self, examples: tf.data.Dataset, seed: Seed) -> tf.data.Dataset:
        if (layer := self.augmentation) is None:
            return examples

        def augment(index: tf.Tensor, example: tuple[Any, tf.Tensor]) -> tuple[Any, tf.Tensor]:
            draws = tf.random.stateless_uniform([DRAWS], reseed(seed, index))
            cubes, *features = tf.nest.flatten(example[0])
            varied = [layer(cubes, draws=draws, training=True), *features]
            return tf.nest.pack_sequence_as(example[0], varied), example[1]

        return examples.enumerate().map(augment, num_parallel_calls=tf.data.AUTOTUNE)


@dataclass(frozen=True, kw_only=True)
class PatientFeed(CubeFeed):
    scored_at_once = 1  # They differ in their number of cubes.

    def count(self, folds: Folds) -> int:
        return self.records.count(folds)

    def training(self, folds: Folds, seed: Seed) -> tf.data.Dataset:
        stream = streams.shuffled(self.records, self.records.shards(folds), seed, memory_mb=self.memory_mb)
        return self._augmented(stream.map(self.example), reseed(seed, 2))

    def held_out(self, folds: Folds) -> tf.data.Dataset:
        return streams.in_order(self.records, self.records.shards(folds)).map(self.example)

    def to_score(self, folds: Folds) -> tf.data.Dataset:
        stream = streams.in_order(self.records, self.records.shards(folds))
        return stream.map(
            lambda record: (
                record | {"inputs": (*tf.nest.flatten(self._input(record, "cubes")),), "weight": 1.0}
            )
        )

    def example(self, record: dict[str, tf.Tensor]) -> tuple[Any, tf.Tensor]:
        count = self.records.manifest.settings.max_candidates
        inputs = tf.nest.map_structure(lambda each: padded(each, count), self._input(record, "cubes"))
        return inputs, record["label"][None]


@dataclass(frozen=True, kw_only=True)
class CandidateFeed(CubeFeed):
    classes: tuple[tuple[Group, ...], tuple[Group, ...]] = (("non-nodule",), NODULE_GROUPS)
    """The groups of label 0 and of label 1."""
    balance: float | None = 1.0
    """Negatives drawn for each positive in training; `None` takes the records as they come."""
    augmented: tuple[int, ...] = (0, 1)
    """The labels whose cubes are varied."""

    def count(self, folds: Folds) -> int:
        return sum(self.records.count(folds, groups) for groups in self.classes)

    def shards(self, folds: Folds) -> list[Shard]:
        return self.records.shards(folds, [*self.classes[0], *self.classes[1]])

    def positive_share(self, folds: Folds) -> float:
        """Of a training batch."""
        return (
            1 / (1 + self.balance)
            if self.balance
            else self.records.count(folds, self.classes[1]) / self.count(folds)
        )

    def require_both_classes(self, folds: Folds) -> None:
        for groups in self.classes:
            if not self.records.count(folds, groups):
                raise InputError(
                    f"{self.records.path}: the training folds have no {' or '.join(groups)} candidate"
                )

    def training(self, folds: Folds, seed: Seed) -> tf.data.Dataset:
        self.require_both_classes(folds)
        classes = [self._endless(folds, label, reseed(seed, label)) for label in (0, 1)]
        for label in self.augmented:
            classes[label] = self._augmented(classes[label], reseed(seed, 2 + label))
        share = self.positive_share(folds)
        # A positive comes whenever one is due, so that every batch has its share.
        due = tf.math.floor(tf.range(self.count(folds) + 1, dtype=tf.float64) * share + 0.5)
        turns = tf.data.Dataset.from_tensor_slices(tf.cast(due[1:] - due[:-1], tf.int64))
        return tf.data.Dataset.choose_from_datasets(classes, turns)

    def _endless(self, folds: Folds, label: int, seed: Seed) -> tf.data.Dataset:
        shards = self.records.shards(folds, self.classes[label])
        passes = tf.data.Dataset.counter().flat_map(
            lambda turn: streams.shuffled(
                self.records, shards, reseed(seed, turn), memory_mb=self.memory_mb / 2
            )
        )
        return passes.map(lambda record: (self._input(record, "cube"), [float(label)]))

    def held_out(self, folds: Folds) -> tf.data.Dataset:
        return self.labelled(folds).map(
            lambda record: (self._input(record, "cube"), record["label"][None], record["weight"])
        )

    def to_score(self, folds: Folds) -> tf.data.Dataset:
        def alone(record: dict[str, tf.Tensor]) -> dict[str, Any]:
            return record | {
                "inputs": tuple(each[None] for each in tf.nest.flatten(self._input(record, "cube")))
            }

        return self.labelled(folds).map(alone)

    def labelled(self, folds: Folds) -> tf.data.Dataset:
        """Whole records, with `label` set by `classes`."""

        def of_class(label: int) -> tf.data.Dataset:
            stream = streams.in_order(self.records, self.records.shards(folds, self.classes[label]))
            return stream.map(lambda record: record | {"label": tf.constant(float(label))})

        return of_class(0).concatenate(of_class(1))


@dataclass(frozen=True, kw_only=True)
class FeatureFeed(ClassifierFeed):
    """Training takes a patient's features from every transposed volume, and all else from the first."""

    def count(self, folds: Folds) -> int:
        return self.records.count(folds) * self.records.manifest.settings.transposes

    def held_out_count(self, folds: Folds) -> int:
        return self.records.count(folds)

    def training(self, folds: Folds, seed: Seed) -> tf.data.Dataset:
        rows = streams.in_order(self.records, self.records.shards(folds)).map(
            lambda record: (record["features"], tf.fill((record["features"].shape[0], 1), record["label"]))
        )
        return streams.mixed(rows.unbatch(), self.count(folds), seed)

    def held_out(self, folds: Folds) -> tf.data.Dataset:
        return self.to_score(folds).map(lambda record: (*record["inputs"], record["label"][None]))

    def to_score(self, folds: Folds) -> tf.data.Dataset:
        stream = streams.in_order(self.records, self.records.shards(folds))
        return stream.map(lambda record: record | {"inputs": (record["features"][0],), "weight": 1.0})


@dataclass(frozen=True, kw_only=True)
class CropFeed(Feed):
    crop_size: int = 48
    noise: float = 0.0

    def count(self, folds: Folds) -> int:
        return self.records.count(folds) * CROPS_PER_READ

    def training(self, folds: Folds, seed: Seed) -> tf.data.Dataset:
        # Crops are shuffled in place of volumes, which would fill the budget with a few dozen scans.
        volumes = streams.shuffled(self.records, self.records.shards(folds), seed, memory_mb=0)
        crop_bytes = math.prod((self.crop_size, self.crop_size, 5 + 4))
        buffer = min(32 * CROPS_PER_READ, max(1, int(self.memory_mb * 1e6 / crop_bytes)))
        return streams.mixed(self._crops(volumes, reseed(seed, 2), self.noise), buffer, reseed(seed, 3))

    def held_out(self, folds: Folds) -> tf.data.Dataset:
        return self._crops(
            streams.in_order(self.records, self.records.shards(folds)), tf.zeros(2, tf.int64), 0
        )

    def _crops(self, volumes: tf.data.Dataset, seed: Seed, noise: float) -> tf.data.Dataset:
        crops = volumes.enumerate().map(
            lambda index, record: cut_crops(record, reseed(seed, index), size=self.crop_size, noise=noise)
        )
        return crops.unbatch()
