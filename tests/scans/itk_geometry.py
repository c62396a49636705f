"""Random grids, and SimpleITK's view of them as an independent truth."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from tfnodule.scans.grid import Grid


def random_grid(rng, *, oblique):
    """A small grid near the world's origin, with its axes in any order and sense."""
    direction = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3)
    if oblique:
        direction = Rotation.from_rotvec(rng.normal(size=3)).as_matrix() @ direction
    shape, spacing = rng.integers(1, 24, 3), rng.uniform(0.5, 3, 3)
    origin_xyz = rng.uniform(-4, 4, 3) - direction @ ((shape - 1) * spacing / 2)[::-1]
    return Grid(
        shape=tuple(shape.tolist()),
        spacing=tuple(spacing.tolist()),
        origin_xyz=origin_xyz,
        direction=direction,
    )


def itk_image(grid, volume=None):
    image = sitk.GetImageFromArray(np.zeros(grid.shape, np.uint8) if volume is None else volume)
    image.SetSpacing(grid.spacing[::-1])
    image.SetOrigin(grid.origin_xyz.tolist())
    image.SetDirection(grid.direction.ravel().tolist())
    return image


def itk_sample(volume, source, target, *, fill):
    """Unrounded linear interpolation."""
    image = itk_image(source, volume.astype(float))
    return sitk.GetArrayFromImage(sitk.Resample(image, itk_image(target), defaultPixelValue=fill))


def voxels_xyz(grid):
    """(z, y, x, 3) world positions."""
    image = itk_image(grid)
    geometry = image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection()
    return sitk.GetArrayFromImage(sitk.PhysicalPointSource(sitk.sitkVectorFloat64, *geometry))
