"""The finder: a 2D U-Net that marks nodules on a slice, seen with its neighbours."""

from dataclasses import dataclass

import keras
from keras import layers, ops

from tfnodule.models.layers import Tensor
from tfnodule.settings import NEIGHBOURS, FinderName

SIZE_STEP = 16
"""Every preset takes slices whose height and width are multiples of this."""
STARTING_LOGIT = -4.0  # Nearly every pixel is background.


@dataclass(frozen=True, kw_only=True)
class Preset:
    widths: tuple[int, ...]
    halved: bool
    """Work at half the resolution from the first convolution on."""
    added_skips: bool
    """Add the skip connections, which costs half of what joining them does."""


PRESETS: dict[FinderName, Preset] = {
    "narrow": Preset(widths=(16, 32, 64), halved=True, added_skips=True),
    "published": Preset(widths=(32, 64, 128, 256, 512), halved=False, added_skips=False),
}


def _conv(x: Tensor, width: int, name: str, *, size: int = 3, stride: int = 1) -> Tensor:
    return layers.Conv2D(
        width, size, stride, "same", activation="relu", kernel_initializer="he_normal", name=name
    )(x)


def unet(name: FinderName = "narrow") -> keras.Model:
    """uint8 slices (batch, height, width, 5) to the middle one's probabilities (batch, height, width, 1)."""
    preset = PRESETS[name]
    slices = keras.Input((None, None, 2 * NEIGHBOURS + 1), dtype="uint8", name="slices")
    x = layers.Rescaling(2 / 255, offset=-0.5, name="centred")(slices)
    size, stride = (4, 2) if preset.halved else (3, 1)
    x = _conv(_conv(x, preset.widths[0], "stem", size=size, stride=stride), preset.widths[0], "down0")
    skips = []
    for level, width in enumerate(preset.widths[1:], start=1):
        skips.append(x)
        x = layers.MaxPooling2D(name=f"pool{level}")(x)
        x = _conv(_conv(x, width, f"down{level}a"), width, f"down{level}b")
    for level, skip in reversed(list(enumerate(skips))):
        width = preset.widths[level]
        x = layers.Conv2DTranspose(width, 2, 2, name=f"grow{level}")(x)
        if preset.added_skips:
            x = layers.Add(name=f"skip{level}")([x, skip])
        else:
            x = _conv(layers.Concatenate(name=f"skip{level}")([x, skip]), width, f"join{level}")
        x = _conv(x, width, f"up{level}")
    bias = keras.initializers.Constant(STARTING_LOGIT)
    x = layers.Conv2D(1, 1, bias_initializer=bias, dtype="float32", name="logit")(x)
    if preset.halved:
        x = layers.UpSampling2D(interpolation="bilinear", dtype="float32", name="full_size")(x)
    return keras.Model(
        slices, layers.Activation("sigmoid", dtype="float32", name="probability")(x), name="finder"
    )


@keras.saving.register_keras_serializable(package="tfnodule")
def finder_loss(target: Tensor, probability: Tensor) -> Tensor:
    """Cross-entropy, plus each crop's Dice loss so that a small nodule counts as much as a large one."""
    pixels = (1, 2, 3)
    cross_entropy = ops.mean(ops.binary_crossentropy(target, probability), axis=pixels)
    marked = ops.sum(target, axis=pixels)
    dice = 2 * ops.sum(target * probability, axis=pixels) / (marked + ops.sum(probability, axis=pixels) + 1)
    # Averaged over mostly empty pixels, cross-entropy is about a twentieth of the Dice loss.
    return 20 * cross_entropy + ops.where(marked > 0, 1 - dice, 0.0)
