"""What a recipe's steps have in common: a folder, a seed, and the machines that do the work."""

from dataclasses import dataclass, field
from pathlib import Path

from tfnodule.cluster import Cluster
from tfnodule.conversion.convert import convert
from tfnodule.records.record_set import RecordSet
from tfnodule.records.settings import RecordSettings, Source
from tfnodule.runs.run import Run
from tfnodule.training.fit import fit
from tfnodule.training.settings import FitSettings
from tfnodule.workers import Workers


@dataclass(frozen=True, kw_only=True)
class Road:
    out: Path
    seed: int = 0
    epochs: int | None = None
    """For every stage, in place of its own."""
    workers: Workers = None
    failures: dict[str, str] = field(default_factory=dict)
    """Why each scan that could not be converted so far was not."""

    def convert(
        self,
        source: Source,
        settings: RecordSettings,
        name: str,
        *,
        finder: Run | None = None,
        denoiser: Run | None = None,
    ) -> RecordSet:
        records = convert(
            source,
            settings,
            self.out / name,
            finder=finder.path if finder else None,
            denoiser=denoiser.path if denoiser else None,
            workers=self.workers,
        )
        self.failures.update((failure.id, failure.cause) for failure in records.manifest.failures)
        return records

    def fit(self, settings: FitSettings, records: RecordSet, name: str) -> Run:
        changes = {"seed": self.seed, "epochs": self.epochs or settings.epochs}
        cluster = self.workers if isinstance(self.workers, Cluster) else None
        return fit(settings.model_copy(update=changes), records.path, self.out / name, cluster=cluster)
