"""A candidate's features, in physical units: of its outline, and of the CT in and around that."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, stats
from skimage import feature, measure

from tfnodule.candidates.blobs import blobness, hessian_eigenvalues
from tfnodule.candidates.feature_names import FEATURE_NAMES
from tfnodule.candidates.outlines import guess_diameter_mm, outline
from tfnodule.scans.lungs import Lungs
from tfnodule.scans.scan import Scan

VOXELS = 23
"""Across the region that is measured. It is odd, so the candidate lies on a voxel."""
USUAL_DIAMETER_MM = 6.0
"""For a candidate with no edge."""
BIN_HU, LOWEST_HU, BINS = 25, -1000, 64
TEXTURE_STEP_MM = 1.0
AERATED_HU = -500

Features = dict[str, float]


def candidate_features(scan: Scan, lungs: Lungs, centre_xyz: Sequence[float]) -> np.ndarray:
    """In the order of `FEATURE_NAMES`. One that is undefined, such as the skewness of even values, is 0."""
    diameter_mm = guess_diameter_mm(scan, centre_xyz) or USUAL_DIAMETER_MM
    shape = outline(scan, centre_xyz, diameter_mm, voxels=VOXELS)
    region = _Region(scan.on_grid(shape.grid).hu.astype(np.float32), shape.mask, shape.grid.spacing[0])
    across_mm, _, height_mm = np.subtract(centre_xyz, lungs.middle_xyz)
    found = {
        "context_from_midline_mm": abs(across_mm),
        "context_height_mm": height_mm,
        **region.shape(shape.diameter_mm),
        **region.densities(),
        **region.texture(),
        **region.edges(),
        **region.curvature(shape.diameter_mm),
    }
    return np.nan_to_num(np.array([found[name] for name in FEATURE_NAMES], np.float32))


@dataclass(frozen=True)
class _Region:
    hu: np.ndarray
    mask: np.ndarray
    step_mm: float

    @cached_property
    def levels(self) -> np.ndarray:
        return ((self.hu - LOWEST_HU) // BIN_HU).clip(0, BINS - 1).astype(np.uint8)

    def shape(self, diameter_mm: float) -> Features:
        # Unsmoothed, the voxels' steps would add a tenth to a ball's surface.
        solid = ndimage.gaussian_filter(np.pad(self.mask, 2).astype(np.float32), 0.7)
        corners, faces, *_ = measure.marching_cubes(solid, min(0.5, solid.max() / 2))
        surface_mm2 = measure.mesh_surface_area(corners, faces) * self.step_mm**2
        radii = np.linalg.norm(corners - corners.mean(axis=0), axis=1)
        variances = np.linalg.eigvalsh(np.cov(np.argwhere(self.mask).T, bias=True))
        short, middle, long = np.sqrt(20 * variances.clip(0)) * self.step_mm  # A solid ellipsoid's axes.
        return {
            "geometric_diameter_mm": diameter_mm,
            "geometric_surface_mm2": surface_mm2,
            "geometric_sphericity": min(1, np.pi * diameter_mm**2 / surface_mm2),
            "border_irregularity": radii.std() / radii.mean(),
            "eigenvalue_long_axis_mm": long,
            "eigenvalue_middle_axis_mm": middle,
            "eigenvalue_short_axis_mm": short,
        }

    def densities(self) -> Features:
        inside = self.hu[self.mask]
        around = self.hu[ndimage.binary_dilation(self.mask, iterations=4) & ~self._grown]
        low, median, high = np.percentile(inside, [10, 50, 90])
        shares = np.bincount(self.levels[self.mask]) / len(inside)
        is_even = inside.std() < 1
        return {
            "intensity_mean_hu": inside.mean(),
            "intensity_deviation_hu": inside.std(),
            "greylevel_p10_hu": low,
            "greylevel_median_hu": median,
            "greylevel_p90_hu": high,
            "skewness": 0 if is_even else stats.skew(inside),
            "kurtosis_excess": 0 if is_even else stats.kurtosis(inside),
            "radiomic_entropy_bits": stats.entropy(shares, base=2),
            "radiomic_uniformity": shares @ shares,
            "contrast_hu": inside.mean() - around.mean(),
            "context_lung_share": (around < AERATED_HU).mean(),
        }

    def texture(self) -> Features:
        """From the co-occurrence of levels inside the outline, along the three axes."""
        levels, step = np.where(self.mask, self.levels, BINS), max(1, round(TEXTURE_STEP_MM / self.step_mm))
        rows = np.concatenate([np.moveaxis(levels, axis, -1).reshape(-1, VOXELS) for axis in range(3)])
        pairs = feature.graycomatrix(rows.astype(np.uint8), [step], [0], BINS + 1, symmetric=True)
        names = ("homogeneity", "correlation")
        return {f"texture_{name}": feature.graycoprops(pairs[:BINS, :BINS], name).item() for name in names}

    def edges(self) -> Features:
        gradient = np.stack(np.gradient(self.hu, self.step_mm), axis=-1)
        steepness = np.linalg.norm(gradient, axis=-1)
        border = self._grown & ~ndimage.binary_erosion(self.mask)
        inwards = np.argwhere(self.mask).mean(axis=0) - np.argwhere(border)
        rising = np.sum(gradient[border] * inwards, axis=1) / np.linalg.norm(inwards, axis=1).clip(1e-6)
        return {
            "gradient_mean_hu_per_mm": steepness[self.mask].mean(),
            "gradient_convergence": rising.sum() / max(steepness[border].sum(), 1e-6),
            "border_sharpness_hu_per_mm": steepness[border].mean(),
        }

    def curvature(self, diameter_mm: float) -> Features:
        """At the scale at which a ball of this size answers most."""
        scale_mm = diameter_mm / 2 / np.sqrt(3)
        smooth = ndimage.gaussian_filter(self.hu, scale_mm / self.step_mm, mode="nearest")
        eigenvalues = hessian_eigenvalues(smooth, np.full((1, 3), VOXELS // 2))[0] / self.step_mm**2
        names = (f"hessian_{rank}_hu_per_mm2" for rank in ("lowest", "middle", "highest"))
        return dict(zip(names, eigenvalues, strict=True)) | {
            "blobness_hu": float(blobness(eigenvalues) * scale_mm**2)
        }

    @cached_property
    def _grown(self) -> np.ndarray:
        return ndimage.binary_dilation(self.mask)
