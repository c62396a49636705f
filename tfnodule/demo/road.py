"""The demo: the same functions that the commands call, in the order in which a user would."""

import logging
import time
from pathlib import Path

from joblib import cpu_count

from tfnodule.cluster import Cluster
from tfnodule.cohorts.phantoms import write_kdsb, write_luna16
from tfnodule.demo.recipes import METHODS
from tfnodule.demo.settings import DemoSettings
from tfnodule.errors import InputError
from tfnodule.evaluation.runs import evaluate_run
from tfnodule.inference.batch import predict_batch
from tfnodule.inference.export import export
from tfnodule.inference.settings import PredictSettings
from tfnodule.jobs import claim
from tfnodule.methods.road import Road
from tfnodule.metrics.classification import ClassificationMetrics
from tfnodule.metrics.results import figure_text
from tfnodule.records.record_set import RecordSet
from tfnodule.records.settings import Source
from tfnodule.runs.run import Run
from tfnodule.settings import Settings

ANNOTATED_SHARE = 0.2
"""The size of the cohort with annotated nodules, against that of the cohort with labels only."""
PREDICTED_SCANS = 3
logger = logging.getLogger(__name__)


class DemoSummary(Settings):
    settings: DemoSettings
    data: str = "generated phantoms: these figures say nothing of patients"
    test_patients: int
    auc: float | None
    auc_interval: tuple[float, float] | None
    log_loss: float
    base_rate_log_loss: float
    seconds: float

    def describe(self) -> str:
        return (
            f"On {self.test_patients} unseen phantoms: AUC {figure_text(self.auc, self.auc_interval)}, "
            f"log-loss {self.log_loss:.3f} (base rate {self.base_rate_log_loss:.3f}).\n"
            f"It took {self.seconds:.0f} s. These are phantoms, so the figures say nothing of patients."
        )


def run_demo(settings: DemoSettings, out: Path, cluster: Cluster | None = None) -> DemoSummary:
    """Every step resumes, so the demo does too."""
    started = time.monotonic()
    with claim(
        out,
        "demo",
        {"settings": settings},
        work=["phantoms/[!.]*", "run", "records", "summary.json"],
        also=["saved_model"],
    ):
        annotated, labelled = _cohorts(settings, out / "phantoms")
        METHODS[settings.method](
            Road(out=out, seed=settings.seed, epochs=settings.epochs, workers=cluster), annotated, labelled
        )

        logger.info("Evaluating, exporting and predicting.")
        metrics = evaluate_run(out / "run", out / "records").metrics
        assert isinstance(metrics, ClassificationMetrics)
        run, records = Run.open(out / "run"), RecordSet.open(out / "records")
        if not (out / "saved_model" / "1").exists():
            export([run], out / "saved_model")
        unseen = records.scans(run.card.data.split.test)[:PREDICTED_SCANS]
        scans = [labelled.path / "stage1" / scan.id for scan in unseen]
        batch = predict_batch(
            scans, out / "predictions", PredictSettings(model=run.path), workers=cluster or 1
        )
        for cause in batch.failures.values():
            raise InputError(cause)
        summary = DemoSummary(
            settings=settings,
            test_patients=metrics.count,
            auc=metrics.auc,
            auc_interval=metrics.intervals.get("auc"),
            log_loss=metrics.log_loss,
            base_rate_log_loss=metrics.base_rate_log_loss,
            seconds=time.monotonic() - started,
        )
        summary.write(out / "summary.json")
    logger.info("The run, its records, the SavedModel and some reports are in %s.", out)
    return summary


def _cohorts(settings: DemoSettings, folder: Path) -> tuple[Source, Source]:
    """As in real life, some patients have annotated nodules, and others, many more, only a label."""
    annotated, labelled = (
        Source(layout="luna16", path=folder / "luna16"),
        Source(layout="kdsb", path=folder / "kdsb"),
    )
    cohorts = (
        (annotated, write_luna16, max(10, round(ANNOTATED_SHARE * settings.patients))),
        (labelled, write_kdsb, settings.patients),
    )
    for number, (source, write, count) in enumerate(cohorts):
        if not source.path.exists():
            seed = 2 * settings.seed + number
            write(
                source.path,
                count=count,
                seed=seed,
                workers=cpu_count(),
                shuffle_labels=settings.shuffle_labels,
            )
    return annotated, labelled
