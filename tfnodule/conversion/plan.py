"""What a conversion will do, checked before any scan is read."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from humanize import naturalsize

from tfnodule.cohorts.cohort import Case, counted
from tfnodule.cohorts.read import read_cohort
from tfnodule.cohorts.tables import read_points
from tfnodule.errors import InputError
from tfnodule.files import sha256_of_file, sha256_of_text
from tfnodule.records.manifest import Manifest
from tfnodule.records.schema import schema
from tfnodule.records.settings import SCALING, RecordSettings, Source
from tfnodule.records.splits import Split
from tfnodule.runs.run import Run
from tfnodule.runs.seen import name_hashes
from tfnodule.settings import PATCH, PATCHES_PER_SCAN, PATIENT_FEATURES
from tfnodule.storage import is_remote

LUNG_BOX_MM3 = 25e6
"""A large adult's."""
LUNG_BOX_SHARE = 0.7
"""Of the cube that a scan is scaled to."""
NODULES_PER_SCAN = 3
GRID_STAGES = ("detector", "malignancy-detector", "nodule")
PACKING_ROOM = 1.1
"""A fold lies on the disk twice while it is packed."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    name: str
    cases: tuple[Case, ...]
    manifest: Manifest
    """With no scan in it yet."""
    finder: Run | None
    denoiser: Run | None
    mine: Run | None
    listed: dict[str, np.ndarray]
    """Each scan's rows of the candidate file, as x, y, z and class."""

    @classmethod
    def make(
        cls,
        source: Source,
        settings: RecordSettings,
        *,
        finder: Run | None,
        mine: Run | None,
        denoiser: Run | None,
    ) -> Self:
        denoiser = _denoiser(denoiser, finder, settings)
        _require_inputs(source, settings, finder, mine)
        if finder and settings.is_grid:
            settings = _scaled_as(finder, settings)
        cohort = read_cohort(
            source.layout,
            source.path,
            labels=source.labels,
            annotations=source.annotations,
            label_name=source.label_name,
        )
        cases, notes, listed = cohort.cases, list(cohort.notes), {}
        if source.candidates:
            listed = _read_candidates(source.candidates)
            notes += counted(
                "scans without a candidate, left out", {case.id for case in cases} - listed.keys()
            )
            notes += counted("ids of candidates without a scan", listed.keys() - {case.id for case in cases})
            cases = tuple(case for case in cases if case.id in listed)
            if not cases:
                raise InputError(f"{source.candidates}: no seriesuid is the id of a scan in {source.path}")
        elif settings.records in ("volumes", "candidates") or (settings.is_grid and not finder):
            notes += counted(
                "scans without annotations, left out", [c.id for c in cases if c.nodules is None]
            )
            cases = tuple(case for case in cases if case.nodules is not None)
            if not cases:
                raise InputError(
                    f"{source.path}: {settings.records} need annotated nodules; give --annotations"
                )
        split = Split.default({case.fold for case in cases})
        for run in (denoiser, finder):
            if run and run.card.data.cohort == cohort.id:
                # Keeping its split keeps its training patients out of the later stages' test.
                split = split.following(run.card.data.split)
            elif run:
                seen = [c.id for c in cases if run.has_seen(name_hashes(c.series or c.id, c.patient_name))]
                notes += counted(
                    "scans that an earlier stage has seen, which can test nothing",
                    seen,
                )
        manifest = Manifest(
            settings=settings,
            arrays=schema(settings),
            source=source.absolute(),
            cohort=cohort.id,
            label_meaning=cohort.label_meaning,
            finder=finder.card.id if finder else None,
            denoiser=denoiser.card.id if denoiser else None,
            mined_with=mine.card.id if mine else None,
            split=split,
            notes=tuple(notes),
        )
        return cls(
            name=cohort.name,
            cases=cases,
            manifest=manifest,
            finder=finder,
            denoiser=denoiser,
            mine=mine,
            listed=listed,
        )

    @property
    def job(self) -> dict[str, object]:
        """All that decides the records. The cohort's path does not."""
        manifest, candidates = self.manifest, self.manifest.source.candidates
        truth = [
            (
                case.id,
                case.label,
                case.series,
                [(*n.centre_xyz, n.diameter_mm, n.ratings) for n in case.nodules or ()],
            )
            for case in self.cases
        ]
        return {
            "settings": manifest.settings,
            "cohort": manifest.cohort,
            "label name": manifest.label_meaning,
            "set of labels": sha256_of_text(truth),
            "candidate list": candidates and sha256_of_file(candidates),
            "finder": manifest.finder,
            "denoiser": manifest.denoiser,
            "run to mine with": manifest.mined_with,
        }

    def check_disk(self, out: Path, file_sizes: Iterable[int]) -> str:
        """Refuses a job that will not fit, given the sizes of the scans to come. Returns the estimate."""
        settings = self.manifest.settings
        if settings.records == "volumes":
            needed = sum(min(LUNG_BOX_MM3, size) for size in file_sizes) / settings.spacing_mm**3
        elif settings.records == "cells":
            needed = len(list(file_sizes)) * 2 * LUNG_BOX_SHARE * settings.volume_size**3
        elif settings.records == "patches":
            needed = len(list(file_sizes)) * 2 * PATCHES_PER_SCAN * PATCH**2
        elif settings.records == "features":
            needed = len(list(file_sizes)) * 4 * settings.transposes * PATIENT_FEATURES
        else:
            cubes = (
                settings.max_candidates
                if settings.records == "patients"
                else settings.negatives + NODULES_PER_SCAN
            )
            if self.listed:
                cubes = min(cubes, max(map(len, self.listed.values())))
            needed = len(list(file_sizes)) * cubes * 2 * settings.cube_size**3
        if is_remote(out):
            return f"up to {naturalsize(needed)}"
        free = shutil.disk_usage(out).free
        if needed * PACKING_ROOM > free:
            room = naturalsize(needed * PACKING_ROOM)
            raise InputError(
                f"{out}: the records need up to {room} of disk space, and {naturalsize(free)} is free"
            )
        return f"up to {naturalsize(needed)}, with {naturalsize(free)} free"


