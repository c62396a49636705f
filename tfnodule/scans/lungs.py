"""The lung mask. It errs on the large side, because no nodule is looked for outside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import cc3d
import cv2
import numpy as np
from numpy.typing import ArrayLike

from tfnodule.scans.grid import Grid
from tfnodule.scans.sampling import sample
from tfnodule.scans.scan import Scan

SPACING_MM = 2.0
"""Fine enough for a mask with a margin of 10 mm."""
GAS_HU = -960
"""A pocket that is mostly below this has no tissue in it: the table, a sinus, the bowel."""
MIN_LITRES = 0.02
"""Less air than this may be a cavity in a mass."""
MIN_POCKET_SHARE = 0.05
"""Of the largest pocket's volume. Smaller ones are mostly bowel gas."""
MIN_BODY_SHARE = 0.1
"""Of the body's cross-section, where the lungs are widest. Healthy ones take about 40%."""
MIN_SIDE_SHARE = 0.2
"""Of the lungs' air, on either side of the body's midline."""
MAX_MIDLINE_SHARE = 0.75
"""Of the air in the fullest sagittal plane. With more, the midline runs through a lung, not between two."""
MAX_OPENING_SHARE = 0.1
"""Of the lungs' widest cross-section. An airway's opening to the room is narrower."""
LUNG_HU = -930
"""Patches of lung are above this throughout; the room's air is not, however noisy."""
PATCH_VOXELS = 5
"""The side of such a patch: wider than clothes, or the blur about the skin."""
MAX_STRAY_SHARE = 0.01
"""Of the lungs' volume, in such patches open to the room. Bedding comes to 0.2%."""
END_SLICES = 5
"""Each slice's hull also covers this many on either side: a mass can hide the tip of an apex or a base."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Lungs:
    """Where in a scan to look for nodules."""

    mask: np.ndarray
    """bool, (z, y, x)."""
    grid: Grid
    """Coarse and along the world's axes; its voxels just cover the scan's."""
    notes: tuple[str, ...] = ()
    """Why the mask is the whole volume, if it is."""

    @property
    def volume_litres(self) -> float:
        """Of the mask, which takes in the mediastinum and a margin too."""
        return _litres(self.mask, self.grid)

    @cached_property
    def middle_xyz(self) -> np.ndarray:
        """Of the mask's bounding box."""
        return self.box(SPACING_MM).corners_xyz.mean(axis=0)

    def contains(self, world_xyz: ArrayLike) -> np.ndarray:
        """Whether each of the (..., 3) positions lies in the mask."""
        index_zyx = np.rint(self.grid.to_index(world_xyz)).clip(0, np.array(self.grid.shape) - 1).astype(int)
        return self.mask[tuple(np.moveaxis(index_zyx, -1, 0))] & self.grid.contains(world_xyz)

    def box(self, spacing_mm: float) -> Grid:
        """The isotropic grid along the world's axes over the mask's bounding box, inside the scan."""
        occupied = [np.flatnonzero(self.mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        edges_xyz = self.grid.to_world(np.transpose([(at[0] - 0.5, at[-1] + 0.5) for at in occupied]))
        shape = _voxels_across(edges_xyz, spacing_mm)
        return Grid.around(edges_xyz.mean(axis=0), shape=shape, spacing_mm=spacing_mm)

    def on_grid(self, grid: Grid) -> np.ndarray:
        """The mask at another grid's voxels."""
        return sample(self.mask.view(np.uint8), self.grid, grid, fill=0).view(bool)


def find_lungs(
    scan: Scan, *, threshold_hu: float = -340, erosion_mm: float = 2, dilation_mm: float = 10
) -> Lungs:
    """The air that the body encloses, eroded, with its concavities filled, and dilated.

    Where that air does not look like a pair of whole lungs, the mask is the whole volume and a note says why.
    """
    grid = _coarse_grid(scan.grid)
    hu = np.stack([cv2.blur(axial, (3, 3)) for axial in scan.on_grid(grid).hu])
    air = ~_dilate(hu >= threshold_hu, erosion_mm)
    room = np.stack([_reached_from_border(axial) for axial in air])
    lungs = _lung_pockets(air & ~room, hu)
    if _litres(lungs, grid) < MIN_LITRES:
        return _whole_volume(grid, "no lungs were found")
    body = ~room[lungs.any(axis=(1, 2))]
    midline = round(np.average(np.arange(grid.shape[2]), weights=body.sum(axis=(0, 1))))
    if doubt := _doubt(lungs, room, hu, midline):
        return _whole_volume(grid, doubt)
    slabs = (lungs[max(0, z - END_SLICES) : z + END_SLICES + 1].max(axis=0) for z in range(len(lungs)))
    filled = np.stack([_mirrored_hull(slab, midline) for slab in slabs])
    return Lungs(mask=_dilate(filled, dilation_mm), grid=grid)


def _coarse_grid(grid: Grid) -> Grid:
    corners_xyz = grid.to_world(list(product(*[(-0.5, size - 0.5) for size in grid.shape])))
    shape = _voxels_across(corners_xyz, SPACING_MM)
    spacing_xyz = np.ptp(corners_xyz, axis=0) / shape[::-1]
    origin_xyz = corners_xyz.min(axis=0) + spacing_xyz / 2
    return Grid(shape=shape, spacing=tuple(spacing_xyz[::-1].tolist()), origin_xyz=origin_xyz)


def _voxels_across(points_xyz: np.ndarray, spacing_mm: float) -> tuple[int, ...]:
    # The first rounding keeps 50.4999999 and 50.5 voxels from giving different shapes.
    return tuple(max(1, round(round(mm / spacing_mm, 2))) for mm in np.ptp(points_xyz, axis=0)[::-1])


def _reached_from_border(air: np.ndarray) -> np.ndarray:
    """The room's air in one slice. In three dimensions it would run down the airway into the lungs."""
    framed = cv2.copyMakeBorder(air.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=[1])
    cv2.floodFill(framed, None, (0, 0), [2])
    return framed[1:-1, 1:-1] == 2


def _lung_pockets(enclosed: np.ndarray, hu: np.ndarray) -> np.ndarray:
    """The connected pockets of air that are large, and denser than gas."""
    labels = cc3d.connected_components(enclosed, connectivity=6)[enclosed]
    sizes = np.bincount(labels, minlength=1)
    spongy = np.bincount(labels[hu[enclosed] > GAS_HU], minlength=len(sizes)) > sizes / 2
    large = sizes >= MIN_POCKET_SHARE * sizes.max(where=spongy, initial=0)
    lungs = np.zeros_like(enclosed)
    lungs[enclosed] = (spongy & large)[labels]
    return lungs


def _stray_lung_area(hu: np.ndarray, room: np.ndarray) -> int:
    """Voxels of lung that passed for the room's air in one slice, because the wall is out of view."""
    if room.all():
        return 0
    body = _hull(max(_outlines(~room), key=cv2.contourArea), room.shape)
    patches = cv2.erode((room & (hu > LUNG_HU)).view(np.uint8), np.ones((PATCH_VOXELS,) * 2, np.uint8))
    return int(np.count_nonzero(patches & body))


def _doubt(lungs: np.ndarray, room: np.ndarray, hu: np.ndarray, midline: int) -> str:
    """Why some lung may be missing from `lungs`; empty if nothing suggests so."""
    areas = lungs.sum(axis=(1, 2))
    openings = ((lungs[1:] & room[:-1]) | (lungs[:-1] & room[1:])).sum(axis=(1, 2))
    stray = sum(map(_stray_lung_area, hu, room))
    if stray > MAX_STRAY_SHARE * areas.sum() or openings.max(initial=0) > MAX_OPENING_SHARE * areas.max():
        return "the field of view cuts through the lungs"
    if areas.max() < MIN_BODY_SHARE * np.count_nonzero(~room[areas.argmax()]):
        return "little aerated lung was found"
    across = lungs.sum(axis=(0, 1))
    smaller_side = min(side.sum() for side in np.split(across, [midline]))
    if smaller_side < MIN_SIDE_SHARE * across.sum() or across[midline] > MAX_MIDLINE_SHARE * across.max():
        return "one lung is small, collapsed or partly out of view"
    return ""


def _whole_volume(grid: Grid, cause: str) -> Lungs:
    return Lungs(
        mask=np.ones(grid.shape, bool), grid=grid, notes=(f"{cause}, so the whole scan is searched",)
    )


def _mirrored_hull(lungs: np.ndarray, midline: int) -> np.ndarray:
    """The convex hull of one slice's lungs and their mirror image.

    The hull takes in masses on the wall and the mediastinum; the mirror, one that fills an apex or a base.
    """
    if not lungs.any():
        return lungs
    points_xy = np.concatenate(_outlines(lungs))
    mirrored_xy = points_xy * (-1, 1) + (2 * midline, 0)
    return _hull(np.concatenate([points_xy, mirrored_xy], dtype=np.int32), lungs.shape)


def _outlines(mask: np.ndarray) -> Sequence[np.ndarray]:
    return cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _hull(points_xy: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.fillConvexPoly(np.zeros(shape, np.uint8), cv2.convexHull(points_xy), [1]).view(bool)


def _dilate(mask: np.ndarray, radius_mm: float) -> np.ndarray:
    """Dilation by a ball, as a stack of discs: many times faster than SciPy's."""
    radius = round(radius_mm / SPACING_MM)
    squares = np.arange(-radius, radius + 1) ** 2
    result = np.zeros_like(mask)
    for shift in range(min(radius + 1, len(mask))):
        disc = (squares[:, None] + squares + shift**2 <= radius**2).view(np.uint8)
        grown = np.stack([cv2.dilate(axial, disc) for axial in mask.view(np.uint8)]).view(bool)
        result[shift:] |= grown[: len(mask) - shift]
        result[: len(mask) - shift] |= grown[shift:]
    return result


def _litres(mask: np.ndarray, grid: Grid) -> float:
    return float(np.count_nonzero(mask) * np.prod(grid.spacing) / 1e6)
