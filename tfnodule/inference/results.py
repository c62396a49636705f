"""What a model says of a scan."""

from typing import Literal

from pydantic import Field, InstanceOf

from tfnodule.candidates.outlines import Outline
from tfnodule.settings import Settings

FEATURED = 20
LIKELY = 0.5


class Finding(Settings):
    centre_xyz: tuple[float, ...]
    """World millimetres, LPS."""
    probability: float
    """Of being a nodule."""
    threshold: float = LIKELY
    """With a lower probability it is folded away in the report, and hidden in a viewer."""
    diameter_mm: float | None = None
    """Of the sphere of equal volume: the outline's, or without one the finder's estimate."""
    malignancy: float | None = None
    """The malignancy classifier's score, if the model has one."""
    score: float | None = None
    """The patient classifier's score of this candidate, if the model has one."""
    side: Literal["left", "right"] | None = None
    """The patient's, if both lungs were found."""
    volume_mm3: float | None = None
    mean_hu: float | None = None
    features: dict[str, float] | None = None
    """NG-CNN's, if they were asked for or the model takes them."""
    outline: InstanceOf[Outline] | None = Field(default=None, exclude=True)
    """Only featured findings have one, and the measures that come from it. It is not saved."""

    @property
    def is_likely(self) -> bool:
        return self.probability >= self.threshold

    @property
    def priority(self) -> float:
        """Of being a nodule and, where that is scored, malignant."""
        return self.probability * (1 if self.malignancy is None else self.malignancy)


class Prediction(Settings):
    series_uid: str
    score: float
    score_name: str
    """The label that the model learnt, such as "cancer" or "suspicion"."""
    phantom: bool
    """Some stage of the model learnt from phantoms."""
    seen_in_training: bool
    findings: tuple[Finding, ...]
    """Best first."""
    notes: tuple[str, ...] = ()

    @property
    def featured(self) -> list[int]:
        """The indices of the findings that are outlined and reported: the likely ones first."""
        return sorted(
            sorted(range(len(self.findings)), key=lambda at: not self.findings[at].is_likely)[:FEATURED]
        )