def _require_inputs(source: Source, settings: RecordSettings, finder: Run | None, mine: Run | None) -> None:
    kind = settings.records
    if kind != "candidates" and (source.candidates or mine):
        raise InputError(f"--candidates and --mine are for `--records candidates`, not {kind}")
    if kind in ("volumes", "patches") and finder:
        raise InputError(f"{kind} come before any search, so they take no --finder")
    if settings.by_shape and (finder or source.candidates):
        raise InputError("--by-shape finds the candidates, so it takes no --finder and no --candidates")
    needs = {"cells": ["detector"] * bool(finder), "nodules": ["detector"], "features": GRID_STAGES}
    for task in needs.get(kind, ()):
        if not finder or task not in finder.stages:
            raise InputError(f"{kind} need --finder with a run that has a {task} stage; see `train grid`")
    if mine and "candidate" not in mine.stages:
        raise InputError(f"{mine.path}: has no candidate classifier whose mistakes could be mined")


def _denoiser(given: Run | None, finder: Run | None, settings: RecordSettings) -> Run | None:
    """A finder that learnt from denoised scans brings its denoiser along."""
    if given and given.card.task != "denoiser":
        raise InputError(f"{given.path}: is no denoiser; train one with `tfnodule fit denoiser`")
    if given and settings.records == "patches":
        raise InputError("patches are what a denoiser learns from, so they take no --denoiser")
    if given and finder and finder.denoiser and finder.denoiser.card.id != given.card.id:
        raise InputError(f"{finder.path}: learnt with another denoiser than {given.path}")
    return given or (finder.denoiser if finder else None)


def _scaled_as(finder: Run, settings: RecordSettings) -> RecordSettings:
    """A detector's later stages see the scan as it does."""
    theirs = finder.stages["detector"].card.data.settings.model_dump(include=set(SCALING))
    usual = RecordSettings(records=settings.records)
    for name, value in theirs.items():
        if getattr(settings, name) not in (value, getattr(usual, name)):
            raise InputError(f"{finder.path}: learnt with {name} {value}, not {getattr(settings, name)}")
    return settings.model_copy(update=theirs)


def _read_candidates(table: Path) -> dict[str, np.ndarray]:
    points = read_points(table, "class")
    for index in np.flatnonzero(~np.isin(points.values, (0, 1))):
        raise InputError(f"{points.where(int(index))}: class is {points.values[index]:g}, and must be 0 or 1")
    rows = np.column_stack([points.centres_xyz, points.values])
    return {scan_id: rows[indices] for scan_id, indices in points.by_scan().items()}
