"""A scan as a `patches` record, which a denoiser learns from."""

import numpy as np

from tfnodule.errors import InputError
from tfnodule.scans.lungs import Lungs
from tfnodule.scans.scan import Scan
from tfnodule.settings import PATCH, PATCHES_PER_SCAN


def lung_patches(scan: Scan, lungs: Lungs, rng: np.random.Generator) -> np.ndarray:
    """Squares of the scan's own axial pixels, at random places in the lung mask."""
    if min(scan.hu.shape[1:]) < PATCH:
        raise InputError(f"{scan.series_uid}: its slices are smaller than a patch of {PATCH} pixels")
    chosen_zyx = rng.choice(np.argwhere(lungs.mask), PATCHES_PER_SCAN)
    places_xyz = lungs.grid.to_world(chosen_zyx + rng.uniform(-0.5, 0.5, chosen_zyx.shape))
    windows = np.lib.stride_tricks.sliding_window_view(scan.hu, (PATCH, PATCH), axis=(1, 2))
    corners_zyx = np.rint(scan.to_index(places_xyz) - (0, PATCH / 2, PATCH / 2)).astype(int)
    return windows[tuple(corners_zyx.clip(0, np.subtract(windows.shape[:3], 1)).T)]
