"""A keras-tuner search in which each trial is an ordinary run.

keras-tuner's own state can be cut short by a kill, so it is not kept. The seeded search is replayed instead,
and a trial that has already ended answers at once.
"""

import json
import logging
import math
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import keras_tuner
from keras_tuner.engine.trial import TrialStatus

from tfnodule.cohorts.tables import write_table
from tfnodule.errors import InputError, TrainingError
from tfnodule.files import atomic, remove, write_text
from tfnodule.jobs import claim
from tfnodule.metrics.calibration import Calibration
from tfnodule.runs.run import BEST, Run
from tfnodule.training.callbacks import HISTORY
from tfnodule.training.fit import fit
from tfnodule.training.hypermodel import HyperModel
from tfnodule.training.preparing import job_of, prepare
from tfnodule.training.settings import FitSettings, SearchSettings

TRIALS, FAILURE = "trials", "failure.txt"
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    values: dict[str, object]
    folder: Path
    loss: float | None = None
    failure: str | None = None


def tune(settings: FitSettings, search: SearchSettings, records: Path, out: Path) -> tuple[Run, list[Trial]]:
    """The best trial's run, copied to `out/best`, and all the trials. It raises if none gave a run."""
    hypermodel, space = HyperModel(settings, records), keras_tuner.HyperParameters()
    task = prepare(settings, hypermodel.records)
    if not task.feed.count(task.split.validation):
        raise InputError(f"{records}: has no records in the validation folds, by which trials are compared")
    hypermodel.settings_for(space)
    if not space.space:
        raise InputError("every setting that could be searched is given, so there is nothing to tune")
    job = job_of(task) | {"search": search, "search space": sorted(space.values)}
    with (
        claim(out, "tune", job, work=[BEST, f"{TRIALS}/*"], also=["trials.csv"]),
        tempfile.TemporaryDirectory() as scratch,
    ):
        oracle = _oracle(search, space, settings)
        # The tuner only gives the oracle somewhere to write.
        keras_tuner.Tuner(oracle, hypermodel=lambda _: None, directory=scratch)
        trials = _search(oracle, hypermodel, search.trials, out / TRIALS)
        names = [each.name for each in space.space]
        rows = ([t.folder.name, t.loss, *map(t.values.get, names), t.failure] for t in trials)
        write_table(out / "trials.csv", ["trial", "validation_loss", *names, "failure"], rows)
        losses = {trial.folder: trial.loss for trial in trials if trial.loss is not None}
        if not losses:
            remove(out / TRIALS)  # The cause may pass, as a busy GPU does.
            raise TrainingError(f"all {len(trials)} trials failed; the first: {trials[0].failure}")
        with atomic(out / BEST) as draft:
            shutil.copytree(min(losses, key=losses.__getitem__), draft)
            remove(out / BEST)
    return Run.open(out / BEST), trials


def _oracle(
    search: SearchSettings, space: keras_tuner.HyperParameters, settings: FitSettings
) -> keras_tuner.Oracle:
    shared = {
        "objective": keras_tuner.Objective("loss", "min"),
        "hyperparameters": space,
        "seed": settings.seed + 1,  # keras-tuner takes 0 for no seed.
        "max_consecutive_failed_trials": search.trials + 1,
    }
    if search.algorithm == "hyperband":
        # As many rounds as let a whole bracket fit, so that its winner always trains for all the epochs.
        span = 1
        while 3 * span <= settings.epochs and (9 * span - 1) // 2 <= search.trials:
            span *= 3
        return keras_tuner.oracles.HyperbandOracle(
            max_epochs=span, hyperband_iterations=search.trials, **shared
        )
    if search.algorithm == "bayesian":
        at_random = max(2, search.trials // 3)
        return keras_tuner.oracles.BayesianOptimizationOracle(
            max_trials=search.trials, num_initial_points=at_random, **shared
        )
    return keras_tuner.oracles.RandomSearchOracle(max_trials=search.trials, **shared)


def _search(oracle: keras_tuner.Oracle, hypermodel: HyperModel, count: int, folder: Path) -> list[Trial]:
    trials: list[Trial] = []
    while len(trials) < count and (asked := oracle.create_trial("tuner")).status == TrialStatus.RUNNING:
        values = dict(asked.hyperparameters.values)
        settings = hypermodel.settings_for(asked.hyperparameters)
        if (
            "tuner/epochs" in values
        ):  # A promoted trial trains anew, since the schedule depends on its length.
            epochs = math.ceil(settings.epochs * values["tuner/epochs"] / oracle.max_epochs)
            settings = settings.model_copy(update={"epochs": epochs})
        logger.info("Trial %d of at most %d.", len(trials) + 1, count)
        trial = _trial(settings, hypermodel.records.path, values, folder / f"{len(trials) + 1:03}")
        if trial.loss is not None:
            oracle.update_trial(asked.trial_id, {"loss": trial.loss})
        asked.status = TrialStatus.FAILED if trial.loss is None else TrialStatus.COMPLETED
        oracle.end_trial(asked)
        trials.append(trial)
    return trials


def _trial(settings: FitSettings, records: Path, values: dict[str, object], folder: Path) -> Trial:
    if not (folder / FAILURE).exists():
        try:
            card = fit(settings, records, folder).card
        except TrainingError as error:
            write_text(folder / FAILURE, str(error))
        else:
            # A classifier's calibrated log-loss does not depend on how its batches were balanced.
            losses = json.loads((folder / HISTORY).read_bytes())["val_loss"]
            is_calibrated = card.calibration != Calibration()
            loss = card.metrics.log_loss if card.metrics and is_calibrated else min(losses)
            return Trial(values, folder, loss=loss)
    return Trial(values, folder, failure=(folder / FAILURE).read_text(encoding="utf-8"))
