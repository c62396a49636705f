"""A classifier's scores on held-out records, for calibration and evaluation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np

from tfnodule.candidates.cells import Scaled, crops_over, stitched
from tfnodule.metrics.classification import ClassificationMetrics, classification_metrics
from tfnodule.progress import progress_bar
from tfnodule.records import streams
from tfnodule.records.cell_crops import CellFeed
from tfnodule.records.feeds import ClassifierFeed, Folds
from tfnodule.runs.signatures import Signature
from tfnodule.scans.grid import Grid

CELL_DECIMALS = 3


@dataclass(frozen=True, eq=False)
class Scores:
    """An entry for each record, in the order of `examples`, or for each cell."""

    scan_ids: np.ndarray
    patients: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    scores: np.ndarray

    def where(self, kept: np.ndarray) -> Self:
        return replace(self, **{name: values[kept] for name, values in vars(self).items()})

    def metrics(self, threshold: float) -> ClassificationMetrics:
        weights = None if (self.weights == 1).all() else self.weights
        return classification_metrics(
            self.labels, self.scores, patients=self.patients, weights=weights, threshold=threshold
        )


def examples(feed: ClassifierFeed, folds: Folds) -> Iterator[dict[str, Any]]:
    with streams.naming_damage(feed.records):
        yield from feed.to_score(folds).prefetch(2).as_numpy_iterator()


def score_records(score: Signature, feed: ClassifierFeed, folds: Folds) -> Scores:
    patients = {scan.id: scan.patient for scan in feed.records.manifest.scans}
    stream = iter(_counted(examples(feed, folds), feed.held_out_count(folds)))
    rows = []
    while batch := list(islice(stream, feed.scored_at_once)):
        inputs = zip(*(record["inputs"] for record in batch), strict=True)
        scores = score(*map(np.stack, inputs))["score"].numpy()[:, 0]
        for record, value in zip(batch, scores, strict=True):
            scan_id = streams.scan_id(record)
            rows.append((scan_id, patients[scan_id], record["label"], record["weight"], value))
    return Scores(*map(np.array, zip(*rows, strict=True)))


def score_cells(score: Signature, feed: CellFeed, folds: Folds) -> Scores:
    """Stitched over the crops that `predict` would take. A scan's equal cells share an entry, by weight.

    A detector is judged on each lung cell. A malignancy detector is judged on the detected ones, or it would
    be right nearly everywhere without telling benign from malignant.
    """
    records, parts = feed.records, []
    patients = {scan.id: scan.patient for scan in records.manifest.scans}
    classes = 2 + feed.nodules_only
    with streams.naming_damage(records):
        volumes = streams.in_order(records, records.shards(folds)).as_numpy_iterator()
        for record in _counted(volumes, records.count(folds)):
            cells, lung, scan_id = record["cells"], record["lung"] > 0, streams.scan_id(record)
            grid = Grid.around((0, 0, 0), shape=record["ct"].shape, spacing_mm=1)
            crops = crops_over(cells > 0 if feed.nodules_only else lung)
            outputs = Scaled(ct=record["ct"], grid=grid, lung=lung).scored(
                lambda batch: score(batch)["cells"].numpy(), crops
            )
            mean = stitched(outputs, crops, (*cells.shape, classes))
            if feed.nodules_only:
                judged, scores = cells > 0, mean[..., 2] / mean[..., 1:].sum(axis=-1).clip(1e-12)
            else:
                judged, scores = lung | (cells > 0), mean[..., 1] * lung
            pairs = [cells[judged] == classes - 1, scores[judged].astype(float).round(CELL_DECIMALS)]
            (labels, scores), counts = np.unique(pairs, axis=1, return_counts=True)
            names = (np.full(len(scores), name, object) for name in (scan_id, patients[scan_id]))
            parts.append((*names, labels, counts.astype(float), scores))
    return Scores(*map(np.concatenate, zip(*parts, strict=True)))


def _counted(records: Iterator, total: int) -> Iterable[dict[str, Any]]:
    return progress_bar(records, "Scoring", total=total, unit="record", leave=False)
