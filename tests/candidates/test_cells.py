import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfnodule.candidates.cells import Scaled, crops_over, scaled_grid, stitched
from tfnodule.scans.grid import Grid
from tfnodule.scans.lungs import Lungs, find_lungs
from tfnodule.scans.phantom import make_phantom
from tfnodule.scans.scan import Scan

FULL = (-1024, 3071)


def millimetre_cells(shape=(8, 8, 12)):
    """Cells of 16 mm, the first of which spans 0 to 16 mm along each axis."""
    voxels = tuple(16 * size for size in shape)
    grid = Grid(shape=voxels, spacing=(1, 1, 1), origin_xyz=np.full(3, 0.5))
    return Scaled(ct=np.zeros(voxels, np.uint16), grid=grid, lung=np.ones(shape, bool))


def test_the_longest_side_fills_the_cube_and_proportions_stay():
    scan = Grid(shape=(100, 512, 400), spacing=(2.5, 0.75, 0.75), origin_xyz=np.array([-10.0, 5, 300]))
    cube = scaled_grid(scan, 512)
    assert cube.shape == (512, 512, 512)
    assert cube.spacing == pytest.approx((0.75,) * 3)
    assert cube.corners_xyz.mean(axis=0) == pytest.approx(scan.corners_xyz.mean(axis=0))


def test_every_hounsfield_unit_is_kept_and_the_padding_is_zero():
    hu = np.full((16, 32, 32), -1024, np.int16)
    hu.flat[:4096] = np.arange(-1024, 3072)
    grid = Grid(shape=hu.shape, spacing=(1, 1, 1), origin_xyz=np.zeros(3))
    lungs = Lungs(mask=np.ones(hu.shape, bool), grid=grid)
    ct = Scaled.of(Scan(hu=hu, grid=grid), lungs, size=32, crop_size=32, window_hu=FULL).ct
    np.testing.assert_array_equal(np.rint(ct[8:24] / 65535 * 4095) - 1024, hu)
    assert not ct[:8].any()
    assert not ct[24:].any()


@pytest.mark.parametrize(
    ("low", "high", "cells_zyx"),
    [
        ((2, 2, 2), (10, 10, 10), [(0, 0, 0)]),
        ((14, 20, 36), (18, 24, 40), [(2, 1, 0), (2, 1, 1)]),
        ((16, 16, 16), (32, 32, 32), [(1, 1, 1)]),
        ((-30, 2, 2), (1, 3, 3), [(0, 0, 0)]),
        ((-30, 2, 2), (-20, 3, 3), []),
    ],
)
def test_a_cell_is_positive_when_a_box_meets_it(low, high, cells_zyx):
    marks = millimetre_cells().cells_meeting([np.array([low, high])])
    assert list(map(tuple, np.argwhere(marks))) == cells_zyx


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.floats(1, 120), min_size=3, max_size=3), st.floats(0.5, 15), st.permutations(range(3)))
def test_cell_labels_follow_from_distances_in_any_order_of_the_axes(centre_xyz, radius, axes):
    volume = millimetre_cells().transposed(axes)
    middles = volume.cell_grid.to_world(np.moveaxis(np.indices(volume.lung.shape), 0, -1))
    gaps = np.abs(middles - centre_xyz).max(axis=-1) - (8 + radius)
    marks = volume.cells_meeting([np.add(centre_xyz, [[-radius], [radius]])])
    assert marks[gaps < -1e-6].all()
    assert not marks[gaps > 1e-6].any()


def test_the_papers_volume_has_343_crops_and_those_without_lung_are_skipped():
    lung = np.ones((32, 32, 32), bool)
    assert len(crops_over(lung)) == 7**3
    lung[:] = False
    lung[0, 5, 31] = True
    assert [[part.start for part in crop] for crop in crops_over(lung)] == [[0, 0, 24], [0, 4, 24]]


def test_overlapping_outputs_are_averaged():
    crops = crops_over(np.arange(20).reshape(1, 1, 20) * np.ones((8, 8, 1)) < 10)
    outputs = [np.full((8, 8, 8, 1), value) for value in (0.2, 0.6, 0.7)]
    along = stitched(outputs, crops, (8, 8, 20, 1))[3, 5, :, 0]
    assert along == pytest.approx(np.repeat([0.2, 0.4, 0.65, 0.7, 0], 4))


def test_a_phantoms_nodules_lie_in_lung_cells_that_hold_their_voxels():
    phantom = make_phantom(3, malignant=True)
    volume = Scaled.of(phantom.scan, find_lungs(phantom.scan), size=128, crop_size=32, window_hu=FULL)
    assert volume.ct.size < 128**3
    for nodule in phantom.nodules:
        assert volume.lung[tuple(np.rint(volume.cell_grid.to_index(nodule.centre_xyz)).astype(int))]
        assert volume.ct[tuple(np.rint(volume.grid.to_index(nodule.centre_xyz)).astype(int))] > 0.2 * 65535
