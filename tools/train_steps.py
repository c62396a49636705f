"""One contender's turn in `benchmark.py train`. Each imports its own library, and no other.

All take uint8 cubes from the host, and do one step of SGD with momentum on the max of the candidates' scores.
The peers have the published batch norm, and back-propagate through all candidates.
"""

import json
import os
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

BOTTLENECKS = [(32, 64, 1), (32, 64, 1), (32, 64, 2), *[(64, 128, 1)] * 4]
"""Inner width, outer width and stride."""
WARM_UP_STEPS = 2


class Contender(NamedTuple):
    step: Callable[[np.ndarray, np.ndarray], Any]
    parameters: int
    version: str


def _compiled(model: Any) -> Contender:
    import keras
    import tensorflow as tf

    model.compile(keras.optimizers.SGD(0.001, momentum=0.9), "binary_crossentropy")
    parameters = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    return Contender(
        model.train_on_batch, parameters, f"Keras {keras.__version__}, TensorFlow {tf.__version__}"
    )


def ours(scorer: Any) -> Contender:
    import tfnodule

    return _compiled(tfnodule.models.patient_classifier(scorer, "max"))


def default_keras(*, onednn: bool = True) -> Contender:
    """TensorFlow turns oneDNN on by itself only on some processors. The others get what it does without."""
    if not onednn:
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
    import keras
    from keras import layers, ops

    def activate(x: Any) -> Any:
        return layers.ReLU()(layers.BatchNormalization()(x))

    def conv(x: Any, filters: int, size: int, stride: int = 1) -> Any:
        return layers.Conv3D(filters, size, stride, "same", use_bias=False)(x)

    cubes = keras.Input((20, 64, 64, 64, 2), dtype="uint8")
    x = layers.Rescaling(1 / 255)(ops.reshape(cubes, (-1, 64, 64, 64, 2)))
    x = layers.MaxPooling3D(3, 2, "same")(conv(x, 64, 7, 2))
    for inner, outer, stride in BOTTLENECKS:
        y = activate(x)
        shortcut = conv(y, outer, 1, stride) if stride > 1 or outer != x.shape[-1] else x
        x = shortcut + conv(activate(conv(activate(conv(y, inner, 1)), inner, 3, stride)), outer, 1)
    scores = layers.Dense(1, "sigmoid")(layers.GlobalAveragePooling3D()(activate(x)))
    return _compiled(keras.Model(cubes, ops.max(ops.reshape(scores, (-1, 20)), axis=1, keepdims=True)))


def pytorch(*, channels_last: bool) -> Contender:
    import torch
    from torch import nn

    def activate(width: int) -> list[nn.Module]:
        return [nn.BatchNorm3d(width), nn.ReLU(inplace=True)]

    def conv(width: int, filters: int, size: int, stride: int = 1) -> nn.Module:
        return nn.Conv3d(width, filters, size, stride, size // 2, bias=False)

    class Bottleneck(nn.Module):
        def __init__(self, width: int, inner: int, outer: int, stride: int) -> None:
            super().__init__()
            self.entry = nn.Sequential(*activate(width))
            self.shortcut = conv(width, outer, 1, stride) if stride > 1 or outer != width else None
            middle = [*activate(inner), conv(inner, inner, 3, stride), *activate(inner)]
            self.body = nn.Sequential(conv(width, inner, 1), *middle, conv(inner, outer, 1))

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            y = self.entry(x)
            return (self.shortcut(y) if self.shortcut else x) + self.body(y)

    widths = [64, *(outer for _, outer, _ in BOTTLENECKS)]
    blocks = [Bottleneck(width, *block) for width, block in zip(widths, BOTTLENECKS, strict=False)]
    head = [*activate(128), nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(128, 1)]
    layout = torch.channels_last_3d if channels_last else torch.contiguous_format
    network: Any = nn.Sequential(conv(2, 64, 7, 2), nn.MaxPool3d(3, 2, 1), *blocks, *head)
    network = network.to(memory_format=layout)
    optimizer = torch.optim.SGD(network.parameters(), 0.001, momentum=0.9)

    def step(cubes: np.ndarray, labels: np.ndarray) -> float:
        x = (
            torch.from_numpy(cubes).flatten(0, 1).permute(0, 4, 1, 2, 3).contiguous(memory_format=layout)
            / 255
        )
        logits = network(x).view(len(cubes), -1).amax(1, keepdim=True)
        loss = nn.functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(labels))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return Contender(step, sum(each.numel() for each in network.parameters()), f"PyTorch {torch.__version__}")


CONTENDERS: dict[str, Callable[[], Contender]] = {
    "tfnodule": partial(ours, "resnet3d"),
    "tfnodule-compact": partial(ours, "compact"),
    "keras": default_keras,
    "keras-without-onednn": partial(default_keras, onednn=False),
    "pytorch": partial(pytorch, channels_last=False),
    "pytorch-channels-last": partial(pytorch, channels_last=True),
}


def main(name: str, steps: int, patients: int) -> None:
    cubes = np.random.default_rng(0).integers(0, 256, (patients, 20, 64, 64, 64, 2), np.uint8)
    contender, seconds = CONTENDERS[name](), []
    for _ in range(WARM_UP_STEPS + steps):
        start = time.perf_counter()
        contender.step(cubes, np.ones((patients, 1), np.float32))
        seconds.append(time.perf_counter() - start)
    result = {
        "seconds": seconds[WARM_UP_STEPS:],
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        / (1e6 if sys.platform == "darwin" else 1e3),
        "parameters": contender.parameters,
        "version": contender.version,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
