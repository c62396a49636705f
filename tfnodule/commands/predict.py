from pathlib import Path

from tfnodule.commands.console import report_failures
from tfnodule.commands.options import Workers
from tfnodule.errors import InputError


def predict(
    *scans: Path,
    out: Path,
    model: Path,
    finder: Path | None = None,
    candidates: Path | None = None,
    series: str | None = None,
    workers: Workers = None,
) -> int:
    """Find nodules in scans, and score each patient.

    Args:
        scans: DICOM folders, zips or image files; or one table with a `path` column.
        out: The folder for `findings.csv`, `patients.csv` and the reports.
        model: A run's or an ensemble's folder.
        finder: A finder, for a model that learnt from a list of candidates.
        candidates: A LUNA16 candidate file. Every row is scored, and nothing else.
        series: The UID or number of the DICOM series to read, where there are several.
    """
    from tfnodule.inference.batch import predict_batch

    batch = predict_batch(
        scans, out, model=model, finder=finder, candidates=candidates, series=series, workers=workers
    )
    if not batch.results and len(batch.failures) == 1:
        raise InputError(*batch.failures.values())
    for result in batch.results:
        found = result.prediction
        seen = ", seen in training" if found.seen_in_training else ""
        print(f"{result.id}: {found.score_name} {found.score:.3f}, findings: {len(found.findings)}{seen}")
    return report_failures(batch.failures)
