"""Scorers: networks from one uint8 cube to one logit."""

from collections.abc import Callable
from dataclasses import dataclass

import keras
from keras import layers

from tfnodule.candidates.feature_names import USUAL_SIZES
from tfnodule.errors import InputError
from tfnodule.models.layers import Convolution, GroupNorm, Tensor
from tfnodule.settings import SCORERS_WITH_FEATURES, ScorerName

# Most candidates are harmless. Starting low also keeps a noisy-OR of twenty from saturating.
STARTING_LOGIT = -2.0
VIEW_PIXELS = 99


def activate(x: Tensor, name: str, leak: float = 0) -> Tensor:
    return layers.ReLU(negative_slope=leak, name=f"{name}_relu")(GroupNorm(name=f"{name}_norm")(x))


def residual_block(
    x: Tensor, steps: list[tuple[int, int]], *, stride: int = 1, leak: float = 0, name: str
) -> Tensor:
    """A pre-activation block. `steps` are (filters, kernel size); the first 3³ one takes the stride."""
    strided = [size for _, size in steps].index(3)
    shortcut, x = x, activate(x, f"{name}_0", leak)
    if stride > 1 or steps[-1][0] != x.shape[-1]:
        shortcut = Convolution(steps[-1][0], 1, stride=stride, name=f"{name}_shortcut")(x)
    for i, (filters, size) in enumerate(steps):
        x = activate(x, f"{name}_{i}", leak) if i else x
        x = Convolution(filters, size, stride=stride if i == strided else 1, name=f"{name}_{i}_conv")(x)
    return layers.Add(name=f"{name}_add")([shortcut, x])


def bottleneck(x: Tensor, *, inner: int, outer: int, stride: int = 1, leak: float = 0, name: str) -> Tensor:
    return residual_block(x, [(inner, 1), (inner, 3), (outer, 1)], stride=stride, leak=leak, name=name)


def resnet3d(x: Tensor) -> Tensor:
    """The published layout, with group norm for batch norm."""
    x = Convolution(64, 7, stride=2, name="stem")(x)
    x = layers.MaxPooling3D(3, strides=2, padding="same", name="stem_pool")(x)
    for i, stride in enumerate([1, 1, 2]):
        x = bottleneck(x, inner=32, outer=64, stride=stride, name=f"stage1_block{i}")
    for i in range(4):
        x = bottleneck(x, inner=64, outer=128, name=f"stage2_block{i}")
    return layers.GlobalAveragePooling3D(name="pool")(activate(x, "top"))


