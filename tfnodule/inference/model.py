"""A run or an ensemble, ready to predict."""

import math
import os
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from tfnodule.candidates.feature_names import FEATURE_NAMES
from tfnodule.errors import InputError
from tfnodule.inference.networks import LocalNetworks, Networks, ServedNetworks
from tfnodule.inference.pipeline import Pipeline
from tfnodule.inference.results import Finding, Prediction
from tfnodule.inference.surveys import Centres, Survey, require_inside
from tfnodule.runs.ensemble import open_members
from tfnodule.runs.run import Run
from tfnodule.runs.seen import scan_hashes
from tfnodule.scans.read import read_scan
from tfnodule.scans.scan import Scan

SAME_PLACE_MM = 3.0
"""Two members' findings are one if they lie this close, or within the better one's radius."""


class Model:
    """Load it once and apply it often: each network is loaded when it is first needed."""

    def __init__(self, runs: Sequence[Run], networks: Networks) -> None:
        self.runs, self._pipelines = runs, [Pipeline(run, networks) for run in runs]

    def predict(
        self,
        scan: Scan | str | os.PathLike,
        *,
        candidates_xyz: Centres | None = None,
        patient: str = "",
        features: bool = False,
    ) -> Prediction:
        """Findings and a patient score.

        With `candidates_xyz`, every one of those is scored, and no other. `patient` is the name that a cohort
        table would give, by which a patient seen in training is known in a new scan. `features` gives
        each finding its features, as a model that takes them always does.
        """
        for run in self.runs:
            run.require_stages(listed_candidates=candidates_xyz is not None)
        scan = scan if isinstance(scan, Scan) else read_scan(scan)
        if candidates_xyz is not None:
            require_inside(scan, candidates_xyz)
        surveys: dict[tuple[str, ...], Survey] = {}
        predictions, hashes = [], scan_hashes(scan, patient)
        for pipeline in self._pipelines:
            if (finder := pipeline.search_id) not in surveys:
                surveys = {finder: pipeline.survey(pipeline.denoised(scan))}
            predictions.append(pipeline.predict(surveys[finder], candidates_xyz, hashes))
        prediction = predictions[0]
        if len(predictions) > 1:
            prediction = _mean(predictions, listed=candidates_xyz is not None)
        findings = list(prediction.findings)
        for index in prediction.featured:
            findings[index] = surveys[finder].measured(findings[index])
        if features or any(stage.card.takes_features for stage in self.runs[0].stages.values()):
            rows = surveys[finder].features([finding.centre_xyz for finding in findings]).tolist()
            findings = [
                finding.model_copy(update={"features": dict(zip(FEATURE_NAMES, row, strict=True))})
                for finding, row in zip(findings, rows, strict=True)
            ]
        return prediction.model_copy(update={"findings": tuple(findings)})

    def cubes(self, scan: Scan | str | os.PathLike) -> np.ndarray:
        """What the run's own stage scores, and so its export takes: (findings, size, size, size, 2).

        They are in the order of `predict`'s findings. Of an ensemble they are the first run's.
        """
        run, pipeline = self.runs[0], self._pipelines[0]
        if not (settings := run.card.data.settings).has_candidates:
            raise InputError(f"{run.path}: is a {run.card.task} run, which takes no candidates' cubes")
        run.require_stages(listed_candidates=False)
        survey = pipeline.survey(pipeline.denoised(scan if isinstance(scan, Scan) else read_scan(scan)))
        return survey.cubes([each.centre_xyz for each in pipeline.own_candidates(survey)], settings)


def load(
    run: str | os.PathLike | None = None,
    *,
    finder: str | os.PathLike | None = None,
    server: str | None = None,
) -> Model:
    """A run's or an ensemble's folder; by default the bundled model.

    `finder` is for one that learnt from a list of candidates. With `server`, the URL of its export on
    TF Serving, the networks run there.
    """
    runs = open_members(run, finder=finder)
    if server is None:
        return Model(runs, LocalNetworks())
    served = ServedNetworks(server)
    served.require(stage for member in runs for stage in member.stages.values())
    return Model(runs, served)


def _mean(predictions: Sequence[Prediction], *, listed: bool) -> Prediction:
    places = _by_place([each.findings for each in predictions], listed=listed)
    findings = sorted(
        (_mean_finding(place, len(predictions)) for place in places), key=lambda each: -each.priority
    )
    merged = {
        "score": fmean(each.score for each in predictions),
        "seen_in_training": any(each.seen_in_training for each in predictions),
        "findings": tuple(findings[: max(len(each.findings) for each in predictions)]),
    }
    return predictions[0].model_copy(update=merged)


def _by_place(members: Sequence[Sequence[Finding]], *, listed: bool) -> list[Sequence[Finding]]:
    """Groups with at most one finding from each member."""
    if listed:
        return list(zip(*(sorted(own, key=lambda each: each.centre_xyz) for own in members), strict=True))
    places: list[dict[int, Finding]] = []
    everyones = [(member, finding) for member, own in enumerate(members) for finding in own]
    for member, finding in sorted(everyones, key=lambda pair: -pair[1].priority):
        for place in places:
            best = next(iter(place.values()))
            reach_mm = max(SAME_PLACE_MM, (best.diameter_mm or 0) / 2)
            if member not in place and math.dist(best.centre_xyz, finding.centre_xyz) < reach_mm:
                place[member] = finding
                break
        else:
            places.append({member: finding})
    return [list(place.values()) for place in places]


def _mean_finding(place: Sequence[Finding], members: int) -> Finding:
    """A member that found nothing here counts as a probability of zero, and has no say in the rest."""
    means = {"probability": sum(each.probability for each in place) / members}
    for name in ("threshold", "diameter_mm", "malignancy", "score"):
        if values := [getattr(each, name) for each in place if getattr(each, name) is not None]:
            means[name] = fmean(values)
    return place[0].model_copy(update=means)
