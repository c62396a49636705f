"""A phantom's nodules: how many, how large, where, and what they look like."""

from dataclasses import dataclass

import numpy as np

from tfnodule.scans.canvas import Canvas, coverage
from tfnodule.scans.grid import Box
from tfnodule.scans.phantom_chest import Branch, Chest

DIAMETERS_MM = {False: (5, 16), True: (8, 22)}
"""The range of a benign and of a malignant nodule."""
BENIGN_COUNT_SHARES = {False: (0.08, 0.27, 0.35, 0.3), True: (0.4, 0.33, 0.2, 0.07)}
"""Patients with 0 to 3 benign nodules. Malignant patients have fewer, so that the total says little."""
SECOND_MALIGNANT_SHARE = 0.15
CALCIFIED_SHARE = 0.2
SITE_SHARES = {"lung": 0.6, "vessel": 0.2, "wall": 0.2}


@dataclass(frozen=True, eq=False, kw_only=True)
class Nodule:
    centre_xyz: np.ndarray
    diameter_mm: float
    """That of the sphere of equal volume, without the spicules."""
    malignant: bool
    ratings: tuple[int, ...]
    """Simulated readers' ratings, from 1 (highly unlikely to be malignant) to 5 (highly suspicious)."""


def draw_ratings(rng: np.random.Generator, *, malignant: bool) -> tuple[int, ...]:
    """Three or four ratings, with a mean above 3 if `malignant` and below 3 if not."""
    # One reader at least is decided, and none leans the wrong way.
    leanings = rng.permutation([rng.integers(1, 3), *rng.integers(0, 3, rng.integers(2, 4))])
    return tuple((3 + leanings if malignant else 3 - leanings).tolist())


def draw_sizes(rng: np.random.Generator, *, malignant: bool) -> list[tuple[float, bool]]:
    """The diameter of each of a patient's nodules and whether it is malignant, largest first."""
    kinds = [False] * rng.choice(4, p=BENIGN_COUNT_SHARES[malignant])
    if malignant:
        kinds += [True] * (2 if rng.random() < SECOND_MALIGNANT_SHARE else 1)
    return sorted(((rng.uniform(*DIAMETERS_MM[kind]), kind) for kind in kinds), reverse=True)


def _directions(rng: np.random.Generator, count: int) -> np.ndarray:
    """(count, 3) unit vectors spread evenly over the sphere (a Fibonacci lattice), turned at random."""
    z = 1 - (2 * np.arange(count) + 1) / count
    ring = np.sqrt(1 - z**2) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(count))
    turn, _ = np.linalg.qr(rng.normal(size=(3, 3)))
    return (np.stack([ring.real, ring.imag, z], axis=1) @ turn).astype(np.float32)


def _place(
    rng: np.random.Generator, radius_mm: float, chest: Chest, vessels: list[Branch], others: list[Nodule]
) -> np.ndarray:
    """The best of many tries at a site in the lung, on a vessel or on the wall, clear of the others."""
    site = rng.choice(list(SITE_SHARES), p=list(SITE_SHARES.values()))
    tries_xyz = chest.lung_points(rng, 300)
    if site == "vessel":
        forks_xyz = rng.choice([vessel.end_xyz for vessel in vessels], len(tries_xyz))
        tries_xyz = forks_xyz + radius_mm * _directions(rng, len(tries_xyz))
    depth_mm = chest.lung_depth_mm(*tries_xyz.T)
    misfit_mm = np.abs(depth_mm - 0.8 * radius_mm) if site == "wall" else (radius_mm + 3 - depth_mm).clip(0)
    for other in others:
        gap_mm = np.linalg.norm(tries_xyz - other.centre_xyz, axis=1) - radius_mm - other.diameter_mm / 2
        misfit_mm += (10 - gap_mm).clip(0)
    return tries_xyz[misfit_mm.argmin()]


def _offsets(canvas: Canvas, centre_xyz: np.ndarray, reach_mm: float) -> tuple[Box, np.ndarray]:
    """The box about a centre, and the (z, y, x, 3) offsets of its voxels from that centre."""
    box = canvas.box(centre_xyz - reach_mm, centre_xyz + reach_mm)
    return box, np.stack(np.broadcast_arrays(*canvas.positions(box)), axis=-1) - centre_xyz.astype(np.float32)


