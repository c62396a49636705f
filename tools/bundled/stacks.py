"""Real nodules, each as the few axial slices that pass through it."""

import csv
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from tfnodule.cohorts.cohort import Nodule
from tfnodule.scans.scan import Scan

WINDOW_HU = (-1000, 400)
CALCIUM_HU = 700
"""Stands in for what the window cut off."""
HALO_PIXELS = 2
"""The readers' outline counts as outside, and the scanner's blur reaches a pixel further."""
WALL_HU = -300


@dataclass(frozen=True, eq=False, kw_only=True)
class Stack:
    shard: Path
    slices: range
    patient: str
    series_uid: str
    maker: str
    ratings: tuple[int, ...]
    """One from each reader who outlined it."""
    diameter_mm: float
    spacing: tuple[float, ...]
    """Millimetres, (z, y, x)."""
    centre_zyx: tuple[float, ...]
    corner: tuple[float, ...]
    """Where its first voxel lies in its scan: z in millimetres, row and column."""

    def centre_in(self, scan: Scan) -> np.ndarray:
        """World millimetres, given the whole scan that it was cut from."""
        z_mm, row, column = self.corner + np.multiply(self.centre_zyx, (self.spacing[0], 1, 1))
        return np.append(scan.to_world([0, row, column])[:2], z_mm)

    def nodule(self, centre_xyz: np.ndarray, scale: float = 1) -> Nodule:
        return Nodule(tuple(centre_xyz.tolist()), self.diameter_mm * scale, self.ratings)

    @property
    def hu(self) -> np.ndarray:
        grey = _shard(self.shard)["image"][self.slices]
        return np.where(grey == 255, CALCIUM_HU, np.interp(grey, (0, 255), WINDOW_HU)).astype(np.float32)

    @property
    def outlined(self) -> np.ndarray:
        """What any reader outlined, of any nodule in view."""
        return _shard(self.shard)["readers"][self.slices] > 0

    @cached_property
    def own(self) -> np.ndarray:
        """The outlined region that is nearest to the centre."""
        labels, _ = ndimage.label(self.outlined, np.ones((3, 3, 3)))
        voxels = np.argwhere(labels)
        nearest = np.linalg.norm((voxels - self.centre_zyx) * self.spacing, axis=1).argmin()
        return labels == labels[tuple(voxels[nearest])]

    @cached_property
    def background(self) -> np.ndarray:
        """The slices without anything as small as an outlined nodule: smooth lung, and the chest wall."""
        slices = []
        for hu, outlined in zip(self.hu, self.outlined, strict=True):
            radius = cv2.distanceTransform(outlined.view(np.uint8), cv2.DIST_L2, 3).max()
            disc = _disc(round(1.2 * radius) + 2 * HALO_PIXELS)
            slices.append(cv2.morphologyEx(cv2.GaussianBlur(hu, (0, 0), 1.5), cv2.MORPH_OPEN, disc))
        return np.array(slices, np.int16)

    @cached_property
    def lung_hu(self) -> float:
        return float(np.percentile(self.hu[grown(self.own, 12) & ~grown(self.own, HALO_PIXELS)], 15))

    @cached_property
    def to_wall_yx(self) -> np.ndarray | None:
        """Millimetres from the centre to where it touches the pleura, if it does."""
        rim = grown(self.own, 2 * HALO_PIXELS) & ~self.own
        contact = np.argwhere(rim & (self.background > WALL_HU))
        if len(contact) < 0.05 * rim.sum():
            return None
        return ((contact.mean(axis=0) - self.centre_zyx) * self.spacing)[1:]


def _disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def grown(mask: np.ndarray, pixels: int) -> np.ndarray:
    """Each slice dilated on its own."""
    return np.array([cv2.dilate(each.view(np.uint8), _disc(pixels)) for each in mask], bool)


def feathered(mask: np.ndarray, pixels: int, blur: float) -> np.ndarray:
    return ndimage.gaussian_filter(grown(mask, pixels).astype(np.float32), (0, blur, blur))


@cache
def _shard(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return dict(arrays)


@cache
def read_stacks(folder: Path) -> list[Stack]:
    with (folder / "nodules.csv").open(newline="") as table:
        rows = list(csv.DictReader(table))
    stacks = (
        Stack(
            shard=folder / row["shard"],
            slices=range(int(row["first_slice"]), int(row["first_slice"]) + int(row["slice_count"])),
            patient=row["patient_id"],
            series_uid=row["seriesuid"],
            maker=row["manufacturer"],
            ratings=tuple(map(int, row["malignancy"].split())),
            diameter_mm=float(row["diameter_mm"]),
            spacing=(float(row["slice_spacing_mm"]), *[float(row["pixel_spacing_mm"])] * 2),
            centre_zyx=tuple(float(row[f"center_{axis}"]) for axis in ("slice", "row", "col")),
            corner=tuple(float(row[name]) for name in ("first_z_mm", "scan_row", "scan_col")),
        )
        for row in rows
    )
    return [stack for stack in stacks if stack.outlined.any()]
