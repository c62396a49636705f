from pathlib import Path
from typing import Annotated

from tfnodule.commands.console import report_failures
from tfnodule.commands.options import FLATTENED, Spark, Workers, where
from tfnodule.errors import InputError
from tfnodule.inference.settings import PredictSettings


def predict(
    *scans: Path,
    out: Path,
    settings: Annotated[PredictSettings | None, FLATTENED] = None,
    workers: Workers = None,
    spark: Spark = None,
) -> int:
    """Find nodules in scans, and score each patient.

    Args:
        scans: DICOM folders, zips or image files; or one table with a `path` column.
        out: The folder for `findings.csv`, `patients.csv` and the reports.
    """
    from tfnodule.inference.batch import predict_batch

    batch = predict_batch(scans, out, settings or PredictSettings(), workers=where(workers, spark))
    if not batch.results and len(batch.failures) == 1:
        raise InputError(*batch.failures.values())
    for result in batch.results:
        found = result.prediction
        seen = ", seen in training" if found.seen_in_training else ""
        likely = sum(finding.is_likely for finding in found.findings)
        print(f"{result.id}: {found.score_name} {found.score:.3f}, likely nodules: {likely}{seen}")
    return report_failures(batch.failures)
