"""Candidates from shape and intensity alone, with no network."""

from dataclasses import dataclass

import numpy as np

from tfnodule.candidates.blobs import find_blobs, strongest_apart
from tfnodule.inference.results import Finding
from tfnodule.inference.surveys import SHORTLIST, Survey
from tfnodule.settings import RankingName

SPACING_MM = 1.25
WEAKEST_HU = 15
"""About the strength of a ball that is 50 HU denser than its surroundings."""
HALF_CERTAIN_HU = 60


@dataclass(frozen=True, eq=False)
class ShapeSurvey(Survey):
    def proposals(self, count: int = SHORTLIST, ranking: RankingName = "peak") -> list[Finding]:
        """The places in the lungs that are most like a dense ball. Their probability only ranks them."""
        assert self.lungs is not None
        box = self.scan.on_grid(self.lungs.box(SPACING_MM))
        centres_zyx, diameters_mm, strengths = find_blobs(box.soft_hu, SPACING_MM)
        centres_xyz = box.to_world(centres_zyx)
        eligible = np.flatnonzero(self.lungs.contains(centres_xyz) & (strengths >= WEAKEST_HU))
        return [
            Finding(
                centre_xyz=centres_xyz[at].tolist(),
                probability=strengths[at] / (strengths[at] + HALF_CERTAIN_HU),
                diameter_mm=diameters_mm[at],
            )
            for at in eligible[strongest_apart(centres_xyz[eligible], diameters_mm[eligible], count)]
        ]
