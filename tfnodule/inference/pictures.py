"""The report's pictures, as radiologists view them: head or front up, the patient's left on the right."""

import base64
from dataclasses import dataclass

import cv2
import numpy as np

from tfnodule.candidates.cropping import windowed
from tfnodule.inference.results import Finding
from tfnodule.scans.grid import Grid
from tfnodule.scans.scan import Scan

LUNG_WINDOW_HU = (-1350, 150)
VIEW_PIXELS = 192
LEAST_VIEW_MM = 48
AXIAL_SLICES = 15
OVERVIEW_PIXELS = 256
OUTLINE_BGR = (40, 190, 255)


@dataclass(frozen=True)
class Views:
    """Each picture is a data URI."""

    axial: str
    """`AXIAL_SLICES` views side by side, from the feet up. The middle one is through the finding's centre."""
    coronal: str
    sagittal: str
    slice_step_mm: float
    width_mm: float


@dataclass(frozen=True)
class Overview:
    front: str
    side: str
    grid: Grid

    def place(self, centre_xyz: tuple[float, ...]) -> tuple[float, ...]:
        """In percent of the pictures: across the front view, across the side view, and down either."""
        z, y, x = 100 * (self.grid.to_index(centre_xyz) + 0.5) / self.grid.shape
        return x, y, 100 - z


def overview(scan: Scan) -> Overview:
    """Projections of the whole scan, like radiographs."""
    small = scan.resample(max(np.multiply(scan.hu.shape, scan.spacing)) / OVERVIEW_PIXELS)
    density = windowed(small.hu, (-1000, 600))
    front, side = (
        cv2.normalize(density.mean(axis)[::-1], np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        for axis in (1, 2)
    )
    return Overview(_data_uri(front), _data_uri(side), small.grid)


def views(scan: Scan, finding: Finding) -> Views:
    centre_xyz, outline, diameter_mm = finding.centre_xyz, finding.outline, finding.diameter_mm or 0
    width_mm = max(LEAST_VIEW_MM, 2 * diameter_mm)
    step_mm = max(0.5, round(1.4 * diameter_mm / (AXIAL_SLICES - 1), 1))

    def view(across: int, offset_z_mm: float = 0) -> np.ndarray:
        shape = tuple(1 if axis == across else VIEW_PIXELS for axis in range(3))
        grid = Grid.around(
            np.add(centre_xyz, (0, 0, offset_z_mm)), shape=shape, spacing_mm=width_mm / VIEW_PIXELS
        )
        ct = windowed(scan.on_grid(grid).hu, LUNG_WINDOW_HU)
        inside = outline.on_grid(grid) if outline else np.zeros(shape, bool)
        return _outlined(*(each.squeeze(across)[:: -1 if across else 1] for each in (ct, inside)))

    offsets_mm = (np.arange(AXIAL_SLICES) - AXIAL_SLICES // 2) * step_mm
    axial = np.hstack([view(0, offset_mm) for offset_mm in offsets_mm])
    return Views(_data_uri(axial), _data_uri(view(1)), _data_uri(view(2)), step_mm, width_mm)


def _outlined(ct: np.ndarray, inside: np.ndarray) -> np.ndarray:
    picture = cv2.cvtColor(np.ascontiguousarray(ct), cv2.COLOR_GRAY2BGR)
    contours, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_KCOS)
    return cv2.drawContours(picture, contours, -1, OUTLINE_BGR, 1, cv2.LINE_AA)


def _data_uri(picture: np.ndarray) -> str:
    encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return "data:image/jpeg;base64," + base64.b64encode(encoded.data).decode()
