"""A phantom's anatomy: body, bones, lungs, airways and vessels, in millimetres from the middle."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfnodule.scans.canvas import Canvas, coverage
from tfnodule.scans.scan import AIR_HU

FIELD_MM_XYZ = np.array([140.0, 100.0, 96.0])
"""The field of view at scale 1."""

TISSUE_HU = 40
FAT_HU = -90
BONE_HU = 600
AIRWAY_WALL_HU = -250


class Branch(NamedTuple):
    start_xyz: np.ndarray
    end_xyz: np.ndarray
    radius_mm: float


@dataclass(frozen=True, kw_only=True)
class Chest:
    """A rounded cavity, parted into two lungs by the mediastinum, the heart and the spine."""

    scale: float
    half_axes_xyz: tuple[float, ...]
    lung_hu: float

    @classmethod
    def draw(cls, rng: np.random.Generator, *, scale: float) -> "Chest":
        half_axes_xyz = np.array([59, 39, 45]) * rng.uniform(0.93, 1, 3) * scale
        return cls(scale=scale, half_axes_xyz=tuple(half_axes_xyz.tolist()), lung_hu=rng.uniform(-880, -820))

    def lung_depth_mm(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Roughly how far inside a lung each position is; negative outside."""
        half_x, half_y, half_z = self.half_axes_xyz
        level = np.sqrt(np.sqrt((x / half_x) ** 4 + (y / half_y) ** 4 + (z / half_z) ** 4))
        x, y = x / self.scale, y / self.scale
        heart = np.hypot(x - 4, (y + 16) * 0.7) - 12
        spine = np.hypot(x, y - 32) - 11
        medial_mm = np.minimum(np.abs(x) - 6.5, np.minimum(heart, spine)) * self.scale
        return np.minimum((1 - level) * half_z, medial_mm)

    def lung_points(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """(count, 3) positions spread evenly through both lungs."""
        # The lungs fill over half of their box, so this many tries are ample.
        points_xyz = rng.uniform(-1, 1, (4 * count + 64, 3)) * self.half_axes_xyz
        return points_xyz[self.lung_depth_mm(*points_xyz.T) > 1][:count]


def _grow(root_xyz: np.ndarray, targets_xyz: np.ndarray, *, tip_radius_mm: float) -> Iterator[Branch]:
    """A tree that fills space: each branch heads for its targets, then halves them between two children."""
    count = len(targets_xyz)
    end_xyz = root_xyz + (targets_xyz.mean(axis=0) - root_xyz) * (0.45 if count > 1 else 1)
    # Murray's law: the cubes of the children's radii add up to the cube of their parent's.
    yield Branch(root_xyz, end_xyz, tip_radius_mm * count ** (1 / 3))
    if count > 1:
        order = targets_xyz[:, np.ptp(targets_xyz, axis=0).argmax()].argsort()
        for half in (order[: count // 2], order[count // 2 :]):
            yield from _grow(end_xyz, targets_xyz[half], tip_radius_mm=tip_radius_mm)


def _trees(
    rng: np.random.Generator, chest: Chest, root_xyz: np.ndarray, *, tips: int, tip_radius_mm: float
) -> list[Branch]:
    """One tree for each lung, with `tips` ends in all at scale 1."""
    targets_xyz = chest.lung_points(rng, round(tips * chest.scale**2))
    lungs = np.array_split(targets_xyz[targets_xyz[:, 0].argsort()], 2)
    return [branch for lung in lungs for branch in _grow(root_xyz, lung, tip_radius_mm=tip_radius_mm)]


def paint_body(canvas: Canvas, rng: np.random.Generator, chest: Chest) -> None:
    """Everything but the airways and vessels."""
    x, y, z = canvas.positions()
    half_x, half_y, _ = chest.half_axes_xyz

    def within(margin: float) -> np.ndarray:
        """(y, x): the share of each voxel inside the cavity's widest outline, grown by `margin`."""
        margin_mm = margin * chest.scale
        level = ((x / (half_x + margin_mm)) ** 4 + (y / (half_y + margin_mm)) ** 4) ** 0.25
        return coverage((1 - level) * half_x)

    canvas.hu[:] = AIR_HU + within(8.5) * (FAT_HU - AIR_HU) + within(6) * (TISSUE_HU - FAT_HU)
    # Ribs slope down towards the front; discs part the vertebrae at the same pitch.
    pitch_mm = 16 * chest.scale
    height = np.abs(((z - 0.3 * y) / pitch_mm + rng.random()) % 1 - 0.5)
    ribs = coverage((0.2 - height) * pitch_mm) * (within(4.5) - within(1.5))
    vertebrae = coverage((0.42 - height) * pitch_mm) * coverage(
        8 * chest.scale - np.hypot(x, y - 32 * chest.scale)
    )
    canvas.hu += np.maximum(ribs, 0.6 * vertebrae) * (BONE_HU - TISSUE_HU)
    box = canvas.box(-np.array(chest.half_axes_xyz) - 1, np.array(chest.half_axes_xyz) + 1)
    canvas.paint(box, coverage(chest.lung_depth_mm(*canvas.positions(box))), chest.lung_hu)


def paint_airways(canvas: Canvas, rng: np.random.Generator, chest: Chest) -> None:
    """The trachea, open at the top of the scan, and the bronchi."""
    carina_xyz = np.array([0, 4, 16]) * chest.scale
    trachea = Branch(np.array([0, 0, FIELD_MM_XYZ[2] / 2]) * chest.scale, carina_xyz, 3.5 * chest.scale)
    branches = [trachea, *_trees(rng, chest, carina_xyz, tips=12, tip_radius_mm=1.2)]
    # All the walls come first, so that none blocks a neighbour's lumen.
    for wall_mm, hu in ((0.8, AIRWAY_WALL_HU), (0, AIR_HU)):
        for start_xyz, end_xyz, radius_mm in branches:
            canvas.tube(start_xyz, end_xyz, radii_mm=(radius_mm + wall_mm, 0.85 * radius_mm + wall_mm), hu=hu)


def paint_vessels(canvas: Canvas, rng: np.random.Generator, chest: Chest) -> list[Branch]:
    root_xyz = np.array([0, -6, -2]) * chest.scale
    branches = _trees(rng, chest, root_xyz, tips=56, tip_radius_mm=rng.uniform(0.8, 1.05))
    for start_xyz, end_xyz, radius_mm in branches:
        canvas.tube(start_xyz, end_xyz, radii_mm=(radius_mm, 0.85 * radius_mm), hu=TISSUE_HU)
    return branches
