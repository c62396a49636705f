"""What can be set for the grid method's four tasks. The defaults are the small preset's."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from tfnodule.settings import TaskName, Tuned
from tfnodule.training.settings import BatchSize, FitSettings, LearningRate

Depth = Annotated[int, Field(ge=1, le=64)]
Width = Annotated[int, Field(ge=8, le=256, multiple_of=8, description="The first stage's filters.")]


class CellSettings(FitSettings):
    kind = "cells"

    batch_size: BatchSize = 16
    crops: int = Field(default=128, ge=2, description="Crops from each patient in a pass.")
    augment: bool = Field(default=True, description="Mirror and transpose the training crops.")


class DetectorSettings(CellSettings):
    """Train the grid method's nodule detector, on `cells` records."""

    task, layout = "detector", ("depths", "width")

    depths: tuple[Depth, Depth, Depth, Depth] = Field(
        default=(1, 1, 1, 1), description="Blocks in each stage. ResNet-101 has 3 4 23 3, and a width of 64."
    )
    width: Width = 8


class MalignancyDetectorSettings(CellSettings):
    """Train the grid method's malignancy detector from its detector, on `cells` records made with that."""

    task = "malignancy-detector"

    learning_rate: LearningRate = 1e-3


class NoduleSettings(FitSettings):
    """Train the grid method's ResNet-18, on `nodules` records."""

    task, kind, layout = "nodule", "nodules", ("width",)

    learning_rate: LearningRate = 1e-3
    width: Width = 8
    turn: Annotated[Literal["rare", "both", "none"], Tuned()] = Field(
        default="both",
        description="The classes whose cubes are turned. If only one is, its blur gives it away.",
    )


class GridPatientSettings(FitSettings):
    """Train the grid method's patient classifier, on `features` records."""

    task: ClassVar[TaskName] = "grid-patient"
    kind = "features"

    learning_rate: LearningRate = 1e-3
    widths: tuple[Width, Width] = Field(default=(64, 32), description="Of the two hidden layers.")
    standardise: bool = Field(default=True, description="Give each feature mean 0 and deviation 1.")
    nodule_weight: Annotated[float, Tuned(0.25, 8.0, log=True)] = Field(
        default=1, gt=0, description="Of the nodule classifier's features, against the malignancy detector's."
    )
