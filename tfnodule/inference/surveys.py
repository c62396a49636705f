"""A scan once it has been searched: its candidates, their cubes and their measures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tfnodule.candidates.clustering import find_candidates
from tfnodule.candidates.cropping import ProbabilityMap, cut_cubes
from tfnodule.candidates.feature_names import FEATURE_NAMES
from tfnodule.candidates.outlines import guess_diameter_mm, outline
from tfnodule.errors import InputError
from tfnodule.inference.results import Finding
from tfnodule.records.settings import RecordSettings
from tfnodule.scans.lungs import Lungs, find_lungs
from tfnodule.scans.scan import Scan
from tfnodule.settings import RankingName

SHORTLIST = 100
"""The finder's proposals that a later stage may re-rank."""

Centres = Sequence[Sequence[float]]
"""World millimetres, (x, y, z)."""


@dataclass(frozen=True, eq=False)
class Survey:
    """A scan, with its lungs and the finder's map of them if there is a finder."""

    scan: Scan
    lungs: Lungs | None = None
    probability: ProbabilityMap | None = None
    _features: dict[tuple[float, ...], np.ndarray] = field(default_factory=dict, init=False)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.scan.notes, *(self.lungs.notes if self.lungs else ()))

    def proposals(self, count: int = SHORTLIST, ranking: RankingName = "peak") -> list[Finding]:
        assert self.probability is not None, "only a finder proposes"
        return clusters(self.probability, count, ranking)

    def measured(self, finding: Finding) -> Finding:
        """With its outline, and what follows from that and from its place."""
        measures = {}
        if diameter_mm := finding.diameter_mm or guess_diameter_mm(self.scan, finding.centre_xyz):
            shape = outline(self.scan, finding.centre_xyz, diameter_mm)
            measures = {name: getattr(shape, name) for name in ("diameter_mm", "volume_mm3", "mean_hu")}
            measures["outline"] = shape
        side = None
        if self.lungs and not self.lungs.notes:  # Their box is then symmetric about the midline.
            side = "left" if finding.centre_xyz[0] > self.lungs.middle_xyz[0] else "right"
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

    def features(self, centres_xyz: Centres) -> np.ndarray:
        """(centres, features). Several stages may ask for the same ones."""
        from tfnodule.candidates.features import candidate_features  # Its libraries take a second to load.

        for centre_xyz in set(map(tuple, centres_xyz)) - self._features.keys():
            self._features[centre_xyz] = candidate_features(self.scan, self._lungs, centre_xyz)
        rows = [self._features[tuple(centre_xyz)] for centre_xyz in centres_xyz]
        return np.array(rows, np.float32).reshape(-1, len(FEATURE_NAMES))

    @cached_property
    def _lungs(self) -> Lungs:
        return self.lungs or find_lungs(self.scan)


def clusters(
    probability: ProbabilityMap, count: int = SHORTLIST, ranking: RankingName = "peak"
) -> list[Finding]:
    found = find_candidates(probability.values, probability.grid, count=count, ranking=ranking)
    return [Finding(**vars(candidate)) for candidate in found]


def require_inside(scan: Scan, listed_xyz: Centres) -> None:
    if len(listed_xyz) and not scan.grid.contains(listed_xyz).any():
        raise InputError(
            f"{scan.series_uid}: its listed candidates lie outside it; they must be world millimetres"
        )
