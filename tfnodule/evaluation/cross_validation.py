"""Cross-validation by patient. Each fold retrains every earlier stage that learnt from the same cohort."""

import json
import logging
from dataclasses import dataclass
from operator import is_
from pathlib import Path
from statistics import fmean

import numpy as np

from tfnodule.cohorts.sheets import read_columns
from tfnodule.cohorts.tables import FINDINGS
from tfnodule.conversion.convert import convert
from tfnodule.errors import InputError
from tfnodule.evaluation.runs import METRICS, NODULES, SCANS, SCORES, evaluate_run, judge_findings
from tfnodule.evaluation.verdict import Verdict
from tfnodule.files import remove, sha256_of_text, write_text
from tfnodule.jobs import claim
from tfnodule.metrics.classification import ClassificationMetrics
from tfnodule.metrics.froc import FrocMetrics
from tfnodule.metrics.plots import plot_scores
from tfnodule.records.manifest import Manifest
from tfnodule.records.record_set import RecordSet
from tfnodule.records.settings import RecordSettings, Source
from tfnodule.records.splits import Split
from tfnodule.runs.ensemble import Ensemble
from tfnodule.runs.run import ENSEMBLE, Run, stages_in
from tfnodule.training.catalogue import settings_of
from tfnodule.training.fit import fit
from tfnodule.training.preparing import job_of, prepare
from tfnodule.training.scoring import Scores
from tfnodule.training.settings import FitSettings

WORK, EVALUATION = ".work", "out-of-fold"
logger = logging.getLogger(__name__)


def cross_validate(
    settings: FitSettings, records_path: Path, out: Path, *, count: int, workers: int | None = None
) -> Verdict:
    """Trains `out/fold0` and so on, and judges their pooled out-of-fold scores."""
    records = RecordSet.open(records_path)
    if settings.test_folds is not None or settings.validation_folds is not None:
        raise InputError("cross-validation chooses the test and validation folds itself; set --folds")
    if settings.task == "denoiser":
        raise InputError("a denoiser has no scores to pool; cross-validate a stage that uses it")
    splits = _splits(sorted({scan.fold for scan in records.manifest.scans}), count)
    members = tuple(f"fold{number}" for number in range(count))
    with claim(
        out,
        "crossval",
        job_of(prepare(settings, records)) | {"folds": count},
        work=["fold*", WORK],
        also=[EVALUATION],
    ):
        for name, split in zip(members, splits, strict=True):
            if not (out / name / EVALUATION / METRICS).exists():
                logger.info("Run %s of %d, tested on folds %s.", name, count, ", ".join(map(str, split.test)))
                _Fold(records.manifest, split, out / WORK, name, workers).run(settings, records, out / name)
            remove(out / WORK / name)
        remove(out / WORK)
        verdict = _pool([Run.open(out / name) for name in members], out / EVALUATION)
        write_text(out / EVALUATION / METRICS, verdict.text(json=True) + "\n")
        Ensemble(members=members).write(out / ENSEMBLE)
    return verdict


