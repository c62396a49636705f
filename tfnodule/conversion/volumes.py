"""A scan as a `volumes` record: its lung box, the finder's targets, and places to crop around."""

from collections.abc import Sequence

import numpy as np

from tfnodule.candidates.cropping import lung_volume, windowed
from tfnodule.cohorts.cohort import Nodule
from tfnodule.records.settings import RecordSettings
from tfnodule.scans.grid import Grid
from tfnodule.scans.lungs import Lungs
from tfnodule.scans.scan import Scan

POINTS_PER_NODULE = 64
"""The same for each, so that a small nodule is cropped as often as a large one."""
LUNG_POINTS = 4096
DENSE_HU = -600
"""Half of the lung points are denser than this: vessels, airway walls and the pleura are what misleads."""


def volume_record(
    scan: Scan, lungs: Lungs, nodules: Sequence[Nodule], settings: RecordSettings, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    ct, grid = lung_volume(scan, lungs, spacing_mm=settings.spacing_mm, window_hu=settings.window_hu)
    targets = [voxels for nodule in nodules if len(voxels := _voxels_zyx(nodule, grid))]
    mask = lungs.on_grid(grid)
    inside = np.flatnonzero(mask)
    dense = inside[ct.ravel()[inside] >= windowed(np.array([DENSE_HU], np.int16), settings.window_hu)]
    points = [rng.choice(among, LUNG_POINTS // 2) for among in (inside, dense) if len(among)]
    nothing = np.empty((0, 3))
    return {
        "ct": ct,
        "lung_bits": np.packbits(mask),
        "origin_xyz": grid.origin_xyz,
        "nodules": np.reshape([(*nodule.centre_xyz, nodule.diameter_mm) for nodule in nodules], (-1, 4)),
        "target_zyx": np.unique(np.concatenate([nothing, *targets]), axis=0),
        "nodule_points_zyx": np.concatenate(
            [nothing, *(rng.choice(each, POINTS_PER_NODULE) for each in targets)]
        ),
        "lung_points_zyx": np.transpose(np.unravel_index(np.concatenate(points), grid.shape)),
    }


def _voxels_zyx(nodule: Nodule, grid: Grid) -> np.ndarray:
    box = grid.box_around(nodule.bounds)
    return np.argwhere(nodule.mask_on(grid.crop(box))) + [part.start for part in box]
