"""From a scan to candidates, cubes and scores. `convert` and `predict` both take this road."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfnodule.candidates.clustering import find_candidates
from tfnodule.candidates.cropping import ProbabilityMap, cut_cubes, lung_volume
from tfnodule.candidates.outlines import guess_diameter_mm, outline
from tfnodule.errors import InputError
from tfnodule.inference.networks import LocalNetworks, Networks
from tfnodule.inference.planes import mean_of_planes
from tfnodule.inference.results import Finding, Prediction
from tfnodule.records.settings import RecordSettings
from tfnodule.runs.run import Run
from tfnodule.runs.seen import scan_hashes
from tfnodule.scans.grid import Grid
from tfnodule.scans.lungs import find_lungs
from tfnodule.scans.scan import Scan
from tfnodule.settings import RankingName, TaskName

SHORTLIST = 100
"""The finder's proposals that a later stage may re-rank."""
CUBES_PER_CALL = 32

Centres = Sequence[Sequence[float]]
"""World millimetres, (x, y, z)."""


@dataclass(frozen=True, eq=False)
class Survey:
    """A scan with the finder's map of it, if there is a finder."""

    scan: Scan
    probability: ProbabilityMap | None = None
    lung_notes: tuple[str, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.scan.notes, *self.lung_notes)

    def measured(self, finding: Finding) -> Finding:
        """With its outline, and what follows from that and from its place."""
        measures = {}
        if diameter_mm := finding.diameter_mm or guess_diameter_mm(self.scan, finding.centre_xyz):
            shape = outline(self.scan, finding.centre_xyz, diameter_mm)
            measures = {name: getattr(shape, name) for name in ("diameter_mm", "volume_mm3", "mean_hu")}
            measures["outline"] = shape
        side = None
        if self.probability and not self.lung_notes:  # The lung box is then symmetric about the midline.
            side = (
                "left" if finding.centre_xyz[0] > self.probability.grid.corners_xyz[:, 0].mean() else "right"
            )
        return finding.model_copy(update={"side": side, **measures})

    def cubes(self, centres_xyz: Centres, settings: RecordSettings) -> np.ndarray:
        return cut_cubes(
            self.scan,
            self.probability,
            centres_xyz,
            size=settings.cube_size,
            spacing_mm=settings.spacing_mm,
            window_hu=settings.window_hu,
        )


def require_inside(scan: Scan, listed_xyz: Centres) -> None:
    if len(listed_xyz) and not scan.grid.contains(listed_xyz).any():
        raise InputError(
            f"{scan.series_uid}: its listed candidates lie outside it; they must be world millimetres"
        )


def proposals(
    probability: ProbabilityMap | None, count: int = SHORTLIST, ranking: RankingName = "peak"
) -> list[Finding]:
    assert probability is not None, "only a finder proposes"
    found = find_candidates(probability.values, probability.grid, count=count, ranking=ranking)
    return [Finding(**vars(candidate)) for candidate in found]


class Pipeline:
    """A run's stages, loaded once and applied to any number of scans."""

    def __init__(self, run: Run, networks: Networks | None = None) -> None:
        self.run, self.stages, self.networks = run, run.stages, networks or LocalNetworks()
        self.finder_id = self.stages["finder"].card.id if "finder" in self.stages else None

    def predict(self, survey: Survey, candidates_xyz: Centres | None, patient: str) -> Prediction:
        settings = self.run.card.data.settings
        if candidates_xyz is None:
            findings = self.candidates(survey, settings, for_patient="patient" in self.stages)
        else:
            listed = [Finding(centre_xyz=tuple(at), probability=1) for at in candidates_xyz]
            findings = self.ranked(survey, listed)
        score = max((finding.priority for finding in findings), default=0.0)
        if "patient" in self.stages:
            best = findings[: settings.max_candidates]
            cubes = survey.cubes([each.centre_xyz for each in best], settings)
            outputs = self.networks(self.stages["patient"], cubes[None])
            findings[: len(best)] = _with("score", best, outputs["candidate_scores"][0])
            score = outputs["score"].item()
        return Prediction(
            series_uid=survey.scan.series_uid,
            score=score,
            score_name=self.run.score_name,
            phantom=any(stage.card.phantom for stage in self.stages.values()),
            seen_in_training=self.run.has_seen(scan_hashes(survey.scan, patient)),
            findings=tuple(findings),
            notes=survey.notes,
        )

    def survey(self, scan: Scan) -> Survey:
        if "finder" not in self.stages:
            return Survey(scan)
        settings, lungs = self.stages["finder"].card.data.settings, find_lungs(scan)
        volume, grid = lung_volume(scan, lungs, spacing_mm=settings.spacing_mm, window_hu=settings.window_hu)
        return Survey(scan, self.probability_map(volume, lungs.on_grid(grid), grid), lungs.notes)

    def probability_map(self, volume: np.ndarray, lung_mask: np.ndarray, grid: Grid) -> ProbabilityMap:
        finder = self.stages["finder"]
        values = mean_of_planes(lambda slices: self.networks(finder, slices)["probability"], volume)
        return ProbabilityMap(values * lung_mask, grid)

    def candidates(self, survey: Survey, settings: RecordSettings, *, for_patient: bool) -> list[Finding]:
        """The best candidates, after any stage that re-ranks the finder's.

        A patient classifier gets the most suspicious. Otherwise a plain nodule stays, however benign it looks.
        """
        if self.stages.keys().isdisjoint(["candidate", "malignancy"]):
            return proposals(survey.probability, settings.max_candidates, settings.ranking)
        ranked = self.ranked(survey, proposals(survey.probability, ranking=settings.ranking))
        worth = [each.priority if for_patient else each.probability for each in ranked]
        kept = np.argsort(np.negative(worth), kind="stable")[: settings.max_candidates]
        return [ranked[index] for index in sorted(kept)]

    def ranked(self, survey: Survey, findings: list[Finding]) -> list[Finding]:
        centres_xyz = [finding.centre_xyz for finding in findings]
        if "candidate" in self.stages:
            findings = _with("probability", findings, self.scores("candidate", survey, centres_xyz))
        if "malignancy" in self.stages:
            findings = _with("malignancy", findings, self.scores("malignancy", survey, centres_xyz))
        return sorted(findings, key=lambda finding: -finding.priority)

    def scores(self, task: TaskName, survey: Survey, centres_xyz: Centres) -> np.ndarray:
        """One stage's score at each place, cut a few cubes at a time, since a list may be thousands long."""
        scores, stage = np.empty(len(centres_xyz), np.float32), self.stages[task]
        for first in range(0, len(centres_xyz), CUBES_PER_CALL):
            part = slice(first, first + CUBES_PER_CALL)
            cubes = survey.cubes(centres_xyz[part], stage.card.data.settings)
            scores[part] = self.networks(stage, cubes[None])["candidate_scores"][0]
        return scores


def _with(name: str, findings: list[Finding], values: np.ndarray) -> list[Finding]:
    return [
        each.model_copy(update={name: value}) for each, value in zip(findings, values.tolist(), strict=True)
    ]