def _splits(folds: list[int], count: int) -> list[Split]:
    """Each run tests on its share of the folds, and validates on the next one."""
    if not 2 <= count <= len(folds) or len(folds) - -(-len(folds) // count) < 2:
        raise InputError(
            f"the records have {len(folds)} folds, which --folds {count} cannot split three ways"
        )
    tests = [part.tolist() for part in np.array_split(folds, count)]
    following = [test[:1] for test in (*tests[1:], tests[0])]
    return [
        Split.default(folds).changed(validation=after, test=test)
        for test, after in zip(tests, following, strict=True)
    ]


@dataclass(frozen=True)
class _Fold:
    original: Manifest
    split: Split
    work: Path
    name: str
    workers: int | None

    def run(self, settings: FitSettings, records: RecordSet, out: Path) -> None:
        manifest = records.manifest
        if clean := self._cleaned(*stages_in(records)):
            if manifest.mined_with:
                logger.info("Note: this fold's negatives are sampled anew, without mining.")
            records = self._records(manifest.source, manifest.settings, *clean)
        fit(self._settings(settings, manifest.cohort), records.path, out)
        evaluate_run(out, records.path, out / EVALUATION)

    def _cleaned(self, *runs: Run | None) -> list[Run | None] | None:
        """Each without this fold's test, or `None` if that changes none of them."""
        clean = [run and self._without_test(run) for run in runs]
        return None if all(map(is_, clean, runs)) else clean

    def _without_test(self, run: Run) -> Run:
        """`run` itself if none of it learnt from the cohort; otherwise its recipe again, on this split."""
        if not any(run.has_seen(scan.hashes) for scan in self.original.scans):
            return run
        data, clean = run.card.data, self._cleaned(run.earlier, run.denoiser)
        original = settings_of(run.card)
        if original.start_from and Run.open(original.start_from).card.id != run.card.started_from:
            raise InputError(f"{original.start_from}: is no longer the run that {run.path} started from")
        settings = self._settings(original, data.cohort)
        if not clean and data.cohort != self.original.cohort and settings == original:
            return run
        if run.card.is_adopted:
            raise InputError(f"{run.path}: has seen this cohort, and only your own code can train it again")
        records = self._records(data.source, data.settings, *(clean or (run.earlier, run.denoiser)))
        return fit(settings, records.path, self.work / self.name / run.card.id[:16])

    def _settings(self, settings: FitSettings, cohort: str) -> FitSettings:
        changes: dict[str, object] = {}
        if cohort == self.original.cohort:
            changes = {"validation_folds": self.split.validation, "test_folds": self.split.test}
        if settings.start_from:
            changes["start_from"] = self._without_test(Run.open(settings.start_from)).path
        return settings.model_copy(update=changes)

    def _records(
        self, source: Source, settings: RecordSettings, finder: Run | None, denoiser: Run | None
    ) -> RecordSet:
        """Those that need no earlier stage serve every fold."""
        ids = [run and run.card.id for run in (finder, denoiser)]
        out = (self.work / self.name if any(ids) else self.work) / sha256_of_text(source, settings, ids)[:16]
        records = convert(
            source,
            settings,
            out,
            finder=finder.path if finder else None,
            denoiser=denoiser.path if denoiser else None,
            workers=self.workers,
        )
        if records.manifest.cohort == self.original.cohort:
            # A scan that fails only now would drop out of the figures unnoticed.
            for failure in records.manifest.failures:
                if failure.id in {scan.id for scan in self.original.scans}:
                    raise InputError(f"{failure.id} could not be converted again: {failure.cause}")
        return records


def _pool(runs: list[Run], out: Path) -> Verdict:
    """Joins the folds' own tables, and judges those."""
    card, folders = runs[0].card, [run.path / EVALUATION for run in runs]
    verdicts = [json.loads((folder / METRICS).read_bytes()) for folder in folders]
    for name in (FINDINGS, NODULES, SCANS) if card.task == "finder" else (SCORES,):
        tables = [(folder / name).read_text(encoding="utf-8").partition("\n") for folder in folders]
        write_text(out / name, "".join([*tables[0][:2], *(rows for _, _, rows in tables)]))
    subject = "out of fold" + ", phantoms" * card.phantom
    metrics: ClassificationMetrics | FrocMetrics
    if card.task == "finder":
        metrics = judge_findings(out, subject)
    else:
        ids, patients, *figures = read_columns(
            out / SCORES, ["id", "patient", "truth", "weight", card.score_name]
        ).values()
        scored = Scores(
            np.array(ids.texts()), np.array(patients.texts()), *(each.numbers() for each in figures)
        )
        plot_scores(
            scored.labels,
            scored.scores,
            out,
            weights=scored.weights,
            subject=subject,
        )
        metrics = scored.metrics(fmean(run.card.threshold for run in runs))
    seen = sum(verdict["seen_in_training"] for verdict in verdicts)
    return Verdict(metrics=metrics, seen_in_training=seen, notes=tuple(verdicts[0]["notes"]))
