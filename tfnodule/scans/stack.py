"""Parallel slices, each in its own place, and the regular grid that holds them."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from tfnodule.errors import InputError
from tfnodule.scans.grid import Grid
from tfnodule.scans.limits import check_size
from tfnodule.scans.scan import AIR_HU

MAX_GAP_MM = 10.0
"""A nodule can hide whole between slices that are further apart."""
MIN_SPACING_MM = 0.02
"""Finer than any clinical CT: such a spacing is missing, or in metres."""
POSITION_TOLERANCE_MM = 0.1
"""Headers round positions to as little as one decimal."""
COSINE_TOLERANCE = 5e-4
"""Moves the far edge of a 500 mm field by a quarter of a millimetre."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Stack:
    """Where the slices of a (slices, rows, columns) array lie. They are in order along their normal."""

    name: str
    """The file or folder, for messages."""
    shape: tuple[int, ...]
    origins_xyz: np.ndarray
    """(slices, 3): the centre of each slice's first pixel."""
    steps_xyz: np.ndarray
    """(slices, 2, 3): each slice's move in the world for one row, and for one column."""

    @classmethod
    def even(
        cls, name: str, shape: tuple[int, ...], origin_xyz: np.ndarray, steps_xyz: np.ndarray
    ) -> "Stack":
        """The stack of an image file, whose (3, 3) steps along its array axes may be sheared."""
        check_size(shape, name)
        if len(shape) != 3 or min(shape) < 2:
            raise InputError(f"{name}: an image of {' × '.join(map(str, shape))} is not one 3D volume")
        if not (np.isfinite(origin_xyz).all() and np.isfinite(steps_xyz).all() and np.linalg.det(steps_xyz)):
            raise InputError(f"{name}: has no usable position, orientation or spacing")
        origins_xyz = origin_xyz + np.arange(shape[0])[:, None] * steps_xyz[0]
        plane_steps_xyz = np.broadcast_to(steps_xyz[1:], (shape[0], 2, 3))
        return cls(name=name, shape=shape, origins_xyz=origins_xyz, steps_xyz=plane_steps_xyz)

    def to_grid(self, hu: np.ndarray) -> tuple[np.ndarray, Grid, list[str]]:
        """`hu` on a regular grid, with notes on why it had to be interpolated, if it had to be."""
        axes, pixel_mm = self._axes()
        origins_mm = (self.origins_xyz - self.origins_xyz[0]) @ axes.T
        steps = self.steps_xyz @ axes[1:].T / pixel_mm
        gaps_mm = np.diff(origins_mm[:, 0])
        self._check_spacing(gaps_mm, pixel_mm)
        even_mm = np.linspace(0, origins_mm[-1, 0], len(hu))
        shift_mm = np.abs(origins_mm[:, 1:]).max()

        notes = []
        if np.abs(origins_mm[:, 0] - even_mm).max() > POSITION_TOLERANCE_MM:
            notes.append(
                f"slices are {gaps_mm.min():.2f} to {gaps_mm.max():.2f} mm apart (uneven or missing)"
            )
        if shift_mm > POSITION_TOLERANCE_MM:
            notes.append(f"slices are shifted sideways by up to {shift_mm:.1f} mm (gantry tilt or shear)")
        if np.abs(steps - np.eye(2)).max() > 2 * COSINE_TOLERANCE:
            notes.append("slices differ in pixel spacing or orientation, or are sheared")
        start_mm, step_mm = np.zeros(3), even_mm[1]
        if notes:
            hu, corner, step_mm = self._regrid(hu, origins_mm[:, 0], origins_mm[:, 1:] / pixel_mm, steps)
            start_mm[1:] = corner * pixel_mm
        # The rounding undoes the arithmetic's own error, so that 0.7 stays 0.7.
        spacing = tuple(round(float(mm), 9) for mm in (step_mm, *pixel_mm))
        origin_xyz = self.origins_xyz[0] + start_mm @ axes
        grid = Grid(shape=hu.shape, spacing=spacing, origin_xyz=origin_xyz, direction=axes[::-1].T)
        return hu, grid, [f"{note}: interpolated onto a regular grid" for note in notes]

    def _axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal world directions of the array's axes, and the pixel's size, after the finest slice."""
        pixels_mm = np.linalg.norm(self.steps_xyz, axis=2)
        finest = pixels_mm.prod(axis=1).round(6).argmin()
        down, across = self.steps_xyz[finest]
        normal = np.cross(across, down)
        down = np.cross(normal, across)
        normal *= np.sign(normal @ (self.origins_xyz[-1] - self.origins_xyz[0]))
        axes = np.array([axis / np.linalg.norm(axis) for axis in (normal, down, across)])
        is_straight = np.abs(axes - axes.round()).max() <= COSINE_TOLERANCE
        return axes.round() if is_straight else axes, pixels_mm[finest]

    def _check_spacing(self, gaps_mm: np.ndarray, pixel_mm: np.ndarray) -> None:
        if (widest := max(gaps_mm.max(), *pixel_mm)) > MAX_GAP_MM + POSITION_TOLERANCE_MM / 2:
            raise InputError(
                f"{self.name}: a gap of {widest:.1f} mm between slices is over {MAX_GAP_MM:g} mm"
            )
        if (finest := min(gaps_mm.min(), *pixel_mm)) < MIN_SPACING_MM:
            raise InputError(f"{self.name}: a spacing of {finest:g} mm is too fine for CT; is it in metres?")

    def _regrid(
        self, hu: np.ndarray, depths_mm: np.ndarray, origins: np.ndarray, steps: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Moves each slice within its plane, then blends along the normal.

        `origins` and `steps` are in the new grid's pixels, (row, column), from the first slice's origin.
        Returns the volume, its first pixel in the same terms, and its step between slices.
        """
        corners = (
            origins[:, None]
            + np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * np.subtract(hu.shape[1:], 1) @ steps
        )
        first, last = corners.min(axis=(0, 1)).round(), corners.max(axis=(0, 1)).round()
        # The finer of two steps is kept; neither jitter nor a stray close pair of slices sets it.
        gaps_mm = np.diff(depths_mm)
        step_mm = gaps_mm[gaps_mm < 1.5 * np.percentile(gaps_mm, 10)].mean()
        shape = (round(depths_mm[-1] / step_mm) + 1, *(int(size) + 1 for size in last - first))
        check_size(shape, self.name)

        @lru_cache(maxsize=2)
        def placed(index: int) -> np.ndarray:
            matrix_xy = np.column_stack([steps[index].T[::-1, ::-1], (origins[index] - first)[::-1]])
            return cv2.warpAffine(hu[index].astype(np.float32), matrix_xy, shape[:0:-1], borderValue=AIR_HU)

        volume = np.empty(shape, np.int16)
        indices = np.interp(np.linspace(0, depths_mm[-1], shape[0]), depths_mm, np.arange(len(hu)))
        for plane, index in zip(volume, indices, strict=True):
            below = min(int(index), len(hu) - 2)
            weight = index - below
            plane[:] = np.rint(cv2.addWeighted(placed(below), 1 - weight, placed(below + 1), weight, 0))
        return volume, first, depths_mm[-1] / (shape[0] - 1)
