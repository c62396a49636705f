"""The model card's figures, and the calibration, from the fold that each model never saw."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score

from tfnodule.cohorts.outlines import FEWEST_READERS
from tfnodule.cohorts.tables import FINDINGS, POINT_HEADER, read_points, write_table
from tfnodule.inference.pipeline import Pipeline
from tfnodule.metrics.calibration import Calibration
from tfnodule.metrics.classification import ClassificationMetrics, classification_metrics
from tfnodule.metrics.froc import FrocMetrics, froc_metrics, inside
from tfnodule.progress import progress_bar
from tfnodule.runs.run import Run
from tfnodule.scans.read import read_scan
from tfnodule.settings import Settings
from tools.bundled.cohort import Data
from tools.bundled.columns import column


class Figures(Settings):
    detection: FrocMetrics
    """Of each whole scan's 20 findings."""
    detection_calibration: Calibration
    malignancy: ClassificationMetrics
    malignancy_calibration: Calibration
    malignancy_auc_by_maker: dict[str, float]
    diameter: ClassificationMetrics
    gain_interval: tuple[float, float]
    """95%, of the scorer's AUC less the diameter's, from resampling the patients."""


def judge(data: Data, runs: Sequence[Run], luna16: Path, out: Path) -> Figures:
    """`runs[k]` never saw fold k."""
    pipelines = [Pipeline(run) for run in runs]
    return Figures(**_detection(data, pipelines, luna16, out), **_malignancy(data, pipelines))


def _detection(data: Data, pipelines: Sequence[Pipeline], luna16: Path, out: Path) -> dict:
    rows: list[list] = []
    for case in progress_bar(data.cases, "Searching", unit="scan"):
        pipeline = pipelines[data.fold_of(case.patient)]
        found = pipeline.predict(pipeline.survey(read_scan(case.path, series=case.series)), None).findings
        rows += ([case.id, *each.centre_xyz, each.probability] for each in found)
    write_table(out / FINDINGS, [*POINT_HEADER, "probability"], rows)
    findings = read_points(out / FINDINGS, "probability")
    nodules, excluded = (
        read_points(luna16 / name, "diameter_mm") for name in ("annotations.csv", "annotations_excluded.csv")
    )
    is_nodule, is_excluded = np.zeros((2, len(findings)), bool)
    for scan, own in findings.by_scan().items():
        for marks, table in ((is_nodule, nodules), (is_excluded, excluded)):
            spheres = np.flatnonzero(table.seriesuids == scan)
            marks[own] = inside(findings.centres_xyz[own], table, spheres).any(axis=1)
    judged = is_nodule | ~is_excluded
    return {
        "detection": froc_metrics(findings, nodules, excluded, [case.id for case in data.cases]),
        "detection_calibration": Calibration.fit(is_nodule[judged], findings.values[judged]),
    }


def _malignancy(data: Data, pipelines: Sequence[Pipeline]) -> dict:
    rows = []
    for fold, pipeline in enumerate(pipelines):
        for stack in progress_bar(data.stacks(fold, FEWEST_READERS), "Rating", unit="nodule"):
            if (label := stack.nodule(np.zeros(3)).malignant) is not None:
                scan, (nodule,) = column([stack], np.random.default_rng(0))
                (score,) = pipeline.scores("malignancy", pipeline.survey(scan), [nodule.centre_xyz])
                rows.append((label, score, stack.diameter_mm, stack.patient, stack.maker))
    labels, scores, diameters_mm, patients, makers = map(np.array, zip(*rows, strict=True))
    names, patient_of_row = np.unique(patients, return_inverse=True)

    def gain(drawn: np.ndarray) -> float:
        weights = np.bincount(drawn, minlength=len(names))[patient_of_row]
        ours, theirs = (roc_auc_score(labels, each, sample_weight=weights) for each in (scores, diameters_mm))
        return ours - theirs

    spread = bootstrap([np.arange(len(names))], gain, n_resamples=1000, method="percentile", rng=0)
    return {
        "malignancy": classification_metrics(labels, scores, patients=patients),
        "malignancy_calibration": Calibration.fit(labels, scores),
        "malignancy_auc_by_maker": {
            maker: roc_auc_score(labels[makers == maker], scores[makers == maker])
            for maker in np.unique(makers)
        },
        "diameter": classification_metrics(labels, diameters_mm / diameters_mm.max(), patients=patients),
        "gain_interval": tuple(spread.confidence_interval),
    }
