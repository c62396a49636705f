"""A scan as another scanner might have made it: other slices, sharpness, noise and breath."""

from dataclasses import replace

import cv2
import numpy as np

from tfnodule.scans.scan import AIR_HU, Scan

THICKEST_MM = 3.8
LARGEST_NOISE_HU = 110
"""In 1 mm slices: a low dose with a sharp kernel."""


def rescan(scan: Scan, rng: np.random.Generator, *, thicken: bool) -> Scan:
    if thicken:
        most = max(1, int(THICKEST_MM / scan.spacing[0]))
        scan = _thicker(scan, int(rng.integers(1, most, endpoint=True)))
    # Below zero this blurs, and above zero it sharpens.
    sharpening, radius = rng.choice([0, rng.uniform(-1, 0), rng.uniform(0, 1.5)]), rng.uniform(0.7, 1.4)
    noise_hu = LARGEST_NOISE_HU * rng.random() ** 2 / np.sqrt(max(scan.spacing[0], 1))
    grain = rng.uniform(0.3, 1.0)
    # Lung gets denser as it empties, and tissue with a contrast agent.
    lung_hu, tissue_hu = rng.triangular(-50, 0, 100), rng.triangular(-30, 0, 100)
    tones = np.interp(
        np.arange(-4096, 4096),
        [-4096, AIR_HU, -850, 0, 4096],
        [-4096, AIR_HU, -850 + lung_hu, tissue_hu, 4096],
    ).astype(np.float32)
    hu = np.empty_like(scan.hu)
    for source, target in zip(scan.hu, hu, strict=True):
        image = tones.take(source + 4096, mode="clip")
        noise = cv2.GaussianBlur(rng.standard_normal(image.shape, np.float32), (0, 0), grain)
        detail = image - cv2.GaussianBlur(image, (0, 0), radius)
        target[:] = image + np.float32(sharpening) * detail + noise * np.float32(noise_hu / noise.std())
    return replace(scan, hu=hu.clip(-1024, 3071))


def _thicker(scan: Scan, factor: int) -> Scan:
    count = len(scan.hu) // factor
    hu = scan.hu[: count * factor].reshape(count, factor, *scan.hu.shape[1:]).mean(axis=1, dtype=np.float32)
    grid = replace(
        scan.grid,
        shape=hu.shape,
        spacing=(scan.spacing[0] * factor, *scan.spacing[1:]),
        origin_xyz=scan.to_world([(factor - 1) / 2, 0, 0]),
    )
    return replace(scan, hu=hu.astype(np.int16), grid=grid)
