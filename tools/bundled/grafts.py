"""Nodules in whole lungs: the density that a nodule adds to its own lung, added to another's.

Only that excess is carried over, never the donor's lung, so a graft has no seam to be known by.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cc3d
import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from tfnodule.cohorts.cohort import Nodule
from tfnodule.scans.grid import Grid
from tfnodule.scans.lungs import find_lungs
from tfnodule.scans.scan import Scan
from tools.bundled.stacks import HALO_PIXELS, WALL_HU, Stack, feathered

TISSUE_HU = 40
SITE_SPACING_MM = 1.5
SMALLEST_LUNG_VOXELS = 50_000
BODY_MARGIN_MM = 20
THIN_MM = 1.3
"""A donor with thicker slices stays upright, or its blur would run the wrong way."""
APART_MM = 14
LEAST_VISIBLE = 0.6
"""Of a graft's density. With less, a wall or a vessel has swallowed it."""
BESIDE_VESSEL_SHARE = 0.35


@dataclass(frozen=True, eq=False, kw_only=True)
class Host:
    """A whole scan, and places in its lungs as (n, 3) unrounded indices."""

    scan: Scan
    nodules_zyx: np.ndarray
    nodules: tuple[Nodule, ...]
    lung_zyx: np.ndarray
    depths_mm: np.ndarray
    """From each lung place to the pleura."""
    to_wall_zyx: np.ndarray
    """The way there, as unit vectors."""
    vessels_zyx: np.ndarray

    @classmethod
    def of(cls, scan: Scan, nodules: Sequence[Nodule]) -> Self:
        lungs = find_lungs(scan)
        grid = lungs.box(SITE_SPACING_MM)
        ends_xyz = grid.corners_xyz[[0, -1]] + [[-BODY_MARGIN_MM], [BODY_MARGIN_MM]]
        box = scan.grid.box_around(ends_xyz)
        scan = Scan(hu=scan.hu[box].clip(-1100), grid=scan.grid.crop(box))
        hu = scan.on_grid(grid).hu
        wall = ndimage.binary_opening(hu > WALL_HU, iterations=3)
        depth_mm = ndimage.distance_transform_edt(~wall, SITE_SPACING_MM) - SITE_SPACING_MM / 2
        # The windpipe is darker than any lung, and the gullet's air is a pocket of its own.
        airway = ndimage.maximum_filter(ndimage.uniform_filter(hu, 7) < -965, 11)
        air = cc3d.dust(ndimage.binary_erosion(hu < -600) & lungs.on_grid(grid), SMALLEST_LUNG_VOXELS)
        inside = ndimage.maximum_filter(air, 5) & ~wall & ~airway
        lung, vessels = inside & (hu < -600), inside & (hu > -450) & (depth_mm > 4)
        downhill = -np.stack([each[lung] for each in np.gradient(ndimage.gaussian_filter(depth_mm, 1))], -1)
        return cls(
            scan=scan,
            nodules=tuple(nodules),
            nodules_zyx=scan.to_index(np.reshape([each.centre_xyz for each in nodules], (-1, 3))),
            lung_zyx=scan.to_index(grid.to_world(np.argwhere(lung))),
            depths_mm=depth_mm[lung],
            to_wall_zyx=downhill / (np.linalg.norm(downhill, axis=1, keepdims=True) + 1e-6),
            vessels_zyx=scan.to_index(grid.to_world(np.argwhere(vessels))),
        )


