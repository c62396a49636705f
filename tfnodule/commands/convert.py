from pathlib import Path
from typing import Annotated

from tfnodule.commands.console import report_failures
from tfnodule.commands.options import FLATTENED, Spark, Workers, where
from tfnodule.records.settings import RecordSettings, Source, Tables
from tfnodule.settings import LayoutName


def convert(
    layout: LayoutName,
    source: Path,
    /,
    *,
    out: Path | None = None,
    finder: Path | None = None,
    denoiser: Path | None = None,
    settings: Annotated[RecordSettings | None, FLATTENED] = None,
    tables: Annotated[Tables | None, FLATTENED] = None,
    candidates: Path | None = None,
    mine: Path | None = None,
    workers: Workers = None,
    spark: Spark = None,
) -> int:
    """Turn a cohort of scans into sharded TFRecords.

    Args:
        layout: How the cohort is laid out.
        source: The cohort's folder, or its table.
        out: By default `tfrecords/COHORT-KIND`. It may be on `s3://` or `gs://`.
        finder: The run that proposes candidates, with any stages that re-rank them. By default
            the bundled model.
        denoiser: A run that cleans each scan first. By default the finder's, if it has one.
        candidates: A LUNA16 candidate file, to use in place of the finder's proposals.
        mine: A candidate run whose wrong negatives are to be kept first.
    """
    from tfnodule.checks.records import summarise
    from tfnodule.conversion import convert as conversion

    cohort = Source(layout=layout, path=source, candidates=candidates, **dict(tables or {}))
    records = conversion.convert(
        cohort,
        settings or RecordSettings(),
        out,
        finder=finder,
        denoiser=denoiser,
        mine=mine,
        workers=where(workers, spark),
    )
    print(summarise(records).describe())
    return report_failures({failure.id: failure.cause for failure in records.manifest.failures})