def compact(x: Tensor) -> Tensor:
    """Two narrow branches: the cube's middle in detail, and all of it coarsely.

    The candidate is always in the middle. One branch over the whole cube drowns its margin in its
    surroundings.
    """
    middle = layers.Cropping3D(x.shape[1] * 3 // 16, name="detail_crop")(x)
    detail = layers.MaxPooling3D(name="detail_stem_pool")(
        Convolution(16, 3, stride=2, name="detail_stem")(middle)
    )
    context = Convolution(16, 4, stride=4, name="context_stem")(x)
    return layers.Concatenate(name="both")([_branch(detail, 32, "detail"), _branch(context, 16, "context")])


def _branch(x: Tensor, width: int, name: str) -> Tensor:
    for block, filters in enumerate([width, 2 * width]):
        x = residual_block(x, [(filters, 3), (filters, 3)], stride=2, name=f"{name}_block{block}")
    return layers.GlobalAveragePooling3D(name=f"{name}_pool")(activate(x, f"{name}_top"))


def focus(x: Tensor) -> Tensor:
    """The cube's middle half at full resolution, and all of it at half.

    It has no norm and no global pool: density, and what lies at the very middle, tell a nodule from a vessel.
    """
    x = layers.Rescaling(2, offset=-0.5, name="centred")(x)
    views = {
        "detail": layers.Cropping3D(x.shape[1] // 4, name="detail_crop")(x),
        "context": layers.AveragePooling3D(2, name="context_pool")(x),
    }
    features = []
    for name, view in views.items():
        for i, (filters, size, stride) in enumerate(
            [(16, 4, 2), (16, 3, 1), (32, 3, 2), (32, 3, 1), (64, 3, 2)]
        ):
            view = Convolution(filters, size, stride=stride, bias=True, name=f"{name}_{i}_conv")(view)
            view = layers.ReLU(name=f"{name}_{i}_relu")(view)
        features.append(layers.Flatten(name=f"{name}_flat")(view))
    return layers.Dense(64, "relu", name="both")(layers.Concatenate(name="joined")(features))


def luna_net(x: Tensor) -> Tensor:
    """Batch norm, then four blocks of two convolutions and a pool."""
    synchronized = keras.backend.backend() == "tensorflow"  # The other backends refuse the option.
    x = layers.BatchNormalization(momentum=0.9, synchronized=synchronized, name="input_norm")(x)
    for block, filters in enumerate([8, 16, 32, 64]):
        for name in (f"block{block}a", f"block{block}b"):
            x = layers.ReLU(name=f"{name}_relu")(Convolution(filters, 3, bias=True, name=name)(x))
        x = layers.MaxPooling3D(name=f"block{block}_pool")(x)
    return layers.Flatten(name="flat")(x)


def ngcnn(x: Tensor, features: Tensor) -> Tensor:
    """Three 2D stages on the cube's three middle planes, then a dense layer that also takes the features."""
    near = slice((x.shape[1] - 1) // 2, x.shape[1] // 2 + 1)  # The middle may lie between two voxels.
    planes = [keras.ops.mean(x[(*[slice(None)] * axis, near)], axis=axis) for axis in (1, 2, 3)]
    x = layers.Rescaling(2, offset=-0.5, name="centred")(layers.Concatenate(name="planes")(planes))
    x = layers.Resizing(VIEW_PIXELS, VIEW_PIXELS, name="views")(x)
    for stage, (filters, size) in enumerate([(16, 3), (16, 3), (32, 3)]):
        x = layers.Conv2D(
            filters,
            size,
            padding="same",
            activation="relu",
            kernel_initializer="he_normal",
            name=f"conv{stage}",
        )(x)
        x = layers.MaxPooling2D(name=f"pool{stage}")(x)
    # Beyond its usual size a feature grows as a logarithm, so no outlier swamps the rest.
    scaled = layers.Rescaling([1 / size for size in USUAL_SIZES.values()], name="usual_size")(features)
    joined = layers.Concatenate(name="joined")([layers.Flatten(name="flat")(x), keras.ops.arcsinh(scaled)])
    return layers.Dense(64, "relu", name="both")(joined)


@dataclass(frozen=True)
class Preset:
    body: Callable[..., Tensor]
    size: int | None = None
    """It sees this much of a cube's middle; `None` for all."""
    ct_only: bool = False


PRESETS: dict[ScorerName, Preset] = {
    "compact": Preset(compact),
    "focus": Preset(focus),
    "resnet3d": Preset(resnet3d),
    "luna-net": Preset(luna_net, size=32, ct_only=True),
    "ngcnn": Preset(ngcnn, ct_only=True),
}


def cube_scorer(name: ScorerName = "compact", *, size: int = 64, ct_only: bool = False) -> keras.Model:
    """uint8 cubes (batch, size, size, size, 2) to logits (batch, 1). `ct_only` ignores the second channel."""
    if name not in PRESETS:
        raise InputError(f"there is no scorer {name!r}; choose from {', '.join(PRESETS)}")
    preset = PRESETS[name]
    margin = size - (preset.size or size)
    if margin < 0:
        raise InputError(f"{name} needs cubes of {preset.size} voxels or more, not {size}")
    x = cubes = keras.Input((size, size, size, 2), dtype="uint8", name="cubes")
    if margin:
        x = layers.Cropping3D([(margin // 2, margin - margin // 2)] * 3, dtype="uint8", name="middle")(x)
    if ct_only or preset.ct_only:
        x = x[..., :1]
    features = [keras.Input((len(USUAL_SIZES),), name="features")] * (name in SCORERS_WITH_FEATURES)
    x = preset.body(layers.Rescaling(1 / 255, name="unit_range")(x), *features)
    bias = keras.initializers.Constant(STARTING_LOGIT)
    logit = layers.Dense(1, bias_initializer=bias, dtype="float32", name="logit")(x)
    return keras.Model((cubes, *features) if features else cubes, logit, name="scorer")


def copy_weights(source: keras.Model, target: keras.Model) -> None:
    """Starts `target` from a network of its layout. A channel that `source` never saw gets zero weights."""
    for old, new in zip(source.weights, target.weights, strict=True):
        if old.ndim == 2 and old.shape != new.shape:
            raise InputError("this scorer's weights hold only for the --cube-size that it learnt from")
        missing = [(0, wanted - given) for wanted, given in zip(new.shape, old.shape, strict=True)]
        new.assign(keras.ops.pad(old, missing))
