from pathlib import Path

from cyclopts import App

from tfnodule.commands.console import report_failures
from tfnodule.commands.options import Spark, Workers, where
from tfnodule.errors import InputError
from tfnodule.records.settings import Source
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
    workers: Workers = None,
    spark: Spark = None,
) -> int:
    """The grid method: detector, malignancy detector, nodule classifier and patient classifier.

    Args:
        annotated: A cohort with annotated nodules, such as LUNA16.
        labelled: A cohort with a label for each scan, such as KDSB.
        out: The folder for every stage's records and run. The whole model is `run` in it.
        preset: The paper's sizes and schedules, or small ones for a CPU.
    """
    sources = _source(annotated), _source(labelled)

    from tfnodule.checks.runs import summarise
    from tfnodule.methods.grid import PRESETS, train_grid
    from tfnodule.methods.road import Road

    road = Road(out=out, workers=where(workers, spark))
    print(summarise(train_grid(road, *sources, PRESETS[preset])).describe())
    return report_failures(road.failures)


def _source(path: Path) -> Source:
    """Read now, since a fault in the second cohort should not come to light after days of training."""
    from tfnodule.cohorts.read import guess_layout, read_cohort

    if not (layout := guess_layout(path)):
        raise InputError(f"{path}: is not LUNA16, LIDC-IDRI, KDSB or a cohort table")
    read_cohort(layout, path)
    return Source(layout=layout, path=path)
