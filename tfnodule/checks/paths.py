"""Tells what a path holds, and checks it as that."""

from collections.abc import Sequence
from pathlib import Path

from tfnodule.checks import runs
from tfnodule.checks.records import check_records
from tfnodule.checks.scans import check_cohort, check_scan
from tfnodule.checks.settings import CheckSettings
from tfnodule.checks.summary import Summary
from tfnodule.cohorts.read import guess_layout
from tfnodule.errors import InputError
from tfnodule.jobs import JOB
from tfnodule.metrics.sheets import contact_sheet
from tfnodule.records.record_set import MANIFEST
from tfnodule.runs.run import CARD, ENSEMBLE, NETWORK, Run
from tfnodule.storage import is_remote, located


def check_paths(
    paths: Sequence[Path], settings: CheckSettings, *, workers: int | None = None
) -> list[Summary]:
    """A lone path that cannot be read at all raises. Among several, that is its problem."""
    summaries = []
    for path in paths:
        try:
            summaries.append(_check(located(path), settings, workers))
        except InputError as error:
            if len(paths) == 1:
                raise
            summaries.append(Summary(path=path, kind="unusable", problems=[str(error)]))
    if sheet := settings.sheet:
        tiles = [tile for summary in summaries for tile in summary.tiles]
        if not tiles:
            raise InputError(
                f"{sheet}: there is nothing to draw; a sheet shows scans that were read, or records"
            )
        contact_sheet(tiles, sheet, title=", ".join(path.absolute().name for path in paths)[:100])
    return summaries


def _check(path: Path, settings: CheckSettings, workers: int | None) -> Summary:
    if (path / ENSEMBLE).is_file():
        return runs.summarise_ensemble(path)
    if (path / CARD).is_file() or (path / NETWORK).is_file():
        return runs.summarise(Run.open(path))
    if any(path.glob("*.tfrecord")) or ((path / JOB).is_file() and (path / MANIFEST).is_file()):
        return check_records(path, quick=settings.quick, draw=bool(settings.sheet))
    if (path / JOB).is_file():
        raise InputError(f"{path}: is a command's output, but no finished run or record set")
    if is_remote(path):
        raise InputError(f"{path}: has no {MANIFEST}, and only records can lie on object storage")
    if layout := guess_layout(path, settings.labels, settings.label_name):
        return check_cohort(layout, path, settings, workers)
    return check_scan(path, series=settings.series, draw=bool(settings.sheet))
