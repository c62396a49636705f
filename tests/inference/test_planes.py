import numpy as np
import pytest

from tfnodule.inference import planes


def middles(slices):
    return slices[2:-2:2]


@pytest.mark.parametrize("shape", [(9, 8, 7), (10, 12, 6)])
def test_the_map_is_the_mean_of_the_three_planes(monkeypatch, shape):
    monkeypatch.setattr(planes, "PIXELS_PER_CALL", 200)
    volume = np.zeros(shape, np.uint8)
    volume[4, 3, 2] = 240
    # Along z and x the voxel's slice is marked, and each neighbour gets half of that. Along y it is skipped.
    wanted = np.zeros(shape)
    wanted[3:6, 3, 2] += (40, 80, 40)
    wanted[4, 3, 1:4] += (40, 80, 40)
    np.testing.assert_array_equal(planes.mean_of_planes(middles, volume), wanted)


@pytest.mark.parametrize("shape", [(9, 7, 5), (1, 3, 5)])
def test_a_slope_keeps_its_place(shape):
    volume = np.tensordot([2, 4, 6], np.indices(shape), 1).astype(np.uint8)
    np.testing.assert_array_equal(planes.mean_of_planes(middles, volume), volume)
