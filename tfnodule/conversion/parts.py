"""Work in progress: each scan's records lie in files of their own until they are packed into shards."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tfnodule.cluster import Cluster
from tfnodule.files import atomic, sha256_of_text
from tfnodule.records.manifest import Manifest, ScanEntry, Shard
from tfnodule.records.record_set import MANIFEST
from tfnodule.records.schema import Group

PARTS = ".parts"
SHARD_BYTES = 200_000_000


class _Order(NamedTuple):
    scans: Sequence[ScanEntry]
    fold: int
    group: Group
    number: int


@dataclass(frozen=True)
class Parts:
    out: Path

    @property
    def folder(self) -> Path:
        return self.out / PARTS

    @property
    def manifest(self) -> Path:
        """Lists what is packed so far. It takes its real place last of all."""
        return self.folder / MANIFEST

    def entry(self, scan_id: str) -> Path:
        """Written after the scan's records, so it vouches for them."""
        return self.folder / f"{sha256_of_text(scan_id)[:32]}.json"

    def records(self, scan_id: str, group: Group) -> Path:
        return self.entry(scan_id).with_suffix(f".{group}")

    def pack(
        self, manifest: Manifest, scans: Sequence[ScanEntry], fold: int, cluster: Cluster | None
    ) -> Manifest:
        """Moves one fold's finished scans into new shards. A kill at any point loses none of them."""
        orders = []
        for group in sorted({group for scan in scans for group in scan.records}):
            first = sum((shard.fold, shard.group) == (fold, group) for shard in manifest.shards)
            batches = self._by_shard([scan for scan in scans if group in scan.records], group)
            orders += [_Order(members, fold, group, number) for number, members in enumerate(batches, first)]
        write = Parts(self.out.absolute())._write_shard
        shards = [*manifest.shards, *(cluster.results(write, orders) if cluster else map(write, orders))]
        packed = sorted([*manifest.scans, *scans], key=lambda scan: scan.id)
        manifest = manifest.model_copy(update={"scans": tuple(packed), "shards": tuple(shards)})
        manifest.write(self.manifest)
        for scan in scans:
            for path in (self.entry(scan.id), *(self.records(scan.id, group) for group in scan.records)):
                path.unlink()
        return manifest

    def _by_shard(self, scans: Sequence[ScanEntry], group: Group) -> Iterator[Sequence[ScanEntry]]:
        first, size = 0, 0
        for stop, scan in enumerate(scans, start=1):
            size += self.records(scan.id, group).stat().st_size
            if size >= SHARD_BYTES or stop == len(scans):
                yield scans[first:stop]
                first, size = stop, 0

    def _write_shard(self, order: _Order) -> Shard:
        """TFRecord files have no header, so joining them gives another."""
        scans, fold, group, number = order
        path, checksum = self.out / f"fold{fold}-{group}-{number:05}.tfrecord", hashlib.sha256()
        with atomic(path) as draft, draft.open("wb") as shard:
            for scan in scans:
                content = self.records(scan.id, group).read_bytes()
                checksum.update(content)
                shard.write(content)
        count, size = sum(scan.records[group] for scan in scans), path.stat().st_size
        return Shard(
            name=path.name, fold=fold, group=group, records=count, bytes=size, sha256=checksum.hexdigest()
        )
