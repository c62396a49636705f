"""One scan to its part files. This is all that a worker does."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfnodule.cohorts.cohort import Case
from tfnodule.conversion import grid_records
from tfnodule.conversion.candidates import Example, hits, negative_examples, nodule_examples
from tfnodule.conversion.made import Made
from tfnodule.conversion.parts import Parts
from tfnodule.conversion.patches import lung_patches
from tfnodule.conversion.volumes import volume_record
from tfnodule.files import sha256_of_text
from tfnodule.inference.grid import GridSurvey
from tfnodule.inference.pipeline import Pipeline
from tfnodule.inference.shapes import ShapeSurvey
from tfnodule.inference.surveys import Survey, require_inside
from tfnodule.records.manifest import ScanEntry
from tfnodule.records.schema import Group, schema
from tfnodule.records.settings import RecordSettings
from tfnodule.runs.run import open_copy
from tfnodule.runs.seen import scan_hashes
from tfnodule.scans.lungs import find_lungs
from tfnodule.scans.phantom import is_phantom
from tfnodule.scans.read import read_scan
from tfnodule.scans.scan import Scan


class Stage(NamedTuple):
    """A run, as a worker finds it. A Spark executor may live to see another run in the same place."""

    path: Path
    id: str


@dataclass(frozen=True, kw_only=True)
class ScanJob:
    case: Case
    stamp: str
    settings: RecordSettings
    parts: Parts
    finder: Stage | None
    denoiser: Stage | None
    mine: Stage | None
    listed: np.ndarray | None
    """(n, 4): this scan's rows of a candidate file, as x, y, z and class."""


def convert_scan(job: ScanJob) -> None:
    from tfnodule.records.examples import write_records  # The main process never needs TensorFlow.

    case = job.case
    scan = read_scan(case.path, series=case.series)
    case.check_nodules(scan.grid)
    rng = np.random.default_rng([job.settings.seed, int(sha256_of_text(case.id), 16)])
    makers = {"patients": _patient, "candidates": _candidates, "volumes": _volume, "patches": _patches}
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


@lru_cache(maxsize=3)
def _pipeline(stage: Stage) -> Pipeline:
    return Pipeline(open_copy(*stage))


def _prepared(job: ScanJob, scan: Scan) -> Scan:
    return _pipeline(job.denoiser).denoised(scan) if job.denoiser else scan


def _survey(job: ScanJob, scan: Scan) -> Survey:
    scan = _prepared(job, scan)
    if job.finder:
        return _pipeline(job.finder).survey(scan)
    return ShapeSurvey(scan, find_lungs(scan)) if job.settings.by_shape else Survey(scan)


def _patches(job: ScanJob, scan: Scan, rng: np.random.Generator) -> Made:
    lungs = find_lungs(scan)
    return Made.of({"all": [{"patches": lung_patches(scan, lungs, rng)}]}, (*scan.notes, *lungs.notes))


def _volume(job: ScanJob, scan: Scan, rng: np.random.Generator) -> Made:
    scan = _prepared(job, scan)
    lungs, nodules = find_lungs(scan), job.case.nodules or ()
    outside = job.case.nodules_outside(lungs)
    notes = [f"annotated nodules outside the lung mask: {outside}"] if outside else []
    record = volume_record(scan, lungs, nodules, job.settings, rng)
    return Made.of({"all": [record]}, (*scan.notes, *lungs.notes, *notes))


def _grid(job: ScanJob, scan: Scan, rng: np.random.Generator) -> Made:
    if job.finder is None:
        return grid_records.annotated_cells(job.case, _prepared(job, scan), job.settings)
    survey = _survey(job, scan)
    assert isinstance(survey, GridSurvey)
    make = {"cells": grid_records.detected_cells, "nodules": grid_records.nodules}
    return make.get(job.settings.records, grid_records.features)(job.case, survey, job.settings)


def _patient(job: ScanJob, scan: Scan, rng: np.random.Generator) -> Made:
    survey = _survey(job, scan)
    if job.finder:
        found = _pipeline(job.finder).candidates(survey, job.settings, for_patient=True)
    else:
        found = survey.proposals(job.settings.max_candidates)
    centres_xyz = np.reshape([each.centre_xyz for each in found], (-1, 3))
    cubes = survey.cubes(centres_xyz.tolist(), job.settings)
    record = {"cubes": cubes, "centres_xyz": centres_xyz, "label": job.case.label}
    if job.settings.features:
        record["features"] = survey.features(centres_xyz.tolist())
    return Made.of({"all": [record]}, survey.notes, centres_xyz)


def _candidates(job: ScanJob, scan: Scan, rng: np.random.Generator) -> Made:
    survey = _survey(job, scan)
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
    wrongness = _wrongness(job, scan, survey, others_xyz)
    groups: dict[Group, list[Example]] = {}
    for example in (
        *nodule_examples(centres_xyz[is_nodule], nodules),
        *negative_examples(others_xyz, job.settings.negatives, rng, wrongness=wrongness),
    ):
        groups.setdefault(example.group, []).append(example)

    def records(examples: list[Example]) -> Iterator[dict[str, Any]]:
        for example in examples:
            place = [example.centre_xyz]
            features = {"features": survey.features(place)[0]} if job.settings.features else {}
            yield {"cube": survey.cubes(place, job.settings)[0], **features, **example.arrays()}

    counts = {group: len(examples) for group, examples in groups.items()}
    return Made(
        {group: records(examples) for group, examples in groups.items()}, counts, survey.notes, centres_xyz
    )


def _wrongness(job: ScanJob, scan: Scan, survey: Survey, negatives_xyz: np.ndarray) -> np.ndarray | None:
    if job.mine is None:
        return None
    miner = _pipeline(job.mine)
    is_searched = job.finder and miner.search_id == _pipeline(job.finder).search_id
    if not is_searched or miner.run.card.data.denoiser != (job.denoiser and job.denoiser.id):
        survey = miner.survey(miner.denoised(scan))
    return (
        miner.scores("candidate", survey, negatives_xyz.tolist()) - miner.stages["candidate"].card.threshold
    )
