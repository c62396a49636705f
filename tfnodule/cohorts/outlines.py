"""From several readers' outlines to the nodules that they agree on."""

import math
from dataclasses import dataclass, field
from itertools import combinations, product

import cv2
import numpy as np

from tfnodule.cohorts.cohort import Nodule
from tfnodule.cohorts.lidc_xml import Outline
from tfnodule.scans.grid import Grid

FEWEST_READERS = 3
"""Of LIDC's four. LUNA16 counts a nodule by the same rule."""


@dataclass(frozen=True, kw_only=True)
class OutlinedNodule(Nodule):
    """A nodule whose mask is what at least half of its readers outline."""

    grid: Grid = field(compare=False, repr=False)
    """The pixels about it; see `agreed_nodules`."""
    z_edges_mm: tuple[float, ...] = field(repr=False)
    """Where each of its slices begins, and the last ends. They need not be evenly spaced."""
    bits: bytes = field(repr=False)
    """The mask on those slices and pixels, at a bit a voxel."""

    @property
    def bounds(self) -> np.ndarray:
        z_ends = [self.z_edges_mm[0], self.z_edges_mm[-1]]
        corners_xyz = self.grid.to_world(
            list(product(z_ends, *[(-0.5, n - 0.5) for n in self.grid.shape[1:]]))
        )
        return np.array([corners_xyz.min(axis=0), corners_xyz.max(axis=0)])

    def _contains(self, world_xyz: np.ndarray) -> np.ndarray:
        mask = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=math.prod(self.grid.shape))
        framed = np.pad(mask.reshape(self.grid.shape).astype(bool), 1)
        z_mm, y, x = np.moveaxis(self.grid.to_index(world_xyz), -1, 0)
        index = (np.searchsorted(self.z_edges_mm, z_mm), *np.floor([y + 1.5, x + 1.5]).astype(int))
        return framed.take(np.ravel_multi_index(index, framed.shape, mode="clip"))


def agreed_nodules(
    outlines: tuple[Outline, ...], pixels: Grid, *, thickness_mm: float, source: str
) -> tuple[Nodule, ...]:
    """The nodules that enough readers outline, each at the mean of their centres and diameters.

    `pixels` maps (z in millimetres, row, column) to the world. `thickness_mm` stands in for the step
    between slices only when no outline spans two of them.
    """
    gaps_mm = [gap for outline in outlines for gap in np.diff(_levels([outline]))]
    step_mm = float(np.median(gaps_mm)) if gaps_mm else thickness_mm
    balls = {outline: _ball(outline, pixels, step_mm) for outline in outlines}
    nodules = []
    for group in _groups(balls):
        if len(group) < FEWEST_READERS:
            continue
        levels_mm, corner_xy, masks = _draw(group)
        votes = masks.sum(axis=0)
        consensus = votes >= min(len(group) / 2, votes.max())
        nodule = OutlinedNodule(
            tuple(np.mean([balls[outline].centre_xyz for outline in group], axis=0).tolist()),
            float(np.mean([balls[outline].diameter_mm for outline in group])),
            tuple(outline.rating for outline in group if outline.rating),
            source=source,
            grid=Grid(
                shape=consensus.shape,
                spacing=pixels.spacing,
                origin_xyz=pixels.to_world([0, *corner_xy[::-1]]),
                direction=pixels.direction,
            ),
            z_edges_mm=tuple(_edges(levels_mm, step_mm).tolist()),
            bits=np.packbits(consensus).tobytes(),
        )
        nodules.append(nodule)
    return tuple(sorted(nodules, key=lambda nodule: nodule.centre_xyz))


def _groups(balls: dict[Outline, Nodule]) -> list[list[Outline]]:
    """Joins outlines whose balls overlap, the nearest first, and never two by one reader.

    So two nodules that touch stay two, even if some reader draws them as one.
    """
    distances = {
        (a, b): math.dist(balls[a].centre_xyz, balls[b].centre_xyz) for a, b in combinations(balls, 2)
    }
    group_of = {outline: [outline] for outline in balls}
    for a, b in sorted(distances, key=distances.__getitem__):
        joined = sorted(group_of[a] + group_of[b], key=lambda outline: outline.reader)
        overlap = distances[a, b] < (balls[a].diameter_mm + balls[b].diameter_mm) / 2
        if overlap and len({outline.reader for outline in joined}) == len(joined):
            group_of |= dict.fromkeys(joined, joined)
    return [group for outline, group in group_of.items() if outline is group[0]]


def _ball(outline: Outline, pixels: Grid, step_mm: float) -> Nodule:
    """The ball with an outline's centre of mass and volume."""
    levels_mm, corner_xy, (mask,) = _draw([outline])
    level, y, x = np.nonzero(mask)
    voxels_mm3 = np.diff(_edges(levels_mm, step_mm))[level] * pixels.spacing[1] * pixels.spacing[2]
    centre = np.average([levels_mm[level], y + corner_xy[1], x + corner_xy[0]], axis=1, weights=voxels_mm3)
    return Nodule(tuple(pixels.to_world(centre)), float(np.cbrt(6 / np.pi * voxels_mm3.sum())))


def _levels(outlines: list[Outline]) -> np.ndarray:
    return np.unique([contour.z_mm for outline in outlines for contour in outline.contours])


def _edges(levels_mm: np.ndarray, step_mm: float) -> np.ndarray:
    with_neighbours = np.array([levels_mm[0] - step_mm, *levels_mm, levels_mm[-1] + step_mm])
    return (with_neighbours[:-1] + with_neighbours[1:]) / 2


def _draw(outlines: list[Outline]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slices' z, the first pixel's (x, y), and the masks (outline, z, y, x) in the box about them all."""
    levels_mm = _levels(outlines)
    points_xy = np.concatenate([contour.pixels_xy for outline in outlines for contour in outline.contours])
    corner_xy = points_xy.min(axis=0)
    masks = np.zeros((len(outlines), len(levels_mm), *np.ptp(points_xy, axis=0)[::-1] + 1), np.uint8)
    for mask, outline in zip(masks, outlines, strict=True):
        lines = np.zeros_like(mask)
        for contour in sorted(outline.contours, key=lambda contour: contour.is_hole):
            level, polygon = np.searchsorted(levels_mm, contour.z_mm), [contour.pixels_xy - corner_xy]
            cv2.fillPoly(mask[level], polygon, (int(not contour.is_hole),))
            cv2.polylines(lines[level], polygon, True, (1,))
        # Readers drew just outside the nodule, so the line is no part of it, unless it encloses nothing.
        inside = mask > lines
        mask[:] = inside if inside.any() else lines
    return levels_mm, corner_xy, masks
