import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.scans.itk_geometry import itk_image, random_grid, voxels_xyz
from tfnodule.scans.grid import Grid


@pytest.fixture(params=range(20))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def grid(rng):
    return random_grid(rng, oblique=rng.random() < 0.5)


def test_positions_agree_with_itk_both_ways(rng, grid):
    image, index_zyx = itk_image(grid), rng.uniform(-10, 30, (10, 3))
    world_xyz = [image.TransformContinuousIndexToPhysicalPoint(index[::-1].tolist()) for index in index_zyx]
    assert_allclose(grid.to_world(index_zyx), world_xyz, atol=1e-9)
    assert_allclose(grid.to_index(world_xyz), index_zyx, atol=1e-9)
    assert_allclose(grid.to_index(world_xyz[0]), index_zyx[0], atol=1e-9)


def test_contains_the_points_whose_nearest_voxel_exists(rng, grid):
    image, world_xyz = itk_image(grid), rng.uniform(-15, 15, (200, 3))
    nearest_xyz = np.array([image.TransformPhysicalPointToIndex(point.tolist()) for point in world_xyz])
    expected = np.all((nearest_xyz >= 0) & (nearest_xyz < image.GetSize()), axis=1)
    assert np.array_equal(grid.contains(world_xyz), expected)


def test_a_crop_keeps_its_voxels_in_place(rng, grid):
    box = tuple(slice(rng.integers(-size, size), rng.choice([None, size + 5])) for size in grid.shape)
    assert_allclose(voxels_xyz(grid.crop(box)), voxels_xyz(grid)[box], atol=1e-9)


def test_isotropic_spans_the_grid_to_within_a_voxel(rng, grid):
    spacing_mm = rng.uniform(0.7, 2)
    isotropic = grid.isotropic(spacing_mm)
    old_xyz, new_xyz = voxels_xyz(grid).reshape(-1, 3), voxels_xyz(isotropic).reshape(-1, 3)
    assert isotropic.spacing == (spacing_mm,) * 3
    assert np.array_equal(isotropic.direction, np.eye(3))
    assert_allclose(new_xyz.mean(axis=0), old_xyz.mean(axis=0), atol=1e-9)
    shortfall = (np.ptp(old_xyz, axis=0) - np.ptp(new_xyz, axis=0)) / spacing_mm
    assert np.all((shortfall > -0.01) & (shortfall < 1))


def test_isotropic_ignores_rounding_in_the_spacing():
    grid = Grid(shape=(101, 101, 101), spacing=(0.9999999, 1, 1.0000001), origin_xyz=np.zeros(3))
    assert grid.isotropic(1).shape == (101, 101, 101)


def test_around_puts_the_middle_at_the_centre():
    world_xyz = voxels_xyz(Grid.around((5, -7, 90), shape=(4, 7, 10), spacing_mm=0.5))
    assert_allclose(world_xyz[0, 0, 0], (2.75, -8.5, 89.25))
    assert_allclose(world_xyz[-1, -1, -1], (7.25, -5.5, 90.75))
