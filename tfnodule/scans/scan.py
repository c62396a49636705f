"""A CT volume in Hounsfield units, with its place in the world."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tfnodule.scans.grid import Grid
from tfnodule.scans.sampling import sample

AIR_HU = -1000
SOFT_TISSUE_HU = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class Scan:
    """One CT volume. `read_scan` turns its axes to those nearest the world's, whatever the file's order."""

    hu: np.ndarray
    """int16 Hounsfield units, (z, y, x)."""
    grid: Grid
    series_uid: str = ""
    """A DICOM series' UID, or an image file's name without its suffix."""
    patient_id: str = ""
    """DICOM's PatientID; empty for other formats."""
    notes: tuple[str, ...] = ()
    """What was repaired or left out in reading."""
    stored_grid: Grid | None = None
    """The same voxels with their axes in the file's order, if it was read from one."""

    @property
    def spacing(self) -> tuple[float, ...]:
        """Millimetres, (z, y, x)."""
        return self.grid.spacing

    @property
    def soft_hu(self) -> np.ndarray:
        """From air to soft tissue, so that bone and contrast stand out no more than a nodule does."""
        return self.hu.clip(AIR_HU, SOFT_TISSUE_HU)

    def to_world(self, index_zyx: ArrayLike) -> np.ndarray:
        """(..., 3) indices (z, y, x) to LPS millimetres (x, y, z)."""
        return self.grid.to_world(index_zyx)

    def to_index(self, world_xyz: ArrayLike) -> np.ndarray:
        """(..., 3) LPS millimetres (x, y, z) to unrounded indices (z, y, x)."""
        return self.grid.to_index(world_xyz)

    def on_grid(self, grid: Grid) -> "Scan":
        """This scan interpolated at another grid's voxels, with air outside it."""
        return replace(self, hu=sample(self.hu, self.grid, grid, fill=AIR_HU), grid=grid, stored_grid=None)

    def resample(self, spacing_mm: float) -> "Scan":
        """This scan on an isotropic grid along the world's axes."""
        return self.on_grid(self.grid.isotropic(spacing_mm))
