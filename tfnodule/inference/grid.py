"""The grid method's stages on a scan: cells, nodules, and the patient's features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tfnodule.candidates.blobs import find_blobs
from tfnodule.candidates.cells import Scaled, crops_over, stitched
from tfnodule.candidates.cropping import ProbabilityMap
from tfnodule.candidates.extraction import DETECTED, Clump, clumps, fitted
from tfnodule.candidates.pooling import patient_features
from tfnodule.inference.networks import Networks
from tfnodule.inference.results import Finding
from tfnodule.inference.surveys import SHORTLIST, Survey
from tfnodule.records.settings import RecordSettings
from tfnodule.runs.run import Run
from tfnodule.scans.grid import Box, Grid
from tfnodule.scans.lungs import Lungs
from tfnodule.scans.scan import Scan
from tfnodule.settings import RankingName, TaskName

PROPOSED = 0.2
"""As a finder for another method it errs on the generous side, as the U-Net does."""
SEARCH_SPACING_MM = 1.25
SEARCH_MARGIN_MM = 8
LARGEST_SEARCH_MM = 100


def scaled(scan: Scan, lungs: Lungs, settings: RecordSettings) -> Scaled:
    return Scaled.of(
        scan, lungs, size=settings.volume_size, crop_size=settings.crop_size, window_hu=settings.window_hu
    )


@dataclass(frozen=True, eq=False)
class GridStages:
    """Each stage runs when its result is first asked for."""

    volume: Scaled
    stages: Mapping[TaskName, Run]
    networks: Networks

    @cached_property
    def probability(self) -> np.ndarray:
        """Of a nodule, in each cell. Crops without lung are skipped."""
        lung, crops = self.volume.lung, crops_over(self.volume.lung)
        return stitched(self._cells("detector", crops), crops, (*lung.shape, 2))[..., 1] * lung

    @property
    def map(self) -> ProbabilityMap:
        return ProbabilityMap(np.rint(255 * self.probability).astype(np.uint8), self.volume.cell_grid)

    @cached_property
    def nodules(self) -> list[Clump]:
        return clumps(self.probability)[:SHORTLIST]

    def cubes(self, size: int) -> np.ndarray:
        cubes = [fitted(self.volume.voxels(nodule.box), size) for nodule in self.nodules]
        return np.reshape(np.array(cubes, np.uint16), (-1, size, size, size, 1))

    @cached_property
    def malignancies(self) -> np.ndarray | None:
        """Of each nodule: the classifier's, or else the malignancy detector's greatest."""
        if stage := self.stages.get("nodule"):
            cubes = self.cubes(stage.card.data.settings.cube_size)
            return self.networks(stage, cubes[None])["candidate_scores"][0]
        if "malignancy-detector" not in self.stages:
            return None
        crops, outputs = self._nodule_crops
        malignant = stitched(outputs, crops, (*self.probability.shape, 3))[..., 2]
        return np.array([malignant[tuple(nodule.cells_zyx.T)].max() for nodule in self.nodules])

    @property
    def features(self) -> np.ndarray:
        assert self.malignancies is not None
        return patient_features(self._nodule_crops[1], self.malignancies)

    def transposed(self, axes: tuple[int, ...]) -> "GridStages":
        return self if axes == (0, 1, 2) else replace(self, volume=self.volume.transposed(axes))

    @cached_property
    def _nodule_crops(self) -> tuple[list[Box], list[np.ndarray]]:
        """The malignancy detector has learnt from no others."""
        crops = crops_over(self.probability > DETECTED)
        return crops, self._cells("malignancy-detector", crops)

    def _cells(self, task: TaskName, crops: list[Box]) -> list[np.ndarray]:
        return self.volume.scored(lambda batch: self.networks(self.stages[task], batch)["cells"], crops)


@dataclass(frozen=True, eq=False, kw_only=True)
class GridSurvey(Survey):
    grid: GridStages

    def proposals(self, count: int = SHORTLIST, ranking: RankingName = "peak") -> list[Finding]:
        return [self.finding(clump) for clump in clumps(self.grid.probability, PROPOSED)[:count]]

    def finding(self, clump: Clump) -> Finding:
        """At the strongest blob in its cells, since a cell is wider than a small nodule."""
        cells = self.grid.volume.cell_grid
        centre_xyz, diameter_mm = cells.to_world(clump.centre_zyx), None
        span_mm = min(np.ptp(clump.cells_zyx, axis=0).max() * cells.spacing[0], LARGEST_SEARCH_MM)
        size = round((span_mm + cells.spacing[0] + 2 * SEARCH_MARGIN_MM) / SEARCH_SPACING_MM)
        around = Grid.around(centre_xyz, shape=(size,) * 3, spacing_mm=SEARCH_SPACING_MM)
        blobs_zyx, diameters_mm, strengths = find_blobs(self.scan.on_grid(around).soft_hu, SEARCH_SPACING_MM)
        blobs_xyz = around.to_world(blobs_zyx)
        is_in = (np.rint(cells.to_index(blobs_xyz))[:, None] == clump.cells_zyx).all(axis=-1)
        if (worth := strengths * (is_in @ clump.probabilities)).any():
            centre_xyz, diameter_mm = blobs_xyz[worth.argmax()], float(diameters_mm[worth.argmax()])
        return Finding(
            centre_xyz=centre_xyz.tolist(), probability=clump.probabilities.max(), diameter_mm=diameter_mm
        )
