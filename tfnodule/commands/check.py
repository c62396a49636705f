from pathlib import Path

from tfnodule.commands.console import complain
from tfnodule.commands.options import Json, Workers
from tfnodule.errors import InputError


def check(
    *paths: Path,
    sheet: Path | None = None,
    series: str | None = None,
    quick: bool = False,
    workers: Workers = None,
    json: Json = False,
) -> int:
    """Say what a scan, cohort, record set or run holds, and what is wrong with it.

    Args:
        paths: Scans, cohort folders or tables, record sets, or runs.
        sheet: A PNG file for a contact sheet: of lung masks for scans and cohorts, of cubes for records.
        series: The UID or number of the DICOM series to read, where a scan has several.
        quick: Read no pixels of a cohort, and no checksums of records.
    """
    from tfnodule.checks.paths import check_paths
    from tfnodule.checks.summary import as_json

    if not paths:
        raise InputError("name at least one scan, cohort, record set or run")
    summaries = check_paths(paths, sheet=sheet, series=series, quick=quick, workers=workers)
    print(as_json(summaries) if json else "\n\n".join(summary.describe() for summary in summaries))
    if count := sum(len(summary.problems) for summary in summaries):
        complain(f"problems found: {count:,}")
    return 1 if count else 0
