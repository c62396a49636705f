"""A cohort to a record set. Run again, it does only the scans that are missing, failed ones included."""

import logging
from pathlib import Path

from tfnodule.cohorts.cohort import Case
from tfnodule.cohorts.footprint import footprint
from tfnodule.conversion.parts import PARTS, Parts
from tfnodule.conversion.plan import Plan
from tfnodule.conversion.scan_job import ScanJob, convert_scan
from tfnodule.errors import InputError
from tfnodule.files import remove
from tfnodule.jobs import claim
from tfnodule.records.manifest import Failure, Manifest, ScanEntry
from tfnodule.records.record_set import MANIFEST, RecordSet
from tfnodule.records.settings import RecordSettings, Source
from tfnodule.runs.run import BUNDLED, EARLIER, Run
from tfnodule.workers import run_each

DEFAULT_FOLDER = Path("tfrecords")
logger = logging.getLogger(__name__)


def convert(
    source: Source,
    settings: RecordSettings,
    out: Path | None = None,
    *,
    finder: Path | None = None,
    mine: Path | None = None,
    workers: int | None = None,
) -> RecordSet:
    """Scans that fail are listed in the manifest. If all do, there is no record set and this raises."""
    if finder is None and settings.records in ("patients", "candidates") and not source.candidates:
        finder = BUNDLED
    plan = Plan.make(
        source,
        settings,
        finder=Run.open(finder).as_finder() if finder else None,
        mine=Run.open(mine) if mine else None,
    )
    for note in plan.manifest.notes:
        logger.info("Note: %s", note)
    parts = Parts(out or DEFAULT_FOLDER / f"{plan.name}-{settings.records}")
    with claim(
        parts.out, "convert", plan.job, work=[MANIFEST, "*.tfrecord", f"{PARTS}/[!.]*.json"], also=[EARLIER]
    ):
        manifest = _packed_so_far(parts) or plan.manifest
        packed = {scan.id for scan in manifest.scans}
        cases = [case for case in plan.cases if case.id not in packed]
        _refuse_changed(manifest, plan, parts)
        if cases or parts.manifest.exists():
            failures = _convert_scans(plan, cases, parts, mine, workers)
            _finish(manifest, [case for case in cases if case.id not in failures], failures, parts)
        remove(parts.folder)
        return RecordSet.open(parts.out)


def _packed_so_far(parts: Parts) -> Manifest | None:
    for path in (parts.manifest, parts.out / MANIFEST):
        if path.exists():
            records = RecordSet(parts.out, Manifest.read(path))
            records.require_whole(records.manifest.shards)
            return records.manifest
    return None


def _refuse_changed(manifest: Manifest, plan: Plan, parts: Parts) -> None:
    paths = {case.id: case.path for case in plan.cases}
    for scan in manifest.scans:
        if scan.stamp != footprint(paths[scan.id]).stamp:
            raise InputError(
                f"{paths[scan.id]}: has changed since it went into {parts.out}; choose another --out"
            )


def _convert_scans(
    plan: Plan, cases: list[Case], parts: Parts, mine: Path | None, workers: int | None
) -> dict[str, str]:
    jobs, sizes = {}, []
    for case in cases:
        size, stamp = footprint(case.path)
        if parts.entry(case.id).exists() and ScanEntry.read(parts.entry(case.id)).stamp == stamp:
            continue
        sizes.append(size)
        jobs[case.id] = ScanJob(
            case=case,
            stamp=stamp,
            settings=plan.manifest.settings,
            parts=parts,
            finder=plan.finder.path if plan.finder else None,
            mine=mine,
            listed=plan.listed.get(case.id),
        )
    logger.info(
        "Converting %s scans into %s: %s.", f"{len(jobs):,}", parts.out, plan.check_disk(parts.out, sizes)
    )
    if plan.finder and not (parts.out / MANIFEST).exists():
        plan.finder.copy_to(parts.out / EARLIER)
    return run_each(convert_scan, jobs, "Converting", workers=workers, done=len(plan.cases) - len(jobs))[1]


def _finish(manifest: Manifest, converted: list[Case], failures: dict[str, str], parts: Parts) -> None:
    for fold in sorted({case.fold for case in converted}):
        entries = [ScanEntry.read(parts.entry(case.id)) for case in converted if case.fold == fold]
        manifest = parts.pack(manifest, entries, fold)
    if not manifest.scans:
        first = next(iter(failures.values()))
        raise InputError(f"none of the {len(failures):,} scans could be converted; the first: {first}")
    listed = tuple(Failure(id=name, cause=cause) for name, cause in failures.items())
    manifest.model_copy(update={"failures": listed}).write(parts.manifest)
    parts.manifest.replace(parts.out / MANIFEST)
