from pathlib import Path
from typing import Annotated

from tfnodule.checks.settings import CheckSettings
from tfnodule.commands.console import complain
from tfnodule.commands.options import FLATTENED, Json, Workers
from tfnodule.errors import InputError


def check(
    *paths: Path,
    settings: Annotated[CheckSettings | None, FLATTENED] = None,
    workers: Workers = None,
    json: Json = False,
) -> int:
    """Say what a scan, cohort, record set or run holds, and what is wrong with it.

    Args:
        paths: Scans, cohort folders or tables, record sets, or runs.
    """
    from tfnodule.checks.paths import check_paths
    from tfnodule.checks.summary import as_json

    if not paths:
        raise InputError("name at least one scan, cohort, record set or run")
    summaries = check_paths(paths, settings or CheckSettings(), workers=workers)
    print(as_json(summaries) if json else "\n\n".join(summary.describe() for summary in summaries))
    if count := sum(len(summary.problems) for summary in summaries):
        complain(f"problems found: {count:,}")
    return 1 if count else 0
