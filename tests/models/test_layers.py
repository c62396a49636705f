import keras
import numpy as np
import pytest

from tfnodule.models.layers import Convolution, GroupNorm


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


@pytest.mark.parametrize(("size", "stride", "side"), [(7, 2, 8), (3, 2, 8), (4, 2, 8), (4, 4, 8), (3, 2, 7)])
def test_a_stem_in_half_precision_gives_the_plain_convolution(size, stride, side):
    rng = np.random.default_rng(0)  # Small whole numbers are exact in bfloat16.
    volumes = rng.integers(-1, 2, (2, side, 12, 16, 2)).astype(np.float32)
    kernel = rng.integers(-1, 2, (size, size, size, 2, 3)).astype(np.float32)
    layer = Convolution(3, size, stride=stride, dtype="mixed_bfloat16")
    layer.build(volumes.shape)
    layer.set_weights([kernel])
    wanted = keras.ops.conv(volumes, kernel, stride, "same")
    np.testing.assert_array_equal(keras.ops.cast(layer(volumes), "float32"), wanted)
