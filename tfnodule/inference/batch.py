"""`predict` over many scans. Each scan's result is saved as it comes, so a stopped batch goes on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from tfnodule.cohorts.folders import absolute
from tfnodule.cohorts.footprint import footprint
from tfnodule.cohorts.ids import unique_ids
from tfnodule.cohorts.listing import read_scans
from tfnodule.cohorts.read import guess_layout
from tfnodule.cohorts.tables import Points, read_points
from tfnodule.errors import InputError
from tfnodule.files import remove_drafts, sha256_of_file, sha256_of_text
from tfnodule.inference.model import Model, load
from tfnodule.inference.outputs import (
    FAILURES,
    LABEL_MAPS,
    MARKUPS,
    REPORTS,
    RESULTS,
    SUFFIXES,
    TABLES,
    SavedResult,
    scan_file,
    write_tables,
)
from tfnodule.inference.report import write_report
from tfnodule.inference.settings import PredictSettings
from tfnodule.inference.viewers import write_label_map, write_markups
from tfnodule.jobs import claim
from tfnodule.scans.read import read_scan
from tfnodule.workers import Workers, run_each


@dataclass(frozen=True)
class Request:
    id: str
    path: Path
    series: str | None
    patient: str = ""

    def stamp(self) -> str:
        """Changes when a saved result no longer holds."""
        return sha256_of_text(footprint(self.path).stamp, self.patient)[:16]


@dataclass(frozen=True)
class Batch:
    results: list[SavedResult]
    failures: dict[str, str]
    """Each failed scan's cause, by its id."""


def predict_batch(
    scans: Sequence[Path], out: Path, settings: PredictSettings, *, workers: Workers = None
) -> Batch:
    """Writes the tables and reports for `scans`, which may also be one cohort table, into `out`."""
    runs = load(settings.model, finder=settings.finder, server=settings.server).runs
    candidates = settings.candidates
    for run in runs:
        run.require_stages(listed_candidates=candidates is not None)
    if candidates:
        read_points(candidates)
    requests = _requests(scans, settings.series)
    job = {
        "model": [stage.card.id for run in runs for stage in run.stages.values()],
        "candidate list": candidates and sha256_of_file(candidates),
        "--features": settings.features,
    }
    with claim(
        out,
        "predict",
        job,
        work=[*(f"{folder}/*{suffix}" for folder, suffix in SUFFIXES.items()), *TABLES],
        also=[FAILURES],
    ):
        finished = _finished(out, requests, label_maps=settings.label_maps)
        waiting = {request.id: request for request in requests if request.id not in finished}
        # A changed scan must not keep its old result if it now fails.
        for name, folder in product(waiting, SUFFIXES):
            scan_file(out, folder, name).unlink(missing_ok=True)
        work = partial(_predict_one, settings.absolute(), sha256_of_text(job), out.absolute())
        _, failures = run_each(
            work,
            waiting,
            "Predicting",
            workers=workers,
            out=out,
            done=len(finished),
            networks=not settings.server,
        )
        for folder in SUFFIXES:
            remove_drafts(out / folder)
        scored = [each.id for each in requests if each.id not in failures]
        results = [SavedResult.read(scan_file(out, RESULTS, name)) for name in scored]
        write_tables(out, results, failures)
    return Batch(results, failures)


def _requests(scans: Sequence[Path], series: str | None) -> list[Request]:
    if not scans:
        raise InputError("name at least one scan")
    if len(scans) == 1 and scans[0].is_file() and guess_layout(scans[0]) == "table":
        cases = read_scans(scans[0].absolute())
        return [Request(case.id, case.path, case.series or series, case.patient_name) for case in cases]
    paths = list(dict.fromkeys(map(absolute, scans)))
    if len(paths) == 1 and not os.path.exists(paths[0]):  # A typing slip should not wait for a worker.
        raise InputError(f"{paths[0]}: no such file or folder")
    return [Request(name, path, series) for name, path in zip(unique_ids(paths), paths, strict=True)]


def _finished(out: Path, requests: Sequence[Request], *, label_maps: bool) -> set[str]:
    """The scans whose results still hold. A batch may grow, but never writes over another's results."""
    wanted, finished = {request.id: request for request in requests}, set()
    for result in map(SavedResult.read, (out / RESULTS).glob("[!.]*.json")):
        request = wanted.get(result.id)
        if request is None or (str(request.path), request.series) != (result.path, result.series):
            raise InputError(
                f"{out}: holds results for other scans, such as {result.path}; choose another --out"
            )
        is_whole = not label_maps or scan_file(out, LABEL_MAPS, result.id).exists()
        if is_whole and result.stamp == request.stamp():
            finished.add(result.id)
    return finished


def _predict_one(settings: PredictSettings, job: str, out: Path, request: Request) -> None:
    stamp, scan = request.stamp(), read_scan(request.path, series=request.series)
    listed = None
    if settings.candidates:
        points, by_scan = _listed(settings.candidates, job)
        rows = by_scan.get(scan.series_uid, by_scan.get(request.id))
        if rows is None:
            raise InputError(f"{settings.candidates}: has no row for {scan.series_uid!r}")
        listed = points.centres_xyz[rows].tolist()
    model = _loaded(settings, job)
    prediction = model.predict(
        scan, candidates_xyz=listed, patient=request.patient, features=settings.features
    )
    write_report(scan_file(out, REPORTS, request.id), request.id, scan, prediction)
    write_markups(scan_file(out, MARKUPS, request.id), prediction.findings)
    if settings.label_maps:
        write_label_map(
            scan_file(out, LABEL_MAPS, request.id), prediction.findings, scan.stored_grid or scan.grid
        )
    result = SavedResult(
        id=request.id, path=str(request.path), series=request.series, stamp=stamp, prediction=prediction
    )
    result.write(scan_file(out, RESULTS, request.id))


# A Spark executor outlives a job, so these are kept by the job as well as by the path.


@lru_cache(maxsize=1)
def _loaded(settings: PredictSettings, job: str) -> Model:
    return load(settings.model, finder=settings.finder, server=settings.server)


@lru_cache(maxsize=1)
def _listed(table: Path, job: str) -> tuple[Points, dict[str, np.ndarray]]:
    points = read_points(table)
    return points, points.by_scan()
