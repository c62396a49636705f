"""Linear interpolation of a volume from one grid to another."""

import numpy as np
from scipy import ndimage

from tfnodule.scans.grid import Grid


def sample(volume: np.ndarray, source: Grid, target: Grid, *, fill: float) -> np.ndarray:
    """`volume`, which lies on `source`, at the voxels of `target`, in the same dtype; `fill` outside it."""
    matrix = (target.steps @ np.linalg.inv(source.steps)).T
    offset = source.to_index(target.origin_xyz)
    return ndimage.affine_transform(volume, matrix, offset, target.shape, order=1, cval=fill)