class Grafting:
    """One copy of a host at another size, which takes grafts one by one."""

    def __init__(self, host: Host, rng: np.random.Generator) -> None:
        self.host, self.rng, self.hu = host, rng, host.scan.hu.copy()
        stretch = np.exp(rng.uniform(-0.15, 0.25) + rng.uniform(-0.1, 0.1, 3)[[0, 1, 1]])
        self.spacing = np.multiply(host.scan.spacing, stretch)
        self.grid = Grid(shape=self.hu.shape, spacing=tuple(self.spacing.tolist()), origin_xyz=np.zeros(3))
        self.nodules = [
            Nodule(tuple(at), nodule.diameter_mm * np.cbrt(stretch.prod()), nodule.ratings)
            for nodule, at in zip(host.nodules, self.grid.to_world(host.nodules_zyx).tolist(), strict=True)
        ]

    @property
    def scan(self) -> Scan:
        return Scan(hu=self.hu, grid=self.grid)

    def add_nodule(self, stack: Stack) -> None:
        # The donors stop at 33 mm, and tumours do not.
        scale = self.rng.uniform(0.9, 1.6 if stack.diameter_mm > 20 else 1.1)
        for _ in range(8):
            centre_zyx, turn = self._place(stack, scale)
            nodule = stack.nodule(self.grid.to_world(centre_zyx), scale)
            if self._is_free(nodule) and self._add(stack, centre_zyx, turn.as_matrix() * scale):
                self.nodules.append(nodule)
                return

    def add_streak(self, stack: Stack) -> None:
        """A donor drawn out into a strand or a sheet, as a scar is. It is grafted alike, and is no nodule."""
        sizes_mm = self.rng.uniform([25, 1.5, 1.2], [60, self.rng.choice([4, 25]), 2.8])
        centre_zyx = self.rng.choice(self.host.lung_zyx)
        if self._is_free(Nodule(tuple(self.grid.to_world(centre_zyx)), sizes_mm[0] / 2)):
            turn = Rotation.random(rng=self.rng).as_matrix()
            self._add(stack, centre_zyx, turn * sizes_mm[::-1] / stack.diameter_mm)

    def _is_free(self, new: Nodule) -> bool:
        return all(
            math.dist(new.centre_xyz, old.centre_xyz) > APART_MM + (new.diameter_mm + old.diameter_mm) * 0.6
            for old in self.nodules
        )

    def _place(self, stack: Stack, scale: float) -> tuple[np.ndarray, Rotation]:
        """Rotations act on (z, y, x), so scipy's "x" axis is the scan's z."""
        host, rng, radius_mm = self.host, self.rng, stack.diameter_mm * scale / 2
        if stack.to_wall_yx is not None:
            depth_mm = min(np.linalg.norm(stack.to_wall_yx) * scale, radius_mm) * rng.uniform(0.4, 1)
            site = rng.choice(np.flatnonzero(np.abs(host.depths_mm - depth_mm) < SITE_SPACING_MM))
            way = host.to_wall_zyx[site]
            angle = math.atan2(*way[:0:-1]) - math.atan2(*stack.to_wall_yx[::-1])
            centre_zyx = host.lung_zyx[site] + way * (host.depths_mm[site] - depth_mm) / self.spacing
            return centre_zyx, Rotation.from_euler("x", angle)
        turn = Rotation.from_euler("yx", [math.pi * rng.integers(2), rng.uniform(0, 2 * math.pi)])
        if stack.spacing[0] < THIN_MM:
            turn = Rotation.random(rng=rng)
        if rng.random() < BESIDE_VESSEL_SHARE:
            step_mm = Rotation.random(rng=rng).apply([radius_mm * rng.uniform(0.6, 1.3), 0, 0])
            return rng.choice(host.vessels_zyx) + step_mm / self.spacing, turn
        return host.lung_zyx[rng.choice(np.flatnonzero(host.depths_mm > 0.8 * radius_mm))], turn

    def _add(self, stack: Stack, centre_zyx: np.ndarray, transform: np.ndarray) -> bool:
        """`transform` takes millimetres from the donor's centre to millimetres from `centre_zyx`."""
        excess, donor_centre = _excess(stack)
        reach_mm = np.abs(transform) @ (np.multiply(excess.shape, stack.spacing) / 2)
        centre_xyz = self.grid.to_world(centre_zyx)
        box = self.grid.box_around([centre_xyz - reach_mm[::-1], centre_xyz + reach_mm[::-1]])
        if not (self.grid.contains(centre_xyz) and (host := self.hu[box]).size):
            return False
        # A slice of the host averages several of a donor whose own are thinner.
        layers = max(1, round(self.spacing[0] / stack.spacing[0]))
        to_donor = np.linalg.inv(transform) * self.spacing / np.array(stack.spacing)[:, None]
        first = np.array([part.start for part in box]) - centre_zyx - [(1 - 1 / layers) / 2, 0, 0]
        added = ndimage.affine_transform(
            excess,
            to_donor / [layers, 1, 1],
            donor_centre + to_donor @ first,
            (len(host) * layers, *host.shape[1:]),
            order=2,
        )
        added = added.reshape(len(host), layers, *host.shape[1:]).mean(axis=1)
        room = np.clip((TISSUE_HU - host) / max(TISSUE_HU - stack.lung_hu, 600), 0, 1.1)
        if (added * room).sum() <= LEAST_VISIBLE * added.sum():
            return False
        host += np.rint(added * room).astype(np.int16)
        return True


def _excess(stack: Stack) -> tuple[np.ndarray, np.ndarray]:
    """What the nodule adds to its lung, in a box that just holds it, and where its centre lies in that."""
    hu = stack.hu
    # Farther out it takes only what stands above the background: spicules, but not the wall.
    core = feathered(stack.own, 1, 0.7)
    fringe = feathered(stack.own, HALO_PIXELS + round(stack.diameter_mm / 6), 1 + stack.diameter_mm / 12)
    excess = core * (hu - stack.lung_hu) + (1 - core) * fringe * (hu - stack.background).clip(0)
    left, top, width, height = cv2.boundingRect((fringe.max(axis=0) > 0.02).view(np.uint8))
    excess = excess[:, top : top + height, left : left + width]
    # The first slice that the readers left unmarked usually holds a trace of the nodule.
    ends = [0 * excess[:1], 0.25 * excess[:1], excess, 0.25 * excess[-1:], 0 * excess[:1]]
    return np.concatenate(ends), np.add(stack.centre_zyx, (2, -top, -left))
