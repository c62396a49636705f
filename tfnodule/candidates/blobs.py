"""How much like a dense ball each place is, from shape and intensity alone."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

SCALES_MM = (1.5, 2.5, 4.0, 6.5)
"""Of the Gaussian. A ball answers most at its radius over √3, so these span diameters of 5 to 23 mm."""
SCALE_VOXELS = 1.25
"""Each scale works on the coarsest grid on which it is still this wide."""


def hessian_eigenvalues(smooth: np.ndarray, at_zyx: np.ndarray) -> np.ndarray:
    """(n, 3), rising, in units of the voxel; at (n, 3) voxels that are not on a face of `smooth`."""
    steps, hessian = np.eye(3, dtype=int), np.zeros((len(at_zyx), 3, 3), np.float32)

    def beside(offset: np.ndarray) -> np.ndarray:
        return smooth[tuple((at_zyx + offset).T)] + smooth[tuple((at_zyx - offset).T)]

    for i, j in zip(*np.tril_indices(3), strict=True):
        across = beside(steps[i] + steps[j]) - beside(steps[i] - steps[j]) if i != j else None
        hessian[:, i, j] = beside(steps[i]) - 2 * smooth[tuple(at_zyx.T)] if across is None else across / 4
    return np.linalg.eigvalsh(hessian)


def blobness(eigenvalues: np.ndarray) -> np.ndarray:
    """Li, Sone and Doi's: large only where density falls off alike in all three directions."""
    steepest, gentlest = eigenvalues[..., 0], eigenvalues[..., 2]
    return np.where(gentlest < 0, gentlest**2 / np.maximum(-steepest, 1e-6), 0)


def find_blobs(
    hu: np.ndarray, spacing_mm: float, scales_mm: Sequence[float] = SCALES_MM
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The peaks of density at each scale, strongest first: their unrounded indices, diameters and strengths.

    A strength is in the unit of `hu`. A ball's is about 0.3 of its contrast, and a vessel's about zero.
    """
    smooth, step, width = hu.astype(np.float32), 1, 0.0
    found = []
    for scale in np.divide(scales_mm, spacing_mm):
        smooth = ndimage.gaussian_filter(smooth, np.sqrt(scale**2 - width**2) / step, truncate=3)
        if scale / (2 * step) >= SCALE_VOXELS:
            smooth, step = smooth[::2, ::2, ::2], 2 * step
        width = scale
        # The Laplacian has a peak in a nodule on the chest wall too, where density itself has none.
        curvature = -ndimage.laplace(smooth)
        is_peak = (curvature == ndimage.maximum_filter(curvature, 3)) & (curvature > 0)
        at_zyx = np.argwhere(is_peak[1:-1, 1:-1, 1:-1]) + 1
        strengths = blobness(hessian_eigenvalues(smooth, at_zyx)) * (scale / step) ** 2
        diameters_mm = np.full(len(at_zyx), 2 * np.sqrt(3) * scale * spacing_mm)
        found.append((_refined(curvature, at_zyx) * step, diameters_mm, strengths))
    centres_zyx, diameters_mm, strengths = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]
    return centres_zyx[order], diameters_mm[order], strengths[order]


def strongest_apart(centres_xyz: np.ndarray, diameters_mm: np.ndarray, count: int) -> list[int]:
    """The first `count` blobs that do not lie within an earlier one."""
    kept: list[int] = []
    for index, centre_xyz in enumerate(centres_xyz):
        if len(kept) == count:
            break
        if (np.linalg.norm(centres_xyz[kept] - centre_xyz, axis=1) > diameters_mm[kept] / 2).all():
            kept.append(index)
    return kept


def _refined(values: np.ndarray, peaks_zyx: np.ndarray) -> np.ndarray:
    """To the top of the parabola through each peak and its neighbours, along each axis."""
    middle, shifts = values[tuple(peaks_zyx.T)], []
    for step in np.eye(3, dtype=int):
        before, after = values[tuple((peaks_zyx - step).T)], values[tuple((peaks_zyx + step).T)]
        shifts.append((after - before) / 2 / np.maximum(2 * middle - before - after, 1e-6))
    return peaks_zyx + np.transpose(shifts)
