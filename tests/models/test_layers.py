import keras
import numpy as np

from tfnodule.models.layers import GroupNorm


def test_group_norm_equals_that_of_keras():
    rng = np.random.default_rng(0)
    volumes = rng.normal(3, 2, (2, 4, 5, 6, 32)).astype(np.float32) * np.linspace(
        0.5, 2, 32, dtype=np.float32
    )
    weights = rng.normal(size=(2, 32))
    ours, theirs = GroupNorm(), keras.layers.GroupNormalization(groups=8)
    for layer in (ours, theirs):
        layer.build(volumes.shape)
        layer.set_weights(list(weights))
    np.testing.assert_allclose(ours(volumes), theirs(volumes), atol=1e-4)
