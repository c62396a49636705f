"""`predict` over many scans. Each scan's result is saved as it comes, so a stopped batch goes on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from tfnodule.cohorts.ids import unique_ids
from tfnodule.cohorts.listing import read_scans
from tfnodule.cohorts.read import guess_layout
from tfnodule.cohorts.tables import Points, read_points
from tfnodule.errors import InputError
from tfnodule.files import footprint, sha256_of_file
from tfnodule.inference.model import load
from tfnodule.inference.outputs import REPORTS, RESULTS, TABLES, SavedResult, file_name, write_tables
from tfnodule.inference.report import write_report
from tfnodule.jobs import claim
from tfnodule.scans.read import read_scan
from tfnodule.workers import run_each


@dataclass(frozen=True)
class Request:
    id: str
    path: Path
    series: str | None
    patient: str = ""


@dataclass(frozen=True)
class Batch:
    results: list[SavedResult]
    failures: dict[str, str]
    """Each failed scan's cause, by its id."""


@dataclass(frozen=True, kw_only=True)
class _Job:
    model: Path
    finder: Path | None
    candidates: Path | None
    out: Path


def predict_batch(
    scans: Sequence[Path],
    out: Path,
    *,
    model: Path,
    finder: Path | None = None,
    candidates: Path | None = None,
    series: str | None = None,
    workers: int | None = None,
) -> Batch:
    """Writes the tables and reports for `scans`, which may also be one cohort table, into `out`."""
    runs = load(model, finder=finder).runs
    for run in runs:
        run.require_stages(listed_candidates=candidates is not None)
    if candidates:
        read_points(candidates)
    requests = _requests(scans, series)
    if len(requests) == 1 and not os.path.exists(
        requests[0].path
    ):  # A typing slip should not wait for a worker.
        raise InputError(f"{requests[0].path}: no such file or folder")
    settings = {
        "model": [stage.card.id for run in runs for stage in run.stages.values()],
        "candidate list": candidates and sha256_of_file(candidates),
    }
    with claim(out, "predict", settings, work=[f"{RESULTS}/*.json", f"{REPORTS}/*.html", *TABLES]):
        finished = _finished(out, requests)
        waiting = {request.id: request for request in requests if request.id not in finished}
        for name in waiting:
            _forget(out, name)
        work = partial(_predict_one, _Job(model=model, finder=finder, candidates=candidates, out=out))
        _, failures = run_each(work, waiting, "Predicting", workers=workers, done=len(finished))
        results = [
            SavedResult.read(_result_path(out, each.id)) for each in requests if each.id not in failures
        ]
        write_tables(out, results, failures)
    return Batch(results, failures)


def _requests(scans: Sequence[Path], series: str | None) -> list[Request]:
    if not scans:
        raise InputError("name at least one scan")
    if len(scans) == 1 and scans[0].is_file() and guess_layout(scans[0]) == "table":
        cases = read_scans(scans[0].absolute())
        return [Request(case.id, case.path, case.series or series, case.patient_name) for case in cases]
    paths = list(dict.fromkeys(Path(os.path.abspath(scan)) for scan in scans))
    return [Request(name, path, series) for name, path in zip(unique_ids(paths), paths, strict=True)]


def _result_path(out: Path, name: str) -> Path:
    return out / RESULTS / file_name(name, ".json")


def _forget(out: Path, name: str) -> None:
    """A scan that has changed must not keep its old result if it now fails."""
    _result_path(out, name).unlink(missing_ok=True)
    (out / REPORTS / file_name(name, ".html")).unlink(missing_ok=True)


def _finished(out: Path, requests: Sequence[Request]) -> set[str]:
    """The scans whose results still hold. A batch may grow, but never writes over another's results."""
    wanted, finished = {request.id: request for request in requests}, set()
    for result in map(SavedResult.read, (out / RESULTS).glob("[!.]*.json")):
        request = wanted.get(result.id)
        if request is None or (str(request.path), request.series) != (result.path, result.series):
            raise InputError(
                f"{out}: holds results for other scans, such as {result.path}; choose another --out"
            )
        if result.stamp == footprint(request.path).stamp:
            finished.add(result.id)
    return finished


def _predict_one(job: _Job, request: Request) -> None:
    stamp, scan = footprint(request.path).stamp, read_scan(request.path, series=request.series)
    listed = None
    if job.candidates:
        points, by_scan = _listed(job.candidates)
        rows = by_scan.get(scan.series_uid, by_scan.get(request.id))
        if rows is None:
            raise InputError(f"{job.candidates}: has no row for {scan.series_uid!r}")
        listed = points.centres_xyz[rows].tolist()
    prediction = _loaded(job.model, finder=job.finder).predict(
        scan, candidates_xyz=listed, patient=request.patient
    )
    write_report(job.out / REPORTS / file_name(request.id, ".html"), request.id, scan, prediction)
    result = SavedResult(
        id=request.id, path=str(request.path), series=request.series, stamp=stamp, prediction=prediction
    )
    result.write(_result_path(job.out, request.id))


_loaded = cache(load)


@cache
def _listed(table: Path) -> tuple[Points, dict[str, np.ndarray]]:
    points = read_points(table)
    return points, points.by_scan()
