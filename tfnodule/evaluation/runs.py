"""A run on held-out records: a classifier's scores, a finder's FROC, or a denoiser's error."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import numpy as np

from tfnodule.cohorts.tables import FINDINGS, POINT_HEADER, write_table
from tfnodule.errors import InputError
from tfnodule.evaluation.tables import evaluate_findings
from tfnodule.evaluation.verdict import Verdict, require_unseen
from tfnodule.files import write_text
from tfnodule.inference.pipeline import Pipeline
from tfnodule.inference.surveys import SHORTLIST, clusters
from tfnodule.jobs import exclusive
from tfnodule.metrics import plots
from tfnodule.metrics.classification import ClassificationMetrics
from tfnodule.metrics.denoising import NOISE_LEVELS_HU, DenoisingMetrics
from tfnodule.metrics.froc import FrocMetrics
from tfnodule.metrics.sheets import contact_sheet, cube_tile
from tfnodule.progress import progress_bar
from tfnodule.records import streams
from tfnodule.records.feeds import CubeFeed
from tfnodule.records.record_set import RecordSet
from tfnodule.runs.run import Run
from tfnodule.runs.signatures import Signature, signature
from tfnodule.scans.grid import Grid
from tfnodule.training.catalogue import settings_of
from tfnodule.training.scoring import Scores, examples
from tfnodule.training.task import Task
from tfnodule.training.tasks import task_for

METRICS, SCORES, NODULES, SCANS = "metrics.json", "scores.csv", "annotations.csv", "seriesuids.csv"
WORST_ERRORS = 16


def evaluate_run(run_path: Path, records_path: Path, out: Path | None = None) -> Verdict:
    """On its own cohort a run is judged on its test folds, and on another on every fold."""
    run, records = Run.open(run_path), RecordSet.open(records_path)
    card, manifest = run.card, records.manifest
    task = task_for(settings_of(card), records)
    run.require_fit(records, *manifest.settings.geometry, *["by_shape"] * card.data.settings.by_shape)
    if (card.data.finder or card.task == "detector") and card.data.finder != manifest.finder:
        raise InputError(f"{records.path}: was made with another finder than the one in {run.path}")
    if card.data.denoiser != manifest.denoiser:
        raise InputError(f"{records.path}: was not denoised as the records of {run.path} were")
    is_own = manifest.cohort == card.data.cohort
    folds = card.data.split.test if is_own else manifest.split.all
    out = out or run.path / ("evaluation" if is_own else f"evaluation-{records.path.resolve().name}")
    if not task.feed.count(folds):
        raise InputError(f"{records.path}: has no records in the test folds of {run.path}")
    scans = records.scans(folds)
    # A patient is seen if any of their scans is, in whichever fold and under whatever name.
    seen = {scan.patient for scan in manifest.scans if run.has_seen(scan.hashes)}
    unseen = {scan.id for scan in scans if scan.patient not in seen}
    advice = "" if unseen else run.advice_on_seen(scan.hashes for scan in scans)
    require_unseen(records.path, unseen=len(unseen), seen=len(scans), advice=advice)
    subject = "held-out phantoms" if manifest.phantom else "held-out patients"
    notes = ["these are phantoms, so the figures say nothing of patients"] * manifest.phantom
    if card.task == "finder":
        notes.append(f"this judges the best {SHORTLIST} proposals of each scan, and excludes no finding")
    if manifest.settings.records == "cells":
        notes.append(
            f"these figures are by cell, over the {'detected nodules' if manifest.finder else 'lungs'}"
        )
    if card.task in ("patient", "grid-patient") and card.label_meaning != manifest.label_meaning:
        notes.append(
            f"the run learnt {card.label_meaning!r}, and these labels say {manifest.label_meaning!r}"
        )
    with exclusive(out):
        judges: dict[str, Callable] = {"finder": _judge_finder, "denoiser": _judge_denoiser}
        metrics = judges.get(card.task, _judge_classifier)(run, task, folds, unseen, out, subject)
        verdict = Verdict(metrics=metrics, seen_in_training=len(scans) - len(unseen), notes=tuple(notes))
        write_text(out / METRICS, verdict.text(json=True) + "\n")
    return verdict


def _judge_classifier(
    run: Run, task: Task, folds: Collection[int], unseen: set[str], out: Path, subject: str
) -> ClassificationMetrics:
    network = run.load_network()
    every = task.scores(network, folds)
    assert every is not None
    kept = np.isin(every.scan_ids, list(unseen))
    if not kept.any():
        raise InputError(f"{task.records.path}: has no records of the held-out patients")
    scored = every.where(kept)
    rows = zip(
        scored.scan_ids,
        scored.patients,
        scored.scores,
        scored.labels.astype(int),
        scored.weights,
        strict=True,
    )
    write_table(out / SCORES, ["id", "patient", run.card.score_name, "truth", "weight"], rows)
    plots.plot_scores(scored.labels, scored.scores, out, weights=scored.weights, subject=subject)
    if isinstance(task.feed, CubeFeed):
        _draw_errors(signature(network), examples(task.feed, folds), every, kept, out, subject)
    return scored.metrics(run.card.threshold)


def _draw_errors(
    score: Signature, records: Iterable[dict], every: Scores, kept: np.ndarray, out: Path, subject: str
) -> None:
    tiles, worst = {}, _worst(every, kept)
    for index, record in enumerate(records):
        if index in worst and len(cubes := record["inputs"][0]):
            caption = (
                f"truth {every.labels[index]:.0f}, score {every.scores[index]:.3f}: {every.scan_ids[index]}"
            )
            each = score(*(values[None] for values in record["inputs"]))["candidate_scores"]
            tiles[index] = cube_tile(cubes[np.argmax(each)], caption)
    ranked = [tiles[index] for index in worst if index in tiles]
    contact_sheet(
        ranked, out / "worst-errors.png", title=f"Lowest positives and highest negatives: {subject}"
    )


def _worst(scored: Scores, kept: np.ndarray) -> list[int]:
    """Half from each class, since the rare one would otherwise take every place."""
    order = np.argsort(-np.abs(scored.labels - scored.scores), kind="stable")
    by_class = (order[(kept & (scored.labels == label))[order]] for label in (1, 0))
    return [int(index) for indices in by_class for index in indices[: WORST_ERRORS // 2]]


def _judge_denoiser(
    run: Run, task: Task, folds: Collection[int], unseen: set[str], out: Path, subject: str
) -> DenoisingMetrics:
    """On single patches. A scan's pixels come out better, as the mean of four."""
    network, records, rng = run.load_network(), task.records, np.random.default_rng(0)
    squares = []
    with streams.naming_damage(records):
        for record in streams.in_order(records, records.shards(folds)).as_numpy_iterator():
            if streams.scan_id(record) in unseen:
                clean = record["patches"].reshape(len(record["patches"]), -1)
                noisy = (clean + rng.normal(0, level, clean.shape) for level in NOISE_LEVELS_HU)
                squares.append([np.mean(np.square(network(each).numpy() - clean)) for each in noisy])
    errors_hu = np.sqrt(np.mean(squares, axis=0)).tolist()
    return DenoisingMetrics(scans=len(squares), noise_hu=NOISE_LEVELS_HU, error_hu=errors_hu)


