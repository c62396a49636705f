"""What a record set is made from, and how."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tfnodule.settings import LayoutName, RankingName, Settings

Kind = Literal["patients", "candidates", "volumes"]
VOLUME_SPACING_MM = 1.0
CUBE_SPACING_MM = 0.7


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

    def absolute(self) -> Self:
        return self.model_copy(
            update={name: value.resolve() for name, value in self if isinstance(value, Path)}
        )


class RecordSettings(Settings):
    """How scans become records. A run keeps these, so that `predict` prepares a scan in the same way."""

    records: Kind = Field(default="patients", description="The kind of record.")
    spacing_mm: float = Field(
        default=CUBE_SPACING_MM, ge=0.2, le=5, description="Voxel size. For volumes the default is 1."
    )
    window_hu: tuple[int, int] = Field(default=(-1000, 400), description="The Hounsfield units of 0 and 255.")
    cube_size: int = Field(default=64, ge=16, le=128, description="A cube's side, in voxels.")
    max_candidates: int = Field(default=20, ge=1, le=100, description="Cubes kept for a patient.")
    ranking: RankingName = Field(
        default="peak", description="Rank a cluster by its 20 highest voxels, or by the sum over its crop."
    )
    negatives: int = Field(default=100, ge=0, description="Non-nodules sampled from a scan, for candidates.")
    seed: int = Field(default=0, ge=0, description="Seeds that sampling.")

    @model_validator(mode="before")
    @classmethod
    def _spacing_by_kind(cls, given: Any) -> Any:
        return {"spacing_mm": VOLUME_SPACING_MM} | given if given.get("records") == "volumes" else given

    @model_validator(mode="after")
    def _window_rises(self) -> Self:
        if self.window_hu[0] >= self.window_hu[1]:
            raise ValueError(f"the window must go from low to high, not {self.window_hu}")
        return self

    @property
    def cube_shape(self) -> tuple[int, ...]:
        return (self.cube_size, self.cube_size, self.cube_size, 2)
