"""The grid method's view of a scan: a cube of fixed size, searched in crops that are marked cell by cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from tfnodule.candidates.cropping import windowed
from tfnodule.errors import InputError
from tfnodule.scans.grid import Box, Grid
from tfnodule.scans.lungs import Lungs
from tfnodule.scans.sampling import sample
from tfnodule.scans.scan import Scan
from tfnodule.settings import CELLS

STRIDE = CELLS // 2
"""Cells from one crop to the next."""
VOXELS_PER_CALL = 128**3
LUNG_SAMPLES = 4
"""Along each side of a cell, to tell whether any of it is lung."""


def scaled_grid(grid: Grid, size: int) -> Grid:
    """`size`³ voxels, which the scan's longest side just fills."""
    extent_xyz = np.abs(grid.steps).T @ grid.shape
    return Grid.around(grid.corners_xyz.mean(axis=0), shape=(size,) * 3, spacing_mm=extent_xyz.max() / size)


@dataclass(frozen=True, eq=False, kw_only=True)
class Scaled:
    """The part of that cube which holds the lungs. Its faces lie where crops begin and end."""

    ct: np.ndarray
    """uint16, with the window's ends at 0 and 65,535."""
    grid: Grid
    lung: np.ndarray
    """Whether each cell holds any lung."""

    @classmethod
    def of(cls, scan: Scan, lungs: Lungs, *, size: int, crop_size: int, window_hu: tuple[int, int]) -> Self:
        whole, cell = scaled_grid(scan.grid, size), crop_size // CELLS
        fine = lungs.on_grid(_regridded(whole, cell / LUNG_SAMPLES))
        lung = fine.reshape([size // cell, LUNG_SAMPLES] * 3).max(axis=(1, 3, 5))
        if not len(occupied := np.argwhere(lung)):
            raise InputError(f"{scan.series_uid}: is too thin for cells of {cell * whole.spacing[0]:.0f} mm")
        first = np.minimum(occupied.min(axis=0) // STRIDE * STRIDE, len(lung) - CELLS)
        stop = np.maximum((occupied.max(axis=0) // STRIDE + 1) * STRIDE, first + CELLS)
        cells = tuple(map(slice, first.tolist(), stop.tolist()))
        grid = whole.crop(_times(cells, cell))
        ct = windowed(sample(scan.hu, scan.grid, grid, fill=window_hu[0]), window_hu, np.uint16)
        return cls(ct=ct, grid=grid, lung=lung[cells])

    @property
    def cell_size(self) -> int:
        return len(self.ct) // len(self.lung)

    @property
    def cell_grid(self) -> Grid:
        return _regridded(self.grid, self.cell_size)

    def voxels(self, cells: Box) -> np.ndarray:
        return self.ct[_times(cells, self.cell_size)]

    def transposed(self, axes: Sequence[int]) -> Self:
        """The same voxels in the same places, with the arrays' axes in another order."""
        ct, direction = self.ct.transpose(axes), self.grid.direction[:, [2 - axis for axis in axes[::-1]]]
        grid = replace(self.grid, shape=ct.shape, direction=direction)
        return replace(self, ct=ct, grid=grid, lung=self.lung.transpose(axes))

    def cells_meeting(self, bounds: Sequence[np.ndarray]) -> np.ndarray:
        """Whether each cell meets any of these boxes, each its lowest and highest world (x, y, z)."""
        marks = np.zeros(self.lung.shape, bool)
        for box_xyz in bounds:
            low, high = np.sort(self.cell_grid.to_index(box_xyz), axis=0) + 0.5
            marks[tuple(map(slice, *np.clip([np.floor(low), np.ceil(high)], 0, None).astype(int)))] = True
        return marks

    def scored(self, network: Callable[[np.ndarray], np.ndarray], crops: Sequence[Box]) -> list[np.ndarray]:
        """A detector's (8, 8, 8, classes) for each crop."""
        step = max(1, VOXELS_PER_CALL // (CELLS * self.cell_size) ** 3)
        batches = (crops[first : first + step] for first in range(0, len(crops), step))
        return [each for batch in batches for each in network(np.stack([self.voxels(at) for at in batch]))]


def crops_over(wanted: np.ndarray) -> list[Box]:
    """In cells, the half-overlapping crops that hold any wanted cell."""
    corners = product(*(range(0, size - CELLS + 1, STRIDE) for size in wanted.shape))
    crops = (tuple(slice(first, first + CELLS) for first in corner) for corner in corners)
    return [crop for crop in crops if wanted[crop].any()]


def stitched(outputs: Sequence[np.ndarray], crops: Sequence[Box], shape: Sequence[int]) -> np.ndarray:
    """Each cell's mean output over the crops that cover it; zero where none does. `shape` has the classes."""
    total, count = np.zeros(shape, np.float32), np.zeros((*shape[:3], 1), np.float32)
    for output, crop in zip(outputs, crops, strict=True):
        total[crop] += output
        count[crop] += 1
    return total / np.maximum(count, 1)


def _times(box: Box, factor: int) -> Box:
    return tuple(slice(part.start * factor, part.stop * factor) for part in box)


def _regridded(grid: Grid, factor: float) -> Grid:
    """The same block of space, in voxels that are `factor` times as wide."""
    return replace(
        grid,
        shape=tuple(round(size / factor) for size in grid.shape),
        spacing=tuple(mm * factor for mm in grid.spacing),
        origin_xyz=grid.to_world([(factor - 1) / 2] * 3),
    )