def _judge_finder(
    run: Run, task: Task, folds: Collection[int], unseen: set[str], out: Path, subject: str
) -> FrocMetrics:
    pipeline, records = Pipeline(run), task.records
    found: list[list] = []
    nodules: list[list] = []
    volumes = streams.in_order(records, records.shards(folds)).as_numpy_iterator()
    with streams.naming_damage(records):
        for record in progress_bar(volumes, "Searching", total=records.count(folds), unit="scan"):
            if (scan_id := streams.scan_id(record)) in unseen:
                spacing = (records.manifest.settings.spacing_mm,) * 3
                grid = Grid(shape=record["ct"].shape, spacing=spacing, origin_xyz=record["origin_xyz"])
                mask = np.unpackbits(record["lung_bits"], count=record["ct"].size).reshape(grid.shape)
                findings = clusters(pipeline.probability_map(record["ct"], mask, grid))
                found += ([scan_id, *each.centre_xyz, each.probability] for each in findings)
                nodules += ([scan_id, *nodule] for nodule in record["nodules"].tolist())
    write_table(out / FINDINGS, [*POINT_HEADER, "probability"], found)
    write_table(out / NODULES, [*POINT_HEADER, "diameter_mm"], nodules)
    write_table(out / SCANS, ["seriesuid"], zip(sorted(unseen)))
    return judge_findings(out, subject)


def judge_findings(folder: Path, subject: str) -> FrocMetrics:
    """From the three tables of a finder's evaluation."""
    metrics = evaluate_findings(folder / FINDINGS, folder / NODULES, None, folder / SCANS).metrics
    assert isinstance(metrics, FrocMetrics)
    plots.plot_froc(metrics, folder / "froc.png", title=f"FROC: {subject}")
    return metrics
