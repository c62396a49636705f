"""Settings that several layers share. Each is declared once; flags, help and saved values come from here."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tfnodule.errors import InputError
from tfnodule.files import write_text

ScorerName = Literal["compact", "focus", "resnet3d", "luna-net", "ngcnn"]
SCORERS_WITH_FEATURES = ("ngcnn",)
"""Their second input is each candidate's features."""
ReductionName = Literal["max", "mean", "noisy-or", "leaky-noisy-or", "noisy-and"]
FinderName = Literal["narrow", "published"]
GridTaskName = Literal["detector", "malignancy-detector", "nodule", "grid-patient"]
TaskName = Literal["finder", "candidate", "malignancy", "patient", "denoiser", GridTaskName]
LabellingName = Literal["largest", "patient"]
PresetName = Literal["small", "paper"]
RankingName = Literal["peak", "crop"]
LayoutName = Literal["luna16", "lidc", "kdsb", "table"]

SHUFFLE_MEMORY_MB = 1000
NEIGHBOURS = 2
"""Slices on each side of the one that a finder marks, given as channels."""
PATCH = 6
"""The side of what a denoiser sees at once, in a scan's own pixels."""
PATCHES_PER_SCAN = 8192
CELLS = 8
"""Along each side of a grid detector's crop."""
CELL_BINS, NODULE_BINS = 32, 10
NODULE_FEATURES = 6 + NODULE_BINS
PATIENT_FEATURES = 3 * CELL_BINS + 1 + NODULE_FEATURES


@dataclass(frozen=True)
class Tuned:
    """Marks a field that `tune` searches: a number between these ends, or else all of its choices."""

    low: float | None = None
    high: float | None = None
    log: bool = False


class Settings(BaseModel):
    """Checked when made, and fixed after that."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except ValueError as error:
            cause = first_problem(error) if isinstance(error, ValidationError) else error
            raise InputError(f"{path}: is damaged, or comes from a newer tfnodule ({cause})") from None

    def absolute(self) -> Self:
        return self.model_copy(
            update={name: value.resolve() for name, value in self if isinstance(value, Path)}
        )

    def write(self, path: Path) -> None:
        # Python's encoder, unlike pydantic's, keeps a file name that is not UTF-8.
        write_text(path, json.dumps(self.model_dump(), indent=2, default=str) + "\n")


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
    shown = f", not {problem['input']!r}" if isinstance(problem["input"], int | float | str) else ""
    return f"{place}: {message}{shown}" if place else message


class Augmentation(Settings):
    """How training cubes are varied. Each cube draws its own amounts, up to these."""

    mirror: bool = Field(default=True, description="Mirror along each axis.")
    quarter_turns: bool = Field(default=True, description="Turn by multiples of 90° about any axis.")
    rotation_degrees: Annotated[float, Tuned(0.0, 45.0)] = Field(
        default=45, ge=0, le=180, description="Largest rotation."
    )
    scale: Annotated[float, Tuned(0.0, 0.25)] = Field(
        default=0.1, ge=0, le=0.5, description="Largest change of size, as a fraction."
    )
    shift_voxels: float = Field(default=2, ge=0, le=16, description="Largest shift along each axis.")
    noise: Annotated[float, Tuned(0.0, 0.08)] = Field(
        default=0.02, ge=0, le=0.5, description="Largest deviation of CT noise, as a fraction of the window."
    )

    def turns_only(self) -> Self:
        """Without what interpolates or adds noise, which is for uint8 cubes."""
        return self.model_copy(
            update=dict.fromkeys(["rotation_degrees", "scale", "shift_voxels", "noise"], 0)
        )
