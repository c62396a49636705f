"""Painting shapes with soft edges into a volume. Positions are millimetres from its middle, (x, y, z)."""

import numpy as np

from tfnodule.scans.grid import Box

SHARP_EDGE_MM = 1.0
"""About a voxel: a narrower edge would alias."""


def coverage(depth_mm: np.ndarray, *, edge_mm: float = SHARP_EDGE_MM) -> np.ndarray:
    """The share of a voxel that a shape fills, from how deep inside the shape its centre lies."""
    return (depth_mm / edge_mm + 0.5).clip(0, 1)


class Canvas:
    """float32 Hounsfield units, (z, y, x)."""

    def __init__(self, *, shape: tuple[int, ...], spacing: tuple[float, ...]) -> None:
        self.hu = np.zeros(shape, np.float32)
        self._axes_zyx = [
            ((np.arange(size) - (size - 1) / 2) * step).astype(np.float32)
            for size, step in zip(shape, spacing, strict=True)
        ]

    def positions(self, box: Box = (slice(None),) * 3) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The x, y and z of a block's voxels, shaped to broadcast against each other."""
        z, y, x = (axis[part] for axis, part in zip(self._axes_zyx, box, strict=True))
        return x, y[:, None], z[:, None, None]

    def box(self, low_xyz: np.ndarray, high_xyz: np.ndarray) -> Box:
        """The voxels between two corners."""
        limits = zip(self._axes_zyx, low_xyz[::-1], high_xyz[::-1], strict=True)
        return tuple(slice(*axis.searchsorted((low, high))) for axis, low, high in limits)

    def paint(self, box: Box, share: np.ndarray, hu: float | np.ndarray) -> None:
        block = self.hu[box]
        block += share * (hu - block)

    def tube(
        self, start_xyz: np.ndarray, end_xyz: np.ndarray, *, radii_mm: tuple[float, float], hu: float
    ) -> None:
        """Paints a tube with round ends, whose radius runs from the first of `radii_mm` to the second."""
        # Python floats keep the arithmetic in float32.
        first_mm, last_mm = map(float, radii_mm)
        reach_mm = max(radii_mm) + SHARP_EDGE_MM / 2
        box = self.box(np.minimum(start_xyz, end_xyz) - reach_mm, np.maximum(start_xyz, end_xyz) + reach_mm)
        x, y, z = (axis - start for axis, start in zip(self.positions(box), start_xyz.tolist(), strict=True))
        dx, dy, dz = (end_xyz - start_xyz).tolist()
        along = ((x * dx + y * dy + z * dz) / (dx**2 + dy**2 + dz**2)).clip(0, 1)
        distance_mm = np.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2 + (z - along * dz) ** 2)
        self.paint(box, coverage(first_mm + along * (last_mm - first_mm) - distance_mm), hu)
