"""What can be set for each task, and over what range `tune` searches it."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from cyclopts import Parameter
from pydantic import Field

from tfnodule.records.settings import Kind
from tfnodule.settings import (
    SHUFFLE_MEMORY_MB,
    Augmentation,
    FinderName,
    ReductionName,
    ScorerName,
    Settings,
    TaskName,
    Tuned,
)

Folds = Annotated[tuple[int, ...] | None, Parameter(consume_multiple=True)]
BatchSize = Annotated[int, Field(ge=1, description="Examples in a step, over all devices.")]
LearningRate = Annotated[
    float,
    Field(gt=0, description="At its peak."),
    Tuned(1e-4, 1e-2, log=True),
]


class FitSettings(Settings):
    task: ClassVar[TaskName]
    kind: ClassVar[Kind]
    layout: ClassVar[tuple[str, ...]] = ()
    """The settings that a run to start from must share."""

    epochs: int = Field(default=30, ge=1, description="The most passes over the training folds.")
    batch_size: BatchSize = 32
    steps_per_epoch: int | None = Field(
        default=None, ge=1, description="By default one pass, or for a finder at least 200."
    )
    optimizer: Annotated[Literal["adam", "sgd"], Tuned()] = Field(
        default="adam", description="The optimiser."
    )
    learning_rate: LearningRate = 2e-3
    schedule: Literal["cosine", "constant", "step"] = Field(
        default="cosine",
        description="The rate warms up and falls along a cosine, stays, or falls tenfold 40% of the way.",
    )
    momentum: float = Field(default=0.9, ge=0, lt=1, description="SGD's momentum, or Adam's first beta.")
    weight_decay: Annotated[float, Tuned(1e-3, 0.3, log=True)] = Field(
        default=0.02, ge=0, description="Decoupled from the gradient."
    )
    patience: int = Field(
        default=10, ge=1, description="Stop after this many epochs without a better validation loss."
    )
    validation_folds: Folds = Field(
        default=None, description="For early stopping and calibration. By default the second highest fold."
    )
    test_folds: Folds = Field(
        default=None, description="Read only by `evaluate`. By default the highest fold."
    )
    start_from: Path | None = Field(default=None, description="A run whose weights to start from.")
    shuffle_memory_mb: float = Field(
        default=SHUFFLE_MEMORY_MB, ge=0, description="The shuffle buffer's budget."
    )
    seed: int = Field(
        default=0, ge=0, lt=2**31, description="Seeds the weights, the order and the augmentation."
    )


class FinderSettings(FitSettings):
    """Train the U-Net that marks nodules, on `volumes` records."""

    task, kind, layout = "finder", "volumes", ("network",)

    network: Annotated[FinderName, Tuned()] = Field(default="narrow", description="The U-Net's preset.")
    crop_size: int = Field(default=48, ge=16, le=256, multiple_of=16, description="A crop's side, in voxels.")
    noise: Annotated[float, Tuned(0.0, 0.08)] = Field(
        default=0.02,
        ge=0,
        le=0.5,
        description="Largest deviation of added noise, as a fraction of the window.",
    )


class CubeSettings(FitSettings):
    layout = ("scorer",)

    scorer: Annotated[ScorerName, Tuned()] = Field(
        default="compact", description="The network on one cube. With --start-from, that run's by default."
    )
    augment: bool = Field(default=True, description="Vary the training cubes.")
    augmentation: Annotated[Augmentation, Parameter(name="*")] = Augmentation()


class CandidateSettings(CubeSettings):
    """Train a classifier of nodules against other candidates, on `candidates` records."""

    task: ClassVar[TaskName] = "candidate"
    kind = "candidates"

    balance: Annotated[float, Tuned(1.0, 8.0, log=True)] = Field(
        default=1,
        ge=0,
        description="Negatives for each positive in a batch. 0 takes the records as they come.",
    )


class MalignancySettings(CandidateSettings):
    """Train a classifier of nodules rated malignant, on `candidates` records."""

    task = "malignancy"

    against: Literal["benign", "all"] = Field(
        default="benign", description="The negatives: nodules rated benign, or those and all non-nodules."
    )


class PatientSettings(CubeSettings):
    """Train the patient classifier, on `patients` records."""

    task, kind = "patient", "patients"

    batch_size: BatchSize = 8
    learning_rate: LearningRate = 1e-3
    reduction: Annotated[ReductionName, Tuned()] = Field(
        default="max", description="From the candidates' scores to the patient's."
    )


class DenoiserSettings(FitSettings):
    """Train the autoencoder that removes noise from scans, on `patches` records."""

    task, kind, layout = "denoiser", "patches", ("hidden",)

    batch_size: BatchSize = 256
    steps_per_epoch: int | None = Field(default=500, ge=1, description="Steps in an epoch.")
    learning_rate: LearningRate = 1e-2
    weight_decay: float = Field(default=0, ge=0, description="Decoupled from the gradient.")
    hidden: int = Field(default=96, ge=4, le=2048, description="Units in the code.")
    noise_hu: float = Field(default=100, gt=0, le=500, description="Largest deviation of the added noise.")
    kernel_hu: float = Field(default=150, gt=0, description="The width of correntropy's Gaussian kernel.")
    contraction: Annotated[float, Tuned(1e-6, 1e-2, log=True)] = Field(
        default=1e-5, ge=0, description="λ, the weight of the encoder's squared Jacobian norm."
    )


class SearchSettings(Settings):
    algorithm: Literal["random", "hyperband", "bayesian"] = Field(
        default="random", description="How trials are chosen."
    )
    trials: int = Field(default=10, ge=1, description="The most trials to run.")
