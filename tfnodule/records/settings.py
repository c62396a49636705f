"""What a record set is made from, and how."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from tfnodule.settings import LabellingName, LayoutName, RankingName, Settings

GridKind = Literal["cells", "nodules", "features"]
Kind = Literal["patients", "candidates", "volumes", "patches", GridKind]
FULL_RANGE_HU = (-1024, 3071)
DEFAULTS_BY_KIND: dict[Kind, dict[str, Any]] = {
    "volumes": {"spacing_mm": 1.0},
    "cells": {"window_hu": FULL_RANGE_HU},
    "nodules": {"window_hu": FULL_RANGE_HU, "cube_size": 32},
    "features": {"window_hu": FULL_RANGE_HU},
}
SCALING = ("volume_size", "crop_size", "window_hu")
"""The settings that decide what a grid detector sees."""


class Tables(Settings):
    """What goes with a cohort's scans."""

    labels: Path | None = Field(
        default=None, description="A table of ids and labels, if not the layout's own."
    )
    annotations: Path | None = Field(
        default=None,
        description="Nodules in LUNA16's form, if not the layout's own; for LIDC, a folder of XML.",
    )
    label_name: str | None = Field(default=None, description="What label 1 means. It names a model's score.")

    @field_validator("label_name")
    @classmethod
    def _is_no_other_column(cls, name: str | None) -> str | None:
        if name is not None and name.strip().lower() in (
            "",
            "id",
            "seriesuid",
            "path",
            "patient",
            "truth",
            "weight",
        ):
            raise ValueError("it must be a word that names no other column")
        return name


class Source(Tables):
    """A cohort."""

    layout: LayoutName
    path: Path
    candidates: Path | None = None
    """A LUNA16 candidate file."""


class RecordSettings(Settings):
    """How scans become records. A run keeps these, so that `predict` prepares a scan in the same way."""

    records: Kind = Field(default="patients", description="The kind of record.")
    spacing_mm: float = Field(
        default=0.7, ge=0.2, le=5, description="Voxel size. For volumes the default is 1."
    )
    window_hu: tuple[int, int] = Field(
        default=(-1000, 400), description="The darkest and brightest HU. The grid method keeps all."
    )
    cube_size: int = Field(default=64, ge=16, le=128, description="A cube's side, in voxels.")
    max_candidates: int = Field(default=20, ge=1, le=100, description="Cubes kept for a patient.")
    ranking: RankingName = Field(
        default="peak", description="Rank a cluster by its 20 highest voxels, or by the sum over its crop."
    )
    by_shape: bool = Field(
        default=False, description="Find candidates by shape and intensity, with no finder."
    )
    features: bool = Field(default=False, description="Keep each cube's features too, for the ngcnn scorer.")
    negatives: int = Field(default=100, ge=0, description="Non-nodules sampled from a scan, for candidates.")
    seed: int = Field(default=0, ge=0, description="Seeds that sampling.")
    volume_size: int = Field(
        default=512, ge=32, le=1024, description="For cells: the side that a scan is scaled and padded to."
    )
    crop_size: int = Field(default=128, description="For cells: a crop's side, of 8 cells: 32, 64 or 128.")
    labelling: LabellingName = Field(
        default="largest", description="For nodules: with cancer, the largest are malignant, or all are."
    )
    largest_share: float = Field(
        default=0.7, gt=0, le=1, description="For nodules: of the largest one's cells, to count as one too."
    )
    transposes: int = Field(default=6, ge=1, le=6, description="For features: orders of the axes to take.")

    @model_validator(mode="before")
    @classmethod
    def _defaults_by_kind(cls, given: Any) -> Any:
        return DEFAULTS_BY_KIND.get(given.get("records"), {}) | given

    @model_validator(mode="after")
    def _window_rises(self) -> Self:
        if self.window_hu[0] >= self.window_hu[1]:
            raise ValueError(f"the window must go from low to high, not {self.window_hu}")
        return self

    @model_validator(mode="after")
    def _crops_fit(self) -> Self:
        if self.crop_size not in (32, 64, 128):
            raise ValueError(f"a crop's side must be 32, 64 or 128, not {self.crop_size}")
        if self.volume_size < self.crop_size or self.volume_size % (self.crop_size // 2):
            raise ValueError(f"crops of {self.crop_size} at half steps do not fill {self.volume_size} voxels")
        return self

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if (self.by_shape or self.features) and not self.has_candidates:
            raise ValueError(f"--by-shape and --features are for patients and candidates, not {self.records}")
        return self

    @property
    def has_candidates(self) -> bool:
        return self.records in ("patients", "candidates")

    @property
    def is_grid(self) -> bool:
        return self.records in get_args(GridKind)

    @property
    def geometry(self) -> tuple[str, ...]:
        """The settings that a run's records must share."""
        if self.records == "patches":
            return ()
        own = SCALING if self.is_grid else ("window_hu", "spacing_mm")
        return (*own, *["cube_size"] * (self.records in ("patients", "candidates", "nodules")))

    def differences(self, other: Self, names: Iterable[str]) -> list[str]:
        return [name for name in names if getattr(self, name) != getattr(other, name)]

    @property
    def cube_shape(self) -> tuple[int, ...]:
        return (self.cube_size, self.cube_size, self.cube_size, 1 if self.is_grid else 2)
