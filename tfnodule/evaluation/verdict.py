"""An evaluation's figures, with what was left out of them."""

import json as jsonlib
from dataclasses import dataclass

from tfnodule.errors import InputError
from tfnodule.metrics.classification import ClassificationMetrics
from tfnodule.metrics.denoising import DenoisingMetrics
from tfnodule.metrics.froc import FrocMetrics


@dataclass(frozen=True, kw_only=True)
class Verdict:
    metrics: ClassificationMetrics | FrocMetrics | DenoisingMetrics
    seen_in_training: int
    """Scans left out because a stage of the model trained or validated on their patient."""
    notes: tuple[str, ...] = ()

    def text(self, *, json: bool = False) -> str:
        if json:
            own = {"seen_in_training": self.seen_in_training, "notes": self.notes}
            return jsonlib.dumps(self.metrics.model_dump(mode="json") | own, indent=2)
        seen = [f"Scans left out as seen in training: {self.seen_in_training:,}."] * bool(
            self.seen_in_training
        )
        return "\n".join([self.metrics.describe(), *seen, *(f"Note: {note}" for note in self.notes)])


def require_unseen(source: object, *, unseen: int, seen: int, advice: str = "") -> None:
    if not unseen:
        raise InputError(
            f"{source}: all {seen:,} scans were seen in training, so none is held out to test on{advice}"
        )
