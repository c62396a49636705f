"""What can be set for a demo."""

from typing import Literal

from pydantic import Field

from tfnodule.settings import Settings


class DemoSettings(Settings):
    method: Literal["multi-candidate", "luna-net", "grid", "ngcnn"] = Field(
        default="multi-candidate", description="The method."
    )
    seed: int = Field(default=0, ge=0, lt=2**30, description="Seeds the phantoms and the training.")
    patients: int = Field(
        default=300, ge=10, le=5000, description="Phantoms with labels; a tenth are the test."
    )
    epochs: int | None = Field(default=None, ge=1, description="For every stage, in place of the demo's own.")
    shuffle_labels: bool = Field(default=False, description="A control, in which the labels mean nothing.")
