import numpy as np
import pytest
import tensorflow as tf

from tfnodule.models.denoising import TiedAutoencoder, correntropy_metric, denoiser
from tfnodule.runs.signatures import signature


def test_the_penalty_is_the_encoders_squared_jacobian_norm():
    layer, inputs = TiedAutoencoder(7, contraction=0.5), tf.random.stateless_normal((4, 36), (0, 0))
    layer(inputs, training=True)
    (penalty,) = layer.losses
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        code = layer.encode(inputs)
    jacobians = tape.batch_jacobian(code, inputs).numpy()
    assert float(penalty) == pytest.approx(0.5 * np.square(jacobians).sum(axis=(1, 2)).mean(), rel=1e-5)
    assert sorted(weight.shape for weight in map(np.array, layer.weights)) == [(7,), (36,), (36, 7)]


def test_the_metric_is_like_the_rms_error_but_an_outlier_counts_no_more_than_once():
    errors = np.array([[1, -1, 1, -1], [0, 0, 0, 100], [0, 0, 0, 1e5]], np.float32)
    wanted = [1 / 100 / np.sqrt(2), np.sqrt((1 - np.exp(-0.5)) / 4), 0.5]
    np.testing.assert_allclose(correntropy_metric(errors * 0, errors, kernel_hu=100), wanted, rtol=2e-3)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 13, 20)])
def test_each_pixel_is_the_mean_over_the_patches_that_hold_it(shape):
    network = denoiser(hidden=4)
    network.set_weights([0 * weights for weights in network.get_weights()])  # A patch then becomes its mean.
    hu = np.random.default_rng(0).integers(-900, 0, shape, np.int16)
    wide = np.pad(hu, [(0, 0), (6, 6), (6, 6)], "edge")
    wanted = np.zeros(shape)
    for z, y, x in np.ndindex(shape):
        firsts = [(6 + y // 3 * 3 - up, 6 + x // 3 * 3 - left) for up in (0, 3) for left in (0, 3)]
        wanted[z, y, x] = np.mean([wide[z, row : row + 6, column : column + 6] for row, column in firsts])
    np.testing.assert_allclose(signature(network)(hu)["denoised"], wanted, atol=0.51)
