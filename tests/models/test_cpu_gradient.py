from typing import get_args

import numpy as np
import pytest
import tensorflow as tf

from tfnodule.models import cube_scorer
from tfnodule.models.layers import Convolution
from tfnodule.settings import ScorerName

IN_USE = sorted(
    {
        (layer.size, layer.stride)
        for name in get_args(ScorerName)
        for layer in cube_scorer(name).layers
        if isinstance(layer, Convolution)
    }
)


def test_the_scorers_use_the_published_stem():
    assert {(7, 2), (3, 1), (3, 2), (1, 1), (1, 2)} <= set(IN_USE)


@pytest.mark.parametrize("shape", [(8, 8, 8), (9, 7, 10), (2, 3, 1)])
@pytest.mark.parametrize(("size", "stride"), IN_USE)
def test_output_and_gradients_equal_the_plain_convolution(size, stride, shape):
    rng = np.random.default_rng(0)
    volumes = tf.constant(rng.normal(size=(2, *shape, 3)), tf.float32)
    layer = Convolution(4, size, stride=stride)
    layer.build(volumes.shape)

    def results(convolve):
        with tf.GradientTape() as tape:
            tape.watch(volumes)
            output = convolve()
            loss = tf.sin(output)
        return [output, *tape.gradient(loss, [volumes, layer.kernel.value])]

    ours = results(lambda: layer(volumes, training=True))
    plain = results(lambda: tf.nn.conv3d(volumes, layer.kernel.value, [1, *[stride] * 3, 1], "SAME"))
    for got, wanted in zip(ours, plain, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5 * np.abs(wanted).max())
