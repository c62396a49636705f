from pathlib import Path
from typing import Annotated, Any

from cyclopts import App

from tfnodule.commands.console import report_failures
from tfnodule.commands.options import FLATTENED, Spark, Workers, where
from tfnodule.errors import InputError
from tfnodule.records.settings import Source, Tables
from tfnodule.settings import PresetName

train = App("train", help="Train all of a method's stages in order.")


@train.command
def grid(
    annotated: Path,
    labelled: Path,
    /,
    *,
    out: Path,
    preset: PresetName = "small",
    denoiser: Path | None = None,
    tables: Annotated[Tables | None, FLATTENED] = None,
    workers: Workers = None,
    spark: Spark = None,
) -> int:
    """The grid method: detector, malignancy detector, nodule classifier and patient classifier.

    Args:
        annotated: A cohort with annotated nodules, such as LUNA16.
        labelled: A cohort with a label for each scan, such as KDSB.
        out: The folder for every stage's records and run. The whole model is `run` in it.
        preset: The paper's sizes and schedules, or small ones for a CPU.
        denoiser: A run that cleans each scan first.
    """
    from tfnodule.jobs import claim
    from tfnodule.runs.run import Run

    given, cleaner = dict(tables or {}), Run.open(denoiser) if denoiser else None
    sources = _source(annotated, annotations=given.pop("annotations", None)), _source(labelled, **given)

    from tfnodule.checks.runs import summarise
    from tfnodule.methods.grid import PRESETS, train_grid
    from tfnodule.methods.road import Road

    road = Road(out=out, workers=where(workers, spark))
    job = {"preset": preset, "pair of cohorts": sources, "denoiser": cleaner and cleaner.card.id}
    with claim(out, "train", job, work=["*/card.json"]):
        print(summarise(train_grid(road, *sources, PRESETS[preset], cleaner)).describe())
    return report_failures(road.failures)


def _source(path: Path, **tables: Any) -> Source:
    """Read now, since a fault in the second cohort should not come to light after days of training."""
    from tfnodule.cohorts.read import guess_layout, read_cohort

    if not (layout := guess_layout(path, tables.get("labels"), tables.get("label_name"))):
        raise InputError(f"{path}: is not LUNA16, LIDC-IDRI, KDSB or a cohort table")
    read_cohort(layout, path, **tables)
    return Source(layout=layout, path=path, **tables).absolute()