def _paint_benign(canvas: Canvas, rng: np.random.Generator, centre_xyz: np.ndarray, radius_mm: float) -> None:
    """A smooth, even ellipsoid with a sharp margin, and sometimes a calcified core."""
    stretch = rng.uniform(0.85, 1.15, 3)
    stretch /= stretch.prod() ** (1 / 3)
    turn, _ = np.linalg.qr(rng.normal(size=(3, 3)))
    box, offsets_xyz = _offsets(canvas, centre_xyz, radius_mm * stretch.max() + 1)
    distance_mm = np.linalg.norm(offsets_xyz @ (turn / stretch).astype(np.float32), axis=-1)
    canvas.paint(box, coverage(radius_mm - distance_mm), rng.uniform(10, 90))
    if rng.random() < CALCIFIED_SHARE:
        canvas.paint(box, coverage(radius_mm * rng.uniform(0.4, 0.8) - distance_mm), rng.uniform(400, 900))


def _paint_malignant(
    canvas: Canvas, rng: np.random.Generator, chest: Chest, centre_xyz: np.ndarray, radius_mm: float
) -> None:
    """A lobulated mass of uneven density, with a hazy margin and spicules."""
    lobes = _directions(rng, int(rng.integers(6, 11)))
    heights = rng.uniform(0.3, 0.7, len(lobes)).astype(np.float32)

    def outline(directions: np.ndarray) -> np.ndarray:
        return 1 + np.exp(12 * (directions @ lobes.T - 1)) @ heights

    size_mm = radius_mm / np.mean(outline(_directions(rng, 200)) ** 3) ** (1 / 3)
    spicules = _directions(rng, round(radius_mm * rng.uniform(4.5, 6)))
    for direction, surface_mm in zip(spicules, size_mm * outline(spicules), strict=True):
        root_xyz = centre_xyz + direction * (surface_mm - 1)
        tip_xyz = root_xyz + (direction + rng.normal(0, 0.15, 3)) * rng.uniform(5, 9)
        # A spicule ends at the pleura; it never cuts the wall.
        if chest.lung_depth_mm(*tip_xyz) > -1:
            canvas.tube(root_xyz, tip_xyz, radii_mm=(1.4, 0.5), hu=-60)

    edge_mm = rng.uniform(2, 3.5)
    box, offsets_xyz = _offsets(canvas, centre_xyz, size_mm * (1 + heights.max()) + edge_mm)
    distance_mm = np.linalg.norm(offsets_xyz, axis=-1)
    depth_mm = size_mm * outline(offsets_xyz / distance_mm.clip(0.01)[..., None]) - distance_mm
    # Waves 5 to 9 mm long survive the thickest slices.
    waves = _directions(rng, 5) * (2 * np.pi / rng.uniform(5, 9, (5, 1))).astype(np.float32)
    mottle = np.sin(offsets_xyz @ waves.T + rng.uniform(0, 2 * np.pi, 5).astype(np.float32)).sum(axis=-1)
    canvas.paint(box, coverage(depth_mm, edge_mm=edge_mm), rng.uniform(-70, 10) + 55 * mottle)


def paint_nodules(
    canvas: Canvas, rng: np.random.Generator, chest: Chest, vessels: list[Branch], *, malignant: bool
) -> list[Nodule]:
    """Paints a patient's nodules, and returns them with centres in the canvas's coordinates."""
    nodules: list[Nodule] = []
    for diameter_mm, kind in draw_sizes(rng, malignant=malignant):
        centre_xyz = _place(rng, diameter_mm / 2, chest, vessels, nodules)
        if kind:
            _paint_malignant(canvas, rng, chest, centre_xyz, diameter_mm / 2)
        else:
            _paint_benign(canvas, rng, centre_xyz, diameter_mm / 2)
        ratings = draw_ratings(rng, malignant=kind)
        nodules.append(
            Nodule(centre_xyz=centre_xyz, diameter_mm=diameter_mm, malignant=kind, ratings=ratings)
        )
    return nodules
