"""`python -m tools.bundled LIDC SLICES LUNA16 WORK`, from the repository's root. Run again, it resumes."""

import logging
from pathlib import Path

import cyclopts

from tfnodule.runs.run import BUNDLED
from tools.bundled.cohort import ANNOTATIONS, Data, write_cohort

FOLDS = 2
COPIES = 16


def main(lidc: Path, slices: Path, luna16: Path, work: Path, /) -> None:
    """Cross-validate the bundled model, then train it on everything and put it in the package.

    Args:
        lidc: Whole LIDC-IDRI series, with their XML.
        slices: The nodules' slices: `nodules.csv` and its shards.
        luna16: LUNA16's `annotations.csv` and `annotations_excluded.csv`.
        work: A folder for the scans, records and runs on the way, and for `figures.json`.
    """
    from tools.bundled.bundle import Bundler, seen_in  # Workers load this file too, without TensorFlow.
    from tools.bundled.figures import judge
    from tools.bundled.stages import FINAL_STEPS, FOLD_STEPS, train

    data, scans, folds = Data(lidc, slices, FOLDS), work / "scans", set(range(FOLDS))
    if not (scans / ANNOTATIONS).exists():
        write_cohort(data, scans, copies=COPIES)
    runs = [train(scans, folds - {fold}, work / f"without{fold}", FOLD_STEPS) for fold in sorted(folds)]
    runs = [Bundler().bundle(run, run.path.with_name("bundled")) for run in runs]
    figures = judge(data, runs, luna16, work)
    figures.write(work / "figures.json")
    bundler = Bundler(
        {"candidate": figures.detection_calibration, "malignancy": figures.malignancy_calibration},
        seen_in(data),
    )
    bundler.bundle(train(scans, folds, work / "final", FINAL_STEPS), BUNDLED)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    cyclopts.run(main)
