"""Checks of a record set."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from humanize import naturalsize

from tfnodule.candidates.extraction import clumps, fitted
from tfnodule.checks.members import class_counts, duplicates, grouped_notes
from tfnodule.checks.summary import MOST_TILES, Summary
from tfnodule.errors import InputError
from tfnodule.metrics.sheets import Tile, cube_tile
from tfnodule.progress import progress_bar
from tfnodule.records.manifest import Shard
from tfnodule.records.record_set import RecordSet
from tfnodule.records.splits import Split
from tfnodule.runs.run import stages_in

CUBES_PER_PATIENT = 4
NODULE_VIEW_VOXELS = 64


def describe_split(split: Split) -> str:
    return "; ".join(f"{name} {', '.join(map(str, folds)) or 'none'}" for name, folds in split)


def summarise(records: RecordSet) -> Summary:
    """From the manifest alone."""
    manifest, settings = records.manifest, records.manifest.settings
    scans, folds = manifest.scans, manifest.split.all
    facts = class_counts(scans, manifest.label_meaning)
    facts["Default folds"] = describe_split(manifest.split)
    size = f"{settings.volume_size}³ to a scan" if settings.is_grid else f"{settings.spacing_mm:g} mm"
    if settings.geometry:
        facts["Voxels"] = f"{size}, {settings.window_hu[0]} to {settings.window_hu[1]} HU"
    if manifest.denoiser:
        facts["Denoiser"] = manifest.denoiser[:16]
    if settings.records in ("candidates", "nodules"):
        groups = sorted({shard.group for shard in manifest.shards})
        facts["Cubes"] = ", ".join(f"{group}: {records.count(folds, [group]):,}" for group in groups)
    if settings.records == "patients":
        empty = sum(not scan.candidates for scan in scans)
        facts["Cubes"] = f"{sum(scan.candidates for scan in scans):,}; scans without any: {empty:,}"
    if any(scan.nodules is not None for scan in scans):
        facts["Annotated nodules"] = sum(scan.nodules or 0 for scan in scans)
    if any(scan.nodules_found is not None for scan in scans):
        facts["Nodules with a candidate"] = sum(scan.nodules_found or 0 for scan in scans)
    facts["Shards"] = (
        f"{len(manifest.shards):,}, {naturalsize(sum(shard.bytes for shard in manifest.shards))}"
    )
    return Summary(
        path=records.path,
        kind=f"{settings.records} records" + " of phantoms" * manifest.phantom,
        facts=facts,
        notes=grouped_notes({scan.id: scan.notes for scan in scans}),
        problems=duplicates(scans, {scan.id: scan.hashes for scan in scans}),
    )


def check_records(path: Path, *, quick: bool, draw: bool) -> Summary:
    records = RecordSet.open(path)
    manifest, summary, whole = records.manifest, summarise(records), []
    summary.notes += manifest.notes
    summary.problems += [f"{failure.id} was not converted: {failure.cause}" for failure in manifest.failures]
    for shard in progress_bar(manifest.shards, "Checking", unit="shard", leave=False):
        if damage := records.damage(shard, thorough=not quick):
            summary.problems.append(damage)
        else:
            whole.append(shard)
    try:
        stages_in(records)
    except InputError as error:
        summary.problems.append(str(error))
    if draw:
        groups = sorted({shard.group for shard in whole})
        for group in groups:
            shards = [shard for shard in whole if shard.group == group]
            summary.tiles += islice(_tiles(records, shards), MOST_TILES // len(groups))
    return summary


def _tiles(records: RecordSet, shards: list[Shard]) -> Iterator[Tile]:
    from tfnodule.records import streams  # Only a sheet needs TensorFlow.

    for record in streams.in_order(records, shards).as_numpy_iterator():
        name = streams.scan_id(record)
        if "cube" in record:
            yield cube_tile(record["cube"], f"{shards[0].group}: {name}")
        for rank, cube in enumerate(record.get("cubes", ())[:CUBES_PER_PATIENT], start=1):
            yield cube_tile(cube, f"#{rank}, label {record['label']:.0f}: {name}")
        if "cells" in record:
            cell = len(record["ct"]) // len(record["cells"])
            for clump in clumps(record["cells"]):
                voxels = record["ct"][tuple(slice(at.start * cell, at.stop * cell) for at in clump.box)]
                yield cube_tile(fitted(voxels, NODULE_VIEW_VOXELS), f"class {clump.probabilities[0]}: {name}")
        for *centre_xyz, diameter_mm in record.get("nodules", ()):
            centre_zyx = (centre_xyz - record["origin_xyz"])[::-1] / records.manifest.settings.spacing_mm
            yield cube_tile(_around(record, centre_zyx), f"{diameter_mm:.1f} mm: {name}")


def _around(volume: dict[str, np.ndarray], centre_zyx: np.ndarray) -> np.ndarray:
    """A cube of a volume's CT and target."""
    target = np.zeros_like(volume["ct"])
    target[tuple(volume["target_zyx"].T)] = 255
    steps = np.arange(NODULE_VIEW_VOXELS) - NODULE_VIEW_VOXELS // 2
    box = np.ix_(
        *(np.clip(round(at) + steps, 0, size - 1) for at, size in zip(centre_zyx, target.shape, strict=True))
    )
    return np.stack([volume["ct"][box], target[box]], axis=-1)
