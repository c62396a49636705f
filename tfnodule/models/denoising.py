"""NG-CNN's denoiser: a tied-weight sigmoid autoencoder on patches, trained for correntropy."""

from typing import Any

import keras
from keras import ops

from tfnodule.models.layers import Shape, Tensor
from tfnodule.settings import PATCH

INPUT_HU = 500
"""The unit in which the encoder sees a patch's deviations from its mean."""
OUTPUT_HU = 4000
"""The span of the decoder's sigmoid, about that mean."""
LARGEST_DEVIATION_HU = 1000
"""What lies beyond it, such as metal, passes through unchanged."""


@keras.saving.register_keras_serializable(package="tfnodule")
class TiedAutoencoder(keras.Layer):
    """σ(Wᵀ σ(W a + b) + c). It adds `contraction` times the encoder's squared Jacobian norm to the loss."""

    def __init__(self, hidden: int, *, contraction: float = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden, self.contraction = hidden, contraction

    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight(shape=(input_shape[-1], self.hidden), name="kernel")
        self.hidden_bias = self.add_weight(shape=(self.hidden,), initializer="zeros", name="hidden_bias")
        self.output_bias = self.add_weight(shape=input_shape[-1:], initializer="zeros", name="output_bias")

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        code = self.encode(inputs)
        if training and self.contraction:
            slopes = ops.square(code * (1 - code)) * ops.sum(ops.square(self.kernel), axis=0)
            self.add_loss(self.contraction * ops.mean(ops.sum(slopes, axis=-1)))
        # Taking the code about its middle only moves the output's bias, and it trains far faster.
        return ops.sigmoid(ops.matmul(code - 0.5, ops.transpose(self.kernel)) + self.output_bias)

    def encode(self, inputs: Tensor) -> Tensor:
        return ops.sigmoid(ops.matmul(inputs, self.kernel) + self.hidden_bias)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"hidden": self.hidden, "contraction": self.contraction}


def denoiser(*, hidden: int = 96, contraction: float = 0) -> keras.Model:
    """Noisy patches in Hounsfield units, row by row as (batch, 36), to clean ones."""
    hu = keras.Input((PATCH**2,), name="patches")
    deviation = ops.clip(
        hu - ops.mean(hu, axis=1, keepdims=True), -LARGEST_DEVIATION_HU, LARGEST_DEVIATION_HU
    )
    # Hounsfield units need more digits than half precision has.
    autoencoder = TiedAutoencoder(hidden, contraction=contraction, dtype="float32", name="autoencoder")
    rebuilt = (autoencoder(deviation / INPUT_HU) - 0.5) * OUTPUT_HU
    return keras.Model(hu, hu + rebuilt - deviation, name="denoiser")


def correntropy_metric(clean: Tensor, rebuilt: Tensor, *, kernel_hu: float) -> Tensor:
    """The correntropy-induced metric of each patch: near its RMS error if that is small, and at most 1."""
    closeness = ops.exp(-ops.square((clean - rebuilt) / kernel_hu) / 2)
    return ops.sqrt(1 - ops.mean(closeness, axis=-1) + 1e-8)
