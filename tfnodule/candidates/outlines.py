"""A finding's outline, drawn from the CT about its place, and what that measures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy import ndimage

from tfnodule.scans.grid import Grid
from tfnodule.scans.sampling import sample
from tfnodule.scans.scan import Scan

DIAMETER_RANGE_MM = (3.0, 80.0)
VOXELS = 40
"""Across the region that is searched, so a small nodule is measured on a finer grid."""
GUESS_MM = 60
USUAL_LUNG_HU = -850
LEAST_CONTRAST_HU = 100
"""Below this there is no edge to follow, and the outline is the finder's ball."""


@dataclass(frozen=True, kw_only=True)
class Outline:
    mask: np.ndarray = field(compare=False, repr=False)
    grid: Grid = field(compare=False, repr=False)
    volume_mm3: float
    mean_hu: float

    def on_grid(self, grid: Grid) -> np.ndarray:
        return sample(self.mask * np.uint8(255), self.grid, grid, fill=0) > 127

    @property
    def diameter_mm(self) -> float:
        """Of the sphere of equal volume."""
        return math.cbrt(6 / math.pi * self.volume_mm3)


def guess_diameter_mm(scan: Scan, centre_xyz: Sequence[float]) -> float | None:
    """Twice the distance at which most directions have reached the lung; `None` if that never happens."""
    grid = Grid.around(centre_xyz, shape=(GUESS_MM + 1,) * 3, spacing_mm=1)
    hu, shells = scan.on_grid(grid).hu, np.rint(_from_middle(GUESS_MM + 1)).astype(np.uint8)
    core_hu = np.median(hu[shells <= 1])
    if core_hu - USUAL_LUNG_HU < LEAST_CONTRAST_HU:
        return None
    in_lung = np.bincount(shells[hu < _halfway(core_hu, USUAL_LUNG_HU)], minlength=GUESS_MM)
    reached = (mm for mm in range(2, GUESS_MM // 2) if in_lung[mm] > _shell_sizes()[mm] / 2)
    return next((2.0 * radius_mm for radius_mm in reached), None)


@cache
def _from_middle(size: int) -> np.ndarray:
    """Each voxel's distance in a cube, in voxels."""
    return np.linalg.norm(np.indices((size,) * 3) - (size - 1) / 2, axis=0)


@cache
def _shell_sizes() -> np.ndarray:
    return np.bincount(np.rint(_from_middle(GUESS_MM + 1)).astype(int).ravel())


def outline(scan: Scan, centre_xyz: Sequence[float], diameter_mm: float, *, voxels: int = VOXELS) -> Outline:
    """What is denser than halfway from the lung around to the finding's core, less the vessels that join it.

    It keeps near the finder's estimate of the size, which also bounds it against the chest wall.
    """
    radius_mm = float(np.clip(diameter_mm, *DIAMETER_RANGE_MM)) / 2
    reach_mm = 1.2 * radius_mm + 1
    grid = Grid.around(centre_xyz, shape=(voxels,) * 3, spacing_mm=2.5 * reach_mm / voxels)
    hu, step_mm = scan.on_grid(grid).hu, grid.spacing[0]
    distance_mm = _from_middle(voxels) * step_mm
    core_hu, lung_hu = (
        np.median(hu[distance_mm < radius_mm / 2]),
        np.percentile(hu[distance_mm > reach_mm], 20),
    )
    mask = distance_mm <= radius_mm
    if core_hu - lung_hu >= LEAST_CONTRAST_HU:
        dense = ndimage.binary_fill_holes((hu > _halfway(core_hu, lung_hu)) & (distance_mm <= reach_mm))
        parts, _ = ndimage.label(_opened(dense, radius_mm / 4 / step_mm))
        if (shares := np.bincount(parts[mask])[1:]).any():
            mask = parts == shares.argmax() + 1
    return Outline(
        mask=mask, grid=grid, volume_mm3=float(mask.sum() * step_mm**3), mean_hu=float(hu[mask].mean())
    )


def _halfway(core_hu: float, lung_hu: float) -> float:
    # Calcium would put this above the soft tissue round it.
    return (min(core_hu, 100) + lung_hu) / 2


def _opened(mask: np.ndarray, radius: float) -> np.ndarray:
    """Without the parts that a ball of `radius` voxels does not fit in."""
    centres = ndimage.distance_transform_edt(mask) > radius
    return mask & (ndimage.distance_transform_edt(~centres) <= radius + 1) if centres.any() else centres
