"""The uint8 arrays that networks see: a finder's lung box, and a scorer's cubes of CT and probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tfnodule.scans.grid import Grid
from tfnodule.scans.lungs import Lungs
from tfnodule.scans.sampling import sample
from tfnodule.scans.scan import Scan


@dataclass(frozen=True, eq=False)
class ProbabilityMap:
    values: np.ndarray
    """uint8, (z, y, x); 255 is certainty."""
    grid: Grid


def windowed(hu: np.ndarray, window_hu: tuple[int, int], dtype: type = np.uint8) -> np.ndarray:
    """int16 Hounsfield units to uint8 or uint16, with the window's ends at those of the type."""
    return _window_table(*window_hu, dtype)[hu.view(np.uint16)]


@cache
def _window_table(low: int, high: int, dtype: type) -> np.ndarray:
    every_hu = np.arange(2**16, dtype=np.uint16).view(np.int16)
    return np.rint(np.interp(every_hu, (low, high), (0, np.iinfo(dtype).max))).astype(dtype)


def lung_volume(
    scan: Scan, lungs: Lungs, *, spacing_mm: float, window_hu: tuple[int, int]
) -> tuple[np.ndarray, Grid]:
    """What a finder sees: the lungs' bounding box as uint8, and its grid."""
    grid = lungs.box(spacing_mm)
    return windowed(scan.on_grid(grid).hu, window_hu), grid


def cut_cubes(
    scan: Scan,
    probability: ProbabilityMap | None,
    centres_xyz: Sequence[Sequence[float]],
    *,
    size: int,
    spacing_mm: float,
    window_hu: tuple[int, int],
) -> np.ndarray:
    """(centres, size, size, size, 2), along the world's axes, from the scan's own voxels."""
    cubes = np.zeros((len(centres_xyz), size, size, size, 2), np.uint8)
    for cube, centre_xyz in zip(cubes, centres_xyz, strict=True):
        grid = Grid.around(centre_xyz, shape=(size,) * 3, spacing_mm=spacing_mm)
        cube[..., 0] = windowed(scan.on_grid(grid).hu, window_hu)
        if probability is not None:
            cube[..., 1] = sample(probability.values, probability.grid, grid, fill=0)
    return cubes
