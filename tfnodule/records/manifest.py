"""`manifest.json`: what a record set holds, and how it was made."""

from typing import Literal

from tfnodule.records.schema import Group, Schema
from tfnodule.records.settings import RecordSettings, Source
from tfnodule.records.splits import Split
from tfnodule.settings import Settings


class ScanEntry(Settings):
    """A scan that was converted."""

    id: str
    patient: str
    fold: int
    label: int | None
    series_uid: str
    hashes: tuple[str, ...]
    """What a run that learns from this scan remembers of it."""
    stamp: str
    """Of its files' sizes and times."""
    phantom: bool
    records: dict[Group, int]
    candidates: int = 0
    nodules: int | None = None
    """How many are annotated."""
    nodules_found: int | None = None
    """How many of them have a candidate within their radius."""
    notes: tuple[str, ...] = ()


class Failure(Settings):
    id: str
    cause: str


class Shard(Settings):
    name: str
    fold: int
    group: Group
    records: int
    bytes: int
    sha256: str


class Manifest(Settings):
    format_version: Literal[1] = 1
    settings: RecordSettings
    arrays: Schema
    source: Source
    cohort: str
    """A hash of the cohort's scans, patients and folds."""
    label_meaning: str
    finder: str | None
    """The id of the run that gave the candidates and the second channel. A copy lies in `earlier/`."""
    denoiser: str | None = None
    """The id of the run that cleaned each scan first. A copy lies in `denoiser/`."""
    mined_with: str | None = None
    """The id of the run whose mistakes were kept as negatives."""
    split: Split
    """The default."""
    notes: tuple[str, ...] = ()
    scans: tuple[ScanEntry, ...] = ()
    shards: tuple[Shard, ...] = ()
    failures: tuple[Failure, ...] = ()

    @property
    def phantom(self) -> bool:
        return any(scan.phantom for scan in self.scans)
