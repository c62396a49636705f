import numpy as np
import tensorflow as tf

from tfnodule.records.crops import cut_crops


def test_crops_come_from_all_three_planes_with_their_own_targets():
    # Brightness rises by 1, 2 and 3 a voxel along z, y and x, so a crop's slopes tell its plane.
    z, y, x = np.indices((30, 34, 38))
    ct = z + 2 * y + 3 * x
    target = (z - 14) ** 2 + (y - 18) ** 2 + (x - 20) ** 2 <= 9
    record = {
        "ct": np.where(target, 255, ct).astype(np.uint8),
        "target_zyx": np.argwhere(target).astype(np.int32),
        "nodule_points_zyx": np.argwhere(target).astype(np.int32),
        "lung_points_zyx": np.array([[5, 6, 7]], np.int32),
    }
    slices, marks = cut_crops(
        tf.nest.map_structure(tf.constant, record), tf.constant([1, 2], tf.int64), size=16, noise=0
    )
    slices, marks = slices.numpy().astype(int), marks.numpy()
    np.testing.assert_array_equal(marks[..., 0] == 1, slices[..., 2] == 255)
    assert marks.any(axis=(1, 2, 3)).mean() >= 0.39
    assert set(np.median(np.diff(slices, axis=-1), axis=(1, 2, 3))) == {-3, -2, -1, 1, 2, 3}
