"""The grid method's nodules: touching cells joined, cut out, and labelled from their patient's label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tfnodule.scans.grid import Box, Grid
from tfnodule.scans.sampling import sample
from tfnodule.settings import LabellingName

DETECTED = 0.5
"""A cell holds a nodule if the detector gives it more than this."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Clump:
    """Cells that touch by a face, an edge or a corner."""

    box: Box
    cells_zyx: np.ndarray
    probabilities: np.ndarray

    @property
    def centre_zyx(self) -> np.ndarray:
        return np.average(self.cells_zyx, axis=0, weights=self.probabilities)


def clumps(probability: np.ndarray, threshold: float = DETECTED) -> list[Clump]:
    """The most probable first."""
    labels, _ = ndimage.label(probability > threshold, np.ones((3, 3, 3)))
    found = []
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        own = labels[box] == label
        cells_zyx = np.argwhere(own) + [part.start for part in box]
        found.append(Clump(box=box, cells_zyx=cells_zyx, probabilities=probability[box][own]))
    return sorted(found, key=lambda clump: -float(clump.probabilities.max()))


def fitted(voxels: np.ndarray, size: int) -> np.ndarray:
    """Scaled until its longest side is `size`, and padded with zeros to a cube: (size, size, size, 1)."""
    source = Grid.around((0, 0, 0), shape=voxels.shape, spacing_mm=1)
    target = Grid.around((0, 0, 0), shape=(size,) * 3, spacing_mm=max(voxels.shape) / size)
    return sample(voxels, source, target, fill=0)[..., None]


def malignant(sizes: Sequence[float], *, cancer: bool, rule: LabellingName, share: float) -> np.ndarray:
    """With cancer: every nodule, or the largest and those of at least `share` of its size. Without: none."""
    least = share * max(sizes, default=0) if rule == "largest" else 0
    # Rounded, since 0.7 × 10 is a little over 7.
    return np.greater_equal(sizes, round(least, 9)) & cancer
