"""A folder of shards with its manifest. Nothing here needs TensorFlow."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tfnodule.errors import InputError
from tfnodule.files import sha256_of_file, sha256_of_text
from tfnodule.records.manifest import Manifest, ScanEntry, Shard
from tfnodule.records.schema import Group
from tfnodule.records.settings import Kind
from tfnodule.storage import located

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class RecordSet:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: str | os.PathLike) -> Self:
        path = located(path)
        if not (path / MANIFEST).is_file():
            raise InputError(
                f"{path}: has no {MANIFEST}, so it is not a record set, or `convert` has not finished"
            )
        return cls(path, Manifest.read(path / MANIFEST))

    @property
    def id(self) -> str:
        """The same for the same records, wherever they lie."""
        return sha256_of_text(*(shard.sha256 for shard in self.manifest.shards))

    def require_kind(self, kind: Kind, purpose: str) -> None:
        if (found := self.manifest.settings.records) != kind:
            raise InputError(f"{self.path}: holds {found}, but {purpose} needs `convert --records {kind}`")

    def scans(self, folds: Collection[int]) -> list[ScanEntry]:
        return [scan for scan in self.manifest.scans if scan.fold in folds]

    def shards(self, folds: Collection[int], groups: Collection[Group] | None = None) -> list[Shard]:
        return [s for s in self.manifest.shards if s.fold in folds and (groups is None or s.group in groups)]

    def count(self, folds: Collection[int], groups: Collection[Group] | None = None) -> int:
        return sum(shard.records for shard in self.shards(folds, groups))

    def damage(self, shard: Shard, *, thorough: bool = False) -> str | None:
        """What is wrong with a shard. TensorFlow reads one that is cut between records without a word."""
        path = self.path / shard.name
        if not path.is_file():
            return f"{path}: this shard is missing"
        if (size := path.stat().st_size) != shard.bytes:
            return f"{path}: this shard is damaged: it has {size:,} bytes, and should have {shard.bytes:,}"
        if thorough and sha256_of_file(path) != shard.sha256:
            return f"{path}: this shard is damaged: its checksum is not the manifest's"
        return None

    def require_whole(self, shards: Collection[Shard], *, thorough: bool = False) -> None:
        for shard in shards:
            if damage := self.damage(shard, thorough=thorough):
                raise InputError(damage)
