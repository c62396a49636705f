"""The three stages, trained by `convert` and `fit` as any user's are."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from tfnodule.conversion.convert import convert
from tfnodule.records.settings import RecordSettings, Source
from tfnodule.runs.run import Run
from tfnodule.settings import Augmentation, Settings
from tfnodule.training.fit import fit
from tfnodule.training.settings import CandidateSettings, FinderSettings, MalignancySettings
from tools.bundled.cohort import ANNOTATIONS, write_listing

CUBES = RecordSettings(records="candidates", cube_size=48, spacing_mm=0.8)
EPOCHS = 4
# Real nodules fill no fold of their own, so nothing stops early and the schedule runs to its end.
EVERYTHING: dict[str, Any] = {"validation_folds": (), "test_folds": (), "epochs": EPOCHS}


class Steps(Settings):
    """Of 32 examples, for each stage."""

    finder: int
    candidate: int
    malignancy: int


FOLD_STEPS = Steps(finder=6000, candidate=4000, malignancy=1000)
FINAL_STEPS = Steps(finder=16000, candidate=12000, malignancy=2000)


def train(scans: Path, folds: Collection[int], out: Path, steps: Steps) -> Run:
    """From those folds of the cohort in `scans`. Returns the last stage, with the others before it."""
    source = Source(layout="table", path=write_listing(scans, folds, out), annotations=scans / ANNOTATIONS)
    volumes = convert(source, RecordSettings(records="volumes"), out / "volumes")
    finder = fit(
        FinderSettings(steps_per_epoch=steps.finder // EPOCHS, **EVERYTHING), volumes.path, out / "finder"
    )
    cubes = convert(source, CUBES, out / "cubes", finder=finder.path)
    settings = CandidateSettings(
        scorer="focus",
        steps_per_epoch=steps.candidate // EPOCHS,
        learning_rate=1e-3,
        weight_decay=0.1,
        augmentation=Augmentation(scale=0.15),
        **EVERYTHING,
    )
    candidate = fit(settings, cubes.path, out / "candidate")
    settings = MalignancySettings(
        start_from=candidate.path,
        steps_per_epoch=steps.malignancy // EPOCHS,
        learning_rate=1e-3,
        weight_decay=0.1,
        balance=0,
        augmentation=Augmentation().turns_only(),  # Size and margin are most of the answer.
        **EVERYTHING,
    )
    malignancy = fit(settings, cubes.path, out / "malignancy")
    return Run(malignancy.path, malignancy.card, earlier=candidate)
