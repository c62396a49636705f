"""Turning a volume's axes to those nearest the world's, with no interpolation."""

from itertools import permutations

import numpy as np

from tfnodule.scans.grid import Grid


def to_lps(volume: np.ndarray, grid: Grid) -> tuple[np.ndarray, Grid]:
    """The same voxels, C-contiguous, with indices that rise to the head, the back and the patient's left."""
    cosines = grid.direction[::-1, ::-1]  # world (z, y, x) by array axis
    order = list(max(permutations(range(3)), key=lambda order: np.abs(cosines[range(3), order]).prod()))
    signs = np.sign(cosines[range(3), order]).astype(int)
    volume = volume.transpose(order)[tuple(slice(None, None, sign) for sign in signs)]
    first_zyx = np.zeros(3)
    first_zyx[order] = np.where(signs < 0, np.subtract(volume.shape, 1), 0)
    return np.ascontiguousarray(volume), Grid(
        shape=volume.shape,
        spacing=tuple(grid.spacing[axis] for axis in order),
        origin_xyz=grid.to_world(first_zyx),
        direction=(cosines[:, order] * signs)[::-1, ::-1] + 0.0,  # adding zero turns -0.0 into 0.0
    )
