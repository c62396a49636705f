"""Where voxels lie in the world. Indices are (z, y, x); the world is LPS millimetres, (x, y, z)."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[slice, ...]
"""A block of voxels, (z, y, x)."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Grid:
    """A regular lattice of voxel centres."""

    shape: tuple[int, ...]
    """Voxels, (z, y, x)."""
    spacing: tuple[float, ...]
    """Millimetres, (z, y, x)."""
    origin_xyz: np.ndarray
    """The centre of voxel (0, 0, 0)."""
    direction: np.ndarray = field(default_factory=lambda: np.eye(3))
    """Columns are the world directions of the x, y and z index axes, as in ITK."""

    @classmethod
    def around(cls, centre_xyz: ArrayLike, *, shape: tuple[int, ...], spacing_mm: float) -> "Grid":
        """An isotropic grid along the world's axes, with its middle at `centre_xyz`."""
        half_extent_xyz = (np.array(shape[::-1]) - 1) / 2 * spacing_mm
        origin_xyz = np.asarray(centre_xyz) - half_extent_xyz
        return cls(shape=shape, spacing=(spacing_mm,) * 3, origin_xyz=origin_xyz)

    @property
    def steps(self) -> np.ndarray:
        """(3, 3): row i is the move in the world for one voxel along array axis i."""
        return self.direction.T[::-1] * np.array(self.spacing)[:, None]

    @property
    def corners_xyz(self) -> np.ndarray:
        """(8, 3): the centres of the corner voxels."""
        return self.to_world(list(product(*[(0, size - 1) for size in self.shape])))

    def to_world(self, index_zyx: ArrayLike) -> np.ndarray:
        """(..., 3) indices, whole or not, to (..., 3) world positions."""
        return np.asarray(index_zyx, float) @ self.steps + self.origin_xyz

    def to_index(self, world_xyz: ArrayLike) -> np.ndarray:
        """(..., 3) world positions to (..., 3) unrounded indices."""
        return (np.asarray(world_xyz, float) - self.origin_xyz) @ np.linalg.inv(self.steps)

    def contains(self, world_xyz: ArrayLike) -> np.ndarray:
        """Whether each position lies in one of the voxels."""
        index_zyx = self.to_index(world_xyz)
        return np.all((index_zyx >= -0.5) & (index_zyx <= np.array(self.shape) - 0.5), axis=-1)

    def box_around(self, world_xyz: ArrayLike) -> Box:
        """The voxels that span the (n, 3) positions, as far as the grid reaches."""
        index_zyx = self.to_index(world_xyz)
        ends = np.clip([np.floor(index_zyx.min(axis=0)), np.ceil(index_zyx.max(axis=0)) + 1], 0, self.shape)
        return tuple(map(slice, *ends.astype(int).tolist()))

    def crop(self, box: Box) -> "Grid":
        """The grid of `volume[box]`."""
        ranges = [range(size)[part] for part, size in zip(box, self.shape, strict=True)]
        origin_xyz = self.to_world([part.start for part in ranges])
        return replace(self, shape=tuple(map(len, ranges)), origin_xyz=origin_xyz)

    def isotropic(self, spacing_mm: float) -> "Grid":
        """The grid along the world's axes that spans this one, about the same middle."""
        corners_xyz = self.corners_xyz
        # The rounding keeps 99.9999999 mm and 100 mm from giving different shapes.
        steps_xyz = np.floor(np.round(np.ptp(corners_xyz, axis=0) / spacing_mm, 2))
        shape = tuple(int(steps) + 1 for steps in steps_xyz[::-1])
        return Grid.around(corners_xyz.mean(axis=0), shape=shape, spacing_mm=spacing_mm)
