"""A classifier's scores on held-out records, for calibration and evaluation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from tfnodule.metrics.classification import ClassificationMetrics, classification_metrics
from tfnodule.progress import progress_bar
from tfnodule.records import streams
from tfnodule.records.feeds import CandidateFeed, Feed, Folds
from tfnodule.runs.signatures import Signature

CANDIDATES_PER_CALL = 32


@dataclass(frozen=True, eq=False)
class Scores:
    """An entry for each record, in the order of `examples`."""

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


def examples(feed: Feed, folds: Folds) -> Iterator[dict[str, np.ndarray]]:
    """Patients or candidates in one form: each has `id`, `label`, `weight`, and `cubes` of any number."""
    if isinstance(feed, CandidateFeed):
        stream = feed.labelled(folds).map(lambda record: record | {"cubes": record["cube"][None]})
    else:
        stream = streams.in_order(feed.records, feed.records.shards(folds)).map(
            lambda record: record | {"weight": 1.0}
        )
    with streams.naming_damage(feed.records):
        yield from stream.prefetch(2).as_numpy_iterator()


def score_records(score: Signature, feed: Feed, folds: Folds) -> Scores:
    patients = {scan.id: scan.patient for scan in feed.records.manifest.scans}
    at_once = CANDIDATES_PER_CALL if isinstance(feed, CandidateFeed) else 1
    stream = iter(
        progress_bar(examples(feed, folds), "Scoring", total=feed.count(folds), unit="record", leave=False)
    )
    rows = []
    while batch := list(islice(stream, at_once)):
        scores = score(np.stack([record["cubes"] for record in batch]))["score"].numpy()[:, 0]
        for record, value in zip(batch, scores, strict=True):
            scan_id = streams.scan_id(record)
            rows.append((scan_id, patients[scan_id], record["label"], record["weight"], value))
    return Scores(*map(np.array, zip(*rows, strict=True)))
