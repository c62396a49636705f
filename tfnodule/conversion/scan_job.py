"""One scan to its part files. This is all that a worker does."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tfnodule.cohorts.cohort import Case
from tfnodule.conversion import grid_records
from tfnodule.conversion.candidates import Example, hits, negative_examples, nodule_examples
from tfnodule.conversion.made import Made
from tfnodule.conversion.parts import Parts
from tfnodule.conversion.volumes import volume_record
from tfnodule.files import sha256_of_text
from tfnodule.inference.grid import GridSurvey
from tfnodule.inference.pipeline import Pipeline
from tfnodule.inference.surveys import Survey, require_inside
from tfnodule.records.manifest import ScanEntry
from tfnodule.records.schema import Group, schema
from tfnodule.records.settings import RecordSettings
from tfnodule.runs.run import Run
from tfnodule.runs.seen import scan_hashes
from tfnodule.scans.lungs import find_lungs
from tfnodule.scans.phantom import is_phantom
from tfnodule.scans.read import read_scan
from tfnodule.scans.scan import Scan


@dataclass(frozen=True, kw_only=True)
class ScanJob:
    case: Case
    stamp: str
    settings: RecordSettings
    parts: Parts
    finder: Path | None
    mine: Path | None
    listed: np.ndarray | None
    """(n, 4): this scan's rows of a candidate file, as x, y, z and class."""


def convert_scan(job: ScanJob) -> None:
    from tfnodule.records.examples import write_records  # The main process never needs TensorFlow.

    case = job.case
    scan = read_scan(case.path, series=case.series)
    case.check_nodules(scan.grid)
    rng = np.random.default_rng([job.settings.seed, int(sha256_of_text(case.id), 16)])
    makers = {"patients": _patient, "candidates": _candidates, "volumes": _volume}
    made = makers.get(job.settings.records, _grid)(job, scan, rng)
    scan_id = np.frombuffer(case.id.encode(errors="surrogateescape"), np.uint8)
    for group, records in made.records.items():
        named = (record | {"id": scan_id} for record in records)
        write_records(job.parts.records(case.id, group), named, schema(job.settings))
    found = None
    if made.centres_xyz is not None and case.nodules is not None:
        found = int(hits(made.centres_xyz, case.nodules).any(axis=0).sum())
    entry = ScanEntry(
        id=case.id,
        patient=case.patient,
        fold=case.fold,
        label=case.label,
        series_uid=scan.series_uid,
        hashes=scan_hashes(scan, case.patient_name),
        stamp=job.stamp,
        phantom=is_phantom(scan.series_uid),
        records=made.counts,
        candidates=0 if made.centres_xyz is None else len(made.centres_xyz),
        nodules=None if case.nodules is None else len(case.nodules),
        nodules_found=found,
        notes=made.notes,
    )
    entry.write(job.parts.entry(case.id))


@cache
def _pipeline(run: Path) -> Pipeline:
    return Pipeline(Run.open(run))


def _volume(job: ScanJob, scan: Scan, rng: np.random.Generator) -> Made:
    lungs, nodules = find_lungs(scan), job.case.nodules or ()
    outside = job.case.nodules_outside(lungs)
    notes = [f"annotated nodules outside the lung mask: {outside}"] if outside else []
    record = volume_record(scan, lungs, nodules, job.settings, rng)
    return Made.of({"all": [record]}, (*scan.notes, *lungs.notes, *notes))


def _grid(job: ScanJob, scan: Scan, rng: np.random.Generator) -> Made:
    if job.finder is None:
        return grid_records.annotated_cells(job.case, scan, job.settings)
    survey = _pipeline(job.finder).survey(scan)
    assert isinstance(survey, GridSurvey)
    make = {"cells": grid_records.detected_cells, "nodules": grid_records.nodules}
    return make.get(job.settings.records, grid_records.features)(job.case, survey, job.settings)


def _patient(job: ScanJob, scan: Scan, rng: np.random.Generator) -> Made:
    assert job.finder is not None
    pipeline = _pipeline(job.finder)
    survey = pipeline.survey(scan)
    found = pipeline.candidates(survey, job.settings, for_patient=True)
    centres_xyz = np.reshape([each.centre_xyz for each in found], (-1, 3))
    cubes = survey.cubes(centres_xyz.tolist(), job.settings)
    record = {"cubes": cubes, "centres_xyz": centres_xyz, "label": job.case.label}
    return Made.of({"all": [record]}, survey.notes, centres_xyz)


def _candidates(job: ScanJob, scan: Scan, rng: np.random.Generator) -> Made:
    survey = _pipeline(job.finder).survey(scan) if job.finder else Survey(scan)
    nodules = job.case.nodules or ()
    if job.listed is None:
        centres_xyz = np.reshape(
            [each.centre_xyz for each in survey.proposals(ranking=job.settings.ranking)], (-1, 3)
        )
        is_nodule = hits(centres_xyz, nodules).sum(axis=1) > 0
    else:
        centres_xyz, is_nodule = job.listed[:, :3], job.listed[:, 3] == 1
        require_inside(scan, centres_xyz.tolist())
    others_xyz = centres_xyz[~is_nodule]
    wrongness = _wrongness(job, survey, others_xyz)
    groups: dict[Group, list[Example]] = {}
    for example in (
        *nodule_examples(centres_xyz[is_nodule], nodules),
        *negative_examples(others_xyz, job.settings.negatives, rng, wrongness=wrongness),
    ):
        groups.setdefault(example.group, []).append(example)

    def records(examples: list[Example]) -> Iterator[dict[str, Any]]:
        for example in examples:
            yield {"cube": survey.cubes([example.centre_xyz], job.settings)[0], **example.arrays()}

    counts = {group: len(examples) for group, examples in groups.items()}
    return Made(
        {group: records(examples) for group, examples in groups.items()}, counts, survey.notes, centres_xyz
    )


def _wrongness(job: ScanJob, survey: Survey, negatives_xyz: np.ndarray) -> np.ndarray | None:
    if job.mine is None:
        return None
    miner = _pipeline(job.mine)
    if miner.search_id != (_pipeline(job.finder).search_id if job.finder else ()):
        survey = miner.survey(survey.scan)
    return (
        miner.scores("candidate", survey, negatives_xyz.tolist()) - miner.stages["candidate"].card.threshold
    )
