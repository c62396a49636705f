"""`card.json`: what a run is, what it learnt from, and how well."""

from typing import Any, Literal

from tfnodule.metrics.calibration import Calibration
from tfnodule.metrics.classification import ClassificationMetrics
from tfnodule.records.settings import RecordSettings, Source
from tfnodule.records.splits import Split
from tfnodule.settings import SCORERS_WITH_FEATURES, Settings, TaskName


class TrainingData(Settings):
    records: str
    """The record set's id."""
    cohort: str
    source: Source
    settings: RecordSettings
    finder: str | None
    denoiser: str | None = None
    split: Split
    training_scans: int
    validation_scans: int


class Card(Settings):
    format_version: Literal[1] = 1
    task: TaskName
    id: str
    """The SHA-256 of `model.keras`."""
    label_meaning: str
    """What a high score says: "cancer", "suspicion", "nodule", or a table's own word."""
    phantom: bool
    """It learnt from generated phantoms, so its scores say nothing of patients."""
    settings: dict[str, Any]
    versions: dict[str, str]
    data: TrainingData
    started_from: str | None = None
    epochs: int | None = None
    best_epoch: int | None = None
    steps: int | None = None
    calibration: Calibration = Calibration()
    """Already part of the network."""
    threshold: float = 0.5
    """Where the four counts are taken."""
    metrics: ClassificationMetrics | None = None
    """On the validation folds, which chose the epoch and the calibration: not a test."""
    seen: tuple[str, ...]
    """Hashes of what this stage, its earlier ones and its starting weights trained or validated on."""

    @property
    def is_adopted(self) -> bool:
        """The user's own code trained it, so of its training only the folds are known."""
        return self.epochs is None

    @property
    def takes_features(self) -> bool:
        return self.settings.get("scorer") in SCORERS_WITH_FEATURES

    @property
    def score_name(self) -> str:
        return f"phantom_{self.label_meaning}" if self.phantom else self.label_meaning
