import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

from tfnodule.models import CubeAugmentation
from tfnodule.settings import Augmentation

OFF = {
    "mirror": False,
    "quarter_turns": False,
    "rotation_degrees": 0,
    "scale": 0,
    "shift_voxels": 0,
    "noise": 0,
}
SIZE = 24


def varied(cube, times, **settings):
    layer = CubeAugmentation(Augmentation(**OFF | settings))
    augment = tf.function(lambda draws: layer(cube, draws=draws, training=True))
    return np.array([augment(draws) for draws in np.random.default_rng(0).random((times, 8), np.float32)])


def blob(centre):
    distance = np.linalg.norm(np.moveaxis(np.indices((SIZE,) * 3), 0, -1) - centre, axis=-1)
    return np.repeat(np.rint(250 * np.exp(-(distance**2) / 6)).astype(np.uint8)[..., None], 2, axis=-1)


def offsets(cubes):
    return np.array([ndimage.center_of_mass(cube[..., 1]) for cube in cubes]) - (SIZE - 1) / 2


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({}, 1),
        ({"mirror": True}, 8),
        ({"quarter_turns": True}, 24),
        ({"mirror": True, "quarter_turns": True}, 48),
    ],
)
def test_mirrors_and_turns_give_their_whole_group(settings, count):
    cube = np.arange(128, dtype=np.uint8).reshape(4, 4, 4, 2)
    results = np.unique(varied(cube, 500, **settings), axis=0)
    assert len(results) == count
    assert (results[..., 1] == results[..., 0] + 1).all()
    assert (np.sort(results.reshape(count, -1)) == np.arange(128)).all()


def test_rotation_keeps_the_distance_from_the_middle_and_reaches_its_limit():
    moved = offsets(varied(blob([17.5, 11.5, 13.5]), 60, rotation_degrees=30))
    np.testing.assert_allclose(np.hypot(moved[:, 0], moved[:, 1]), 6, atol=0.05)
    np.testing.assert_allclose(moved[:, 2], 2, atol=0.05)
    assert 27 < np.degrees(np.abs(np.arctan2(moved[:, 1], moved[:, 0]))).max() < 30.5


def test_scale_is_the_same_along_each_axis():
    zooms = offsets(varied(blob([15.5, 7.5, 15.5]), 60, scale=0.2)) / [4, -4, 4]
    assert np.ptp(zooms, axis=1).max() < 0.02
    assert (zooms.min(), zooms.max()) == pytest.approx((0.8, 1.2), abs=0.03)


def test_shift_reaches_its_limit_along_each_axis():
    moved = offsets(varied(blob([11.5] * 3), 100, shift_voxels=3))
    np.testing.assert_allclose([moved.min(axis=0), moved.max(axis=0)], [[-3] * 3, [3] * 3], atol=0.4)


def test_noise_goes_on_the_ct_alone():
    results = varied(np.full((SIZE, SIZE, SIZE, 2), 128, np.uint8), 50, noise=0.04)
    assert (results[..., 1] == 128).all()
    assert results[..., 0].std(axis=(1, 2, 3)).max() == pytest.approx(0.04 * 255, rel=0.1)


def test_each_cube_draws_its_own_and_padding_stays_zero():
    cubes = np.stack(
        [blob([15, 11, 9]), blob([15, 11, 9]) // 2 * 2, np.zeros((SIZE, SIZE, SIZE, 2), np.uint8)]
    )
    layer = CubeAugmentation()
    first, second = (layer(cubes, training=True).numpy() for _ in range(2))
    assert not first[2].any()
    assert np.linalg.norm(np.diff(offsets(first[:2]), axis=0)) > 1
    assert (first != second).any()
    np.testing.assert_array_equal(CubeAugmentation()(cubes, training=True), first)
    np.testing.assert_array_equal(layer(cubes), cubes)
