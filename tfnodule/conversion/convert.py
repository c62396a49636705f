"""A cohort to a record set. Run again, it does only the scans that are missing, failed ones included."""

import logging
from dataclasses import replace
from pathlib import Path

from tfnodule.cluster import Cluster
from tfnodule.cohorts.cohort import Case
from tfnodule.cohorts.footprint import footprint
from tfnodule.conversion.parts import PARTS, Parts
from tfnodule.conversion.plan import Plan
from tfnodule.conversion.scan_job import ScanJob, Stage, convert_scan
from tfnodule.errors import InputError
from tfnodule.files import remove, remove_drafts
from tfnodule.jobs import claim
from tfnodule.records.manifest import Failure, Manifest, ScanEntry
from tfnodule.records.record_set import MANIFEST, RecordSet
from tfnodule.records.settings import RecordSettings, Source
from tfnodule.runs.run import BUNDLED, DENOISER, EARLIER, Run, copy_stages
from tfnodule.storage import located
from tfnodule.workers import Workers, run_each

DEFAULT_FOLDER = Path("tfrecords")
logger = logging.getLogger(__name__)


def convert(
    source: Source,
    settings: RecordSettings,
    out: Path | None = None,
    *,
    finder: Path | None = None,
    denoiser: Path | None = None,
    mine: Path | None = None,
    workers: Workers = None,
) -> RecordSet:
    """Scans that fail are listed in the manifest. If all do, there is no record set and this raises."""
    if finder is None and settings.has_candidates and not (source.candidates or settings.by_shape):
        finder = BUNDLED
    plan = Plan.make(
        source,
        settings,
        finder=Run.open(finder).as_finder() if finder else None,
        denoiser=Run.open(denoiser) if denoiser else None,
        mine=Run.open(mine) if mine else None,
    )
    for note in plan.manifest.notes:
        logger.info("Note: %s", note)
    parts = Parts(located(out) if out else DEFAULT_FOLDER / f"{plan.name}-{settings.records}")
    with claim(
        parts.out,
        "convert",
        plan.job,
        work=[MANIFEST, "*.tfrecord", f"{PARTS}/[!.]*.json"],
        also=[EARLIER, DENOISER],
    ):
        manifest = _packed_so_far(parts) or plan.manifest
        packed = {scan.id for scan in manifest.scans}
        cases = [case for case in plan.cases if case.id not in packed]
        _refuse_changed(manifest, plan, parts)
        if cases or parts.manifest.exists():
            failures = _convert_scans(plan, cases, parts, workers)
            _finish(manifest, [case for case in cases if case.id not in failures], failures, parts, workers)
        remove(parts.folder)
        remove_drafts(parts.out)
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


def _convert_scans(plan: Plan, cases: list[Case], parts: Parts, workers: Workers) -> dict[str, str]:
    jobs, sizes, out = {}, [], parts.out.absolute()  # An executor has a working folder of its own.
    for case in cases:
        size, stamp = footprint(case.path)
        if parts.entry(case.id).exists() and ScanEntry.read(parts.entry(case.id)).stamp == stamp:
            continue
        sizes.append(size)
        jobs[case.id] = ScanJob(
            case=replace(case, path=case.path.absolute()),
            stamp=stamp,
            settings=plan.manifest.settings,
            parts=Parts(out),
            finder=Stage(out / EARLIER, plan.finder.card.id) if plan.finder else None,
            denoiser=Stage(out / DENOISER, plan.denoiser.card.id) if plan.denoiser else None,
            mine=Stage(plan.mine.path.absolute(), plan.mine.card.id) if plan.mine else None,
            listed=plan.listed.get(case.id),
        )
    logger.info(
        "Converting %s scans into %s: %s.", f"{len(jobs):,}", parts.out, plan.check_disk(parts.out, sizes)
    )
    if not (parts.out / MANIFEST).exists():
        copy_stages(plan.finder, plan.denoiser, parts.out)
    return run_each(
        convert_scan, jobs, "Converting", workers=workers, out=out, done=len(plan.cases) - len(jobs)
    )[1]


def _finish(
    manifest: Manifest, converted: list[Case], failures: dict[str, str], parts: Parts, workers: Workers
) -> None:
    for fold in sorted({case.fold for case in converted}):
        entries = [ScanEntry.read(parts.entry(case.id)) for case in converted if case.fold == fold]
        manifest = parts.pack(manifest, entries, fold, workers if isinstance(workers, Cluster) else None)
    if not manifest.scans:
        first = next(iter(failures.values()))
        raise InputError(f"none of the {len(failures):,} scans could be converted; the first: {first}")
    listed = tuple(Failure(id=name, cause=cause) for name, cause in failures.items())
    manifest.model_copy(update={"failures": listed}).write(parts.manifest)
    parts.manifest.replace(parts.out / MANIFEST)
