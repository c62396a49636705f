"""From a scan to candidates, cubes and scores. `convert` and `predict` both take this road."""

from collections.abc import Collection
from dataclasses import replace
from typing import get_args

import numpy as np

from tfnodule.candidates.cropping import ProbabilityMap, lung_volume
from tfnodule.inference.grid import GridStages, GridSurvey, scaled
from tfnodule.inference.networks import LocalNetworks, Networks
from tfnodule.inference.planes import PIXELS_PER_CALL, mean_of_planes
from tfnodule.inference.results import LIKELY, Finding, Prediction
from tfnodule.inference.shapes import ShapeSurvey
from tfnodule.inference.surveys import Centres, Survey
from tfnodule.records.settings import RecordSettings
from tfnodule.runs.run import Run
from tfnodule.scans.grid import Grid
from tfnodule.scans.lungs import find_lungs
from tfnodule.scans.scan import Scan
from tfnodule.settings import GridTaskName, TaskName

CUBES_PER_CALL = 32
SEARCHING = ("denoiser", "finder", *get_args(GridTaskName)[:-1])


class Pipeline:
    """A run's stages, loaded once and applied to any number of scans."""

    def __init__(self, run: Run, networks: Networks | None = None) -> None:
        self.run, self.stages, self.networks = run, run.stages, networks or LocalNetworks()
        searching = [stage.card.id for task, stage in self.stages.items() if task in SEARCHING]
        self.search_id = (*searching, "searches" if run.finder else "is given a list")
        """Pipelines that agree in this can share a survey."""

    def predict(
        self, survey: Survey, candidates_xyz: Centres | None, hashes: Collection[str] = ()
    ) -> Prediction:
        """`hashes` are those of the scan as it was read."""
        if isinstance(survey, GridSurvey) and self.run.card.data.settings.is_grid:
            findings, score = self._by_grid(survey)
        else:
            findings, score = self._by_cubes(survey, candidates_xyz)
        if score is None:
            score = max((finding.priority for finding in findings), default=0.0)
        return Prediction(
            series_uid=survey.scan.series_uid,
            score=score,
            score_name=self.run.score_name,
            phantom=any(stage.card.phantom for stage in self.stages.values()),
            seen_in_training=self.run.has_seen(hashes),
            findings=tuple(findings),
            notes=survey.notes,
        )

    def _by_cubes(self, survey: Survey, listed_xyz: Centres | None) -> tuple[list[Finding], float | None]:
        settings = self.run.card.data.settings
        if listed_xyz is None:
            findings = self.own_candidates(survey)
        else:
            findings = self.ranked(
                survey, [Finding(centre_xyz=tuple(at), probability=1) for at in listed_xyz]
            )
        if "patient" not in self.stages:
            return findings, None
        best = findings[: settings.max_candidates]
        outputs = self._outputs(self.stages["patient"], survey, [each.centre_xyz for each in best])
        findings[: len(best)] = _with("score", best, outputs["candidate_scores"][0])
        return findings, outputs["score"].item()

    def _by_grid(self, survey: GridSurvey) -> tuple[list[Finding], float | None]:
        findings = [survey.finding(nodule) for nodule in survey.grid.nodules]
        if survey.grid.malignancies is not None:
            findings = _with("malignancy", findings, survey.grid.malignancies)
        findings.sort(key=lambda finding: -finding.priority)
        if not (stage := self.stages.get("grid-patient")):
            return findings, None
        return findings, self.networks(stage, survey.grid.features[None])["score"].item()

    def denoised(self, scan: Scan) -> Scan:
        """Slice by slice, if there is a denoiser."""
        if not (stage := self.stages.get("denoiser")):
            return scan
        hu, step = np.empty_like(scan.hu), max(1, PIXELS_PER_CALL // scan.hu[0].size)
        for first in range(0, len(hu), step):
            hu[first : first + step] = self.networks(stage, scan.hu[first : first + step])["denoised"]
        return replace(scan, hu=hu)

    def survey(self, scan: Scan) -> Survey:
        """Of a scan that is already denoised."""
        if not (finder := self.run.finder):
            return Survey(scan)
        settings, lungs = finder.card.data.settings, find_lungs(scan)
        if settings.by_shape:
            return ShapeSurvey(scan, lungs)
        if settings.is_grid:
            stages = GridStages(scaled(scan, lungs, settings), self.stages, self.networks)
            return GridSurvey(scan, lungs, stages.map, grid=stages)
        volume, grid = lung_volume(scan, lungs, spacing_mm=settings.spacing_mm, window_hu=settings.window_hu)
        return Survey(scan, lungs, self.probability_map(volume, lungs.on_grid(grid), grid))

    def probability_map(self, volume: np.ndarray, lung_mask: np.ndarray, grid: Grid) -> ProbabilityMap:
        finder = self.stages["finder"]
        values = mean_of_planes(lambda slices: self.networks(finder, slices)["probability"], volume)
        return ProbabilityMap(values * lung_mask, grid)

    def candidates(self, survey: Survey, settings: RecordSettings, *, for_patient: bool) -> list[Finding]:
        """The best candidates, after any stage that re-ranks the finder's.

        A patient classifier gets the most suspicious. Otherwise a nodule stays, however benign.
        """
        if self.stages.keys().isdisjoint(["candidate", "malignancy"]):
            return survey.proposals(settings.max_candidates, settings.ranking)
        ranked = self.ranked(survey, survey.proposals(ranking=settings.ranking))
        worth = [each.priority if for_patient else each.probability for each in ranked]
        kept = np.argsort(np.negative(worth), kind="stable")[: settings.max_candidates]
        return [ranked[index] for index in sorted(kept)]

    def own_candidates(self, survey: Survey) -> list[Finding]:
        return self.candidates(survey, self.run.card.data.settings, for_patient="patient" in self.stages)

    def ranked(self, survey: Survey, findings: list[Finding]) -> list[Finding]:
        centres_xyz = [finding.centre_xyz for finding in findings]
        if "candidate" in self.stages:
            findings = _with("probability", findings, self.scores("candidate", survey, centres_xyz))
            # Among so many false candidates, a calibrated half would hide real nodules.
            threshold = min(LIKELY, self.stages["candidate"].card.threshold)
            findings = _with("threshold", findings, np.full(len(findings), threshold))
        if "malignancy" in self.stages:
            findings = _with("malignancy", findings, self.scores("malignancy", survey, centres_xyz))
        return sorted(findings, key=lambda finding: -finding.priority)

    def scores(self, task: TaskName, survey: Survey, centres_xyz: Centres) -> np.ndarray:
        """One stage's score at each place, cut a few cubes at a time, since a list may be thousands long."""
        scores, stage = np.empty(len(centres_xyz), np.float32), self.stages[task]
        for first in range(0, len(centres_xyz), CUBES_PER_CALL):
            part = slice(first, first + CUBES_PER_CALL)
            scores[part] = self._outputs(stage, survey, centres_xyz[part])["candidate_scores"][0]
        return scores

    def _outputs(self, stage: Run, survey: Survey, centres_xyz: Centres) -> dict[str, np.ndarray]:
        """A classifier's, on these places as one patient."""
        features = [survey.features(centres_xyz)[None]] if stage.card.takes_features else []
        return self.networks(stage, survey.cubes(centres_xyz, stage.card.data.settings)[None], *features)


def _with(name: str, findings: list[Finding], values: np.ndarray) -> list[Finding]:
    return [
        each.model_copy(update={name: value}) for each, value in zip(findings, values.tolist(), strict=True)
    ]
