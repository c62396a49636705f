import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from tests.scans.itk_geometry import itk_sample, random_grid, voxels_xyz
from tfnodule.scans import sampling
from tfnodule.scans.grid import Grid
from tfnodule.scans.sampling import sample


def turned(grid, radians):
    return replace(grid, direction=Rotation.from_rotvec([radians] * 3).as_matrix())


@pytest.mark.parametrize("oblique", [False, True])
@pytest.mark.parametrize(
    ("dtype", "low", "high", "tolerance"),
    [(np.int16, -1024, 3072, 0.52), (np.uint8, 0, 256, 0.51), (np.float32, -1, 2, 1e-4)],
)
def test_agrees_with_itk_between_any_grids(oblique, dtype, low, high, tolerance, monkeypatch):
    monkeypatch.setattr(sampling, "SLAB_VOXELS", 1000)
    rng = np.random.default_rng(0)
    for _ in range(60):
        source, target = random_grid(rng, oblique=oblique), random_grid(rng, oblique=False)
        volume = rng.uniform(low, high, source.shape).astype(dtype)
        result = sample(volume, source, target, fill=7)
        assert result.dtype == dtype
        assert_allclose(result, itk_sample(volume, source, target, fill=7), atol=tolerance)


@pytest.mark.parametrize(("radians", "tolerance_mm"), [(0, 1e-4), (1e-4, 0.02), (3e-3, 1e-4), (0.3, 1e-4)])
def test_a_ramp_along_each_axis_is_reproduced(radians, tolerance_mm):
    source = turned(Grid(shape=(40, 110, 130), spacing=(2.5, 0.9, 0.8), origin_xyz=np.full(3, 200)), radians)
    target = Grid.around(source.to_world([19.3, 54.1, 64.7]), shape=(64, 64, 64), spacing_mm=0.7)
    for ramp, expected in zip(voxels_xyz(source).T, voxels_xyz(target).T, strict=True):
        assert_allclose(
            sample(ramp.T.astype(np.float32), source, target, fill=0), expected.T, atol=tolerance_mm
        )


@pytest.mark.parametrize("axis", range(3))
def test_the_edge_reaches_half_a_voxel_and_values_are_rounded(axis):
    def line(length):
        return tuple(np.roll([length, 1, 1], axis).tolist())

    source = Grid.around((0, 0, 0), shape=line(2), spacing_mm=1)
    target = Grid.around((0, 0, 0), shape=line(11), spacing_mm=0.25)
    result = sample(np.array([-3, 4], np.int16).reshape(line(2)), source, target, fill=99)
    assert np.delete(result, 5).tolist() == [99, -3, -3, -3, -1, 2, 4, 4, 4, 99]


@pytest.mark.parametrize("radians", [0, 0.3])
@pytest.mark.parametrize("centre_xyz", [(500, 0, 0), (0, -500, 0), (0, 0, 500)])
def test_a_target_that_misses_the_source_is_all_fill(radians, centre_xyz):
    source = turned(Grid.around((0, 0, 0), shape=(5, 6, 7), spacing_mm=1), radians)
    target = Grid.around(centre_xyz, shape=(4, 4, 4), spacing_mm=1)
    assert np.all(sample(np.zeros(source.shape, np.int16), source, target, fill=-1000) == -1000)


@pytest.mark.parametrize("radians", [0, 0.3])
def test_a_cube_reads_only_its_part_of_a_huge_volume(radians):
    source = turned(Grid.around((0, 0, 0), shape=(10_000,) * 3, spacing_mm=1), radians)
    target = Grid.around(source.to_world([5000] * 3), shape=(32, 32, 32), spacing_mm=0.7)
    assert np.all(sample(np.broadcast_to(np.int16(40), source.shape), source, target, fill=0) == 40)


def test_memory_stays_near_the_size_of_the_result():
    source = Grid(shape=(100, 200, 200), spacing=(2, 0.7, 0.7), origin_xyz=np.zeros(3))
    volume = np.zeros(source.shape, np.int16)
    tracemalloc.start()
    result = sample(volume, source, source.isotropic(1), fill=0)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 1.2 * result.nbytes
