"""What can be set for a batch of predictions."""

from pathlib import Path

from pydantic import Field

from tfnodule.settings import Settings


class PredictSettings(Settings):
    model: Path | None = Field(
        default=None, description="A run's or an ensemble's folder. By default the bundled model."
    )
    finder: Path | None = Field(
        default=None, description="A finder, for a model that learnt from a list of candidates."
    )
    candidates: Path | None = Field(
        default=None, description="A LUNA16 candidate file. Every row is scored, and nothing else."
    )
    series: str | None = Field(
        default=None, description="The UID or number of the DICOM series to read, if there are several."
    )
    label_maps: bool = Field(
        default=False, description="Also write each scan's findings as a NIfTI label map."
    )
    features: bool = Field(default=False, description="Add NG-CNN's features to `findings.csv`.")
    server: str | None = Field(
        default=None, description="Run the networks on TF Serving: http://HOST:8501/v1/models/NAME."
    )
