import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.scans.itk_geometry import itk_sample, random_grid, voxels_xyz
from tfnodule.scans.scan import Scan


@pytest.fixture(params=range(10))
def scan(request):
    rng = np.random.default_rng(request.param)
    grid = random_grid(rng, oblique=request.param % 2)
    hu = rng.integers(-1000, 1000, grid.shape, np.int16)
    return Scan(hu=hu, grid=grid, series_uid="1.2.3", patient_id="007", notes=("a note",))


def test_indices_are_zyx_and_the_world_is_xyz(scan):
    index_zyx = np.moveaxis(np.indices(scan.hu.shape), 0, -1)
    assert_allclose(scan.to_world(index_zyx), voxels_xyz(scan.grid), atol=1e-9)
    assert_allclose(scan.to_index(voxels_xyz(scan.grid)), index_zyx, atol=1e-9)


def test_resampling_agrees_with_itk_and_has_air_outside(scan):
    resampled = scan.resample(0.9)
    assert resampled.spacing == (0.9, 0.9, 0.9)
    assert resampled.hu.dtype == np.int16
    assert_allclose(resampled.hu, itk_sample(scan.hu, scan.grid, resampled.grid, fill=-1000), atol=0.51)


def test_on_its_own_grid_a_scan_is_unchanged(scan):
    same = scan.on_grid(scan.grid)
    assert np.array_equal(same.hu, scan.hu)
    assert (same.series_uid, same.patient_id, same.notes) == ("1.2.3", "007", ("a note",))
