"""What a model says of a scan."""

from tfnodule.settings import Settings


class Finding(Settings):
    centre_xyz: tuple[float, ...]
    """World millimetres, LPS."""
    probability: float
    """Of being a nodule."""
    diameter_mm: float | None = None
    """The finder's estimate."""
    malignancy: float | None = None
    """The malignancy classifier's score, if the model has one."""
    score: float | None = None
    """The patient classifier's score of this candidate, if the model has one."""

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
