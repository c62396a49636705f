"""What can be set for a check."""

from pathlib import Path

from pydantic import Field

from tfnodule.records.settings import Tables


class CheckSettings(Tables):
    sheet: Path | None = Field(
        default=None, description="A PNG file for a contact sheet of lung masks or cubes."
    )
    series: str | None = Field(default=None, description="The UID or number of the DICOM series to read.")
    quick: bool = Field(default=False, description="Read no pixels of a cohort, and no checksums of records.")
