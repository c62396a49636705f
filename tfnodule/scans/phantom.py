"""Seeded chest phantoms: small synthetic CT scans whose nodules are known exactly."""

import hashlib
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tfnodule.errors import InputError
from tfnodule.scans.canvas import Canvas
from tfnodule.scans.grid import Grid
from tfnodule.scans.phantom_chest import FIELD_MM_XYZ, Chest, paint_airways, paint_body, paint_vessels
from tfnodule.scans.phantom_nodules import Nodule, paint_nodules
from tfnodule.scans.scan import Scan

PHANTOM_UID_ROOT = "2.25.80369308490202877367070139976949189658"
"""Derived from a UUID, so no real scan's series UID starts with it."""

SCALES = (1, 4)
"""A smaller chest cannot hold five nodules apart; a larger one is larger than a person's."""
THIN_SLICE_MM = 0.9
"""Shapes are painted on slices about this thin, which are then averaged as a scanner would."""
LOWEST_HU = -1024
"""Scanners store nothing lower."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Phantom:
    scan: Scan
    nodules: tuple[Nodule, ...]
    """Largest first, with centres in the scan's world coordinates."""


def is_phantom(series_uid: str) -> bool:
    return series_uid.startswith(f"{PHANTOM_UID_ROOT}.")


def _image(rng: np.random.Generator, thin_hu: np.ndarray, grid: Grid) -> np.ndarray:
    """What a scanner makes of thin slices: thick ones, with noise and blur."""
    hu = thin_hu.reshape(grid.shape[0], -1, *grid.shape[1:]).mean(axis=1)
    # Uniform noise is the quickest to draw, and the blur makes it near-Gaussian and grainy, as in CT.
    hu += (rng.random(grid.shape, np.float32) - 0.5) * rng.uniform(80, 280)
    sigma = rng.uniform(0.55, 0.8)
    for plane in hu:
        cv2.GaussianBlur(plane, (5, 5), sigma, dst=plane)
    return hu.round().clip(LOWEST_HU).astype(np.int16)


def make_phantom(seed: int, *, malignant: bool, index: int = 0, scale: float = 1.0) -> Phantom:
    """Patient `index` of the cohort `seed`. `scale` enlarges the chest, but not its nodules or voxels."""
    if not SCALES[0] <= scale <= SCALES[1]:
        raise InputError(f"a phantom's scale must be from {SCALES[0]} to {SCALES[1]}, not {scale!r}")
    # Identifiers are a digest of every argument: two scans never share one, and none shows its label.
    digest = hashlib.sha256(f"{seed} {index} {bool(malignant)} {float(scale)}".encode()).digest()
    rng = np.random.default_rng(list(digest))

    pixel_mm, slice_mm = round(rng.uniform(0.7, 1.0), 3), round(rng.uniform(1.0, 2.5), 2)
    spacing = (slice_mm, pixel_mm, pixel_mm)
    shape = tuple(np.ceil(FIELD_MM_XYZ[::-1] * scale / spacing).astype(int).tolist())
    grid = Grid(shape=shape, spacing=spacing, origin_xyz=rng.uniform(-250, 50, 3).round(2))
    parts = round(slice_mm / THIN_SLICE_MM)
    canvas = Canvas(shape=(shape[0] * parts, *shape[1:]), spacing=(slice_mm / parts, *spacing[1:]))

    chest = Chest.draw(rng, scale=scale)
    paint_body(canvas, rng, chest)
    vessels = paint_vessels(canvas, rng, chest)
    paint_airways(canvas, rng, chest)
    nodules = paint_nodules(canvas, rng, chest, vessels, malignant=bool(malignant))

    scan = Scan(
        hu=_image(rng, canvas.hu, grid),
        grid=grid,
        series_uid=f"{PHANTOM_UID_ROOT}.{int.from_bytes(digest[:7])}",
        patient_id=digest[16:].hex(),
    )
    middle_xyz = grid.to_world((np.array(shape) - 1) / 2)
    return Phantom(
        scan=scan, nodules=tuple(replace(each, centre_xyz=each.centre_xyz + middle_xyz) for each in nodules)
    )
