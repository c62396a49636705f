"""The same networks in PyTorch, channels-last, from the same weights. On a GPU: bfloat16 and compiled."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tools.benchmarks.turn import GPU_LAPS, Inputs, Turn, cubes_and_labels, laps

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
BLOCKS = {f"stage1_block{i}": 1 + (i == 2) for i in range(3)} | {f"stage2_block{i}": 1 for i in range(4)}
"""With their strides."""

Weights = dict[str, Tensor]

torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
torch.set_num_threads(len(os.sched_getaffinity(0)))


def load_weights(path: Path, *, mirrored: bool = False) -> Weights:
    """Keras pads a strided convolution at the far end and PyTorch at the near one, which a mirror undoes."""
    weights = {}
    for name, values in np.load(path).items():
        tensor = torch.from_numpy(values).to(DEVICE)
        if (rank := tensor.ndim) > 2:
            tensor = tensor.permute(rank - 1, rank - 2, *range(rank - 2))
            tensor = tensor.flip(list(range(2, rank))) if mirrored else tensor
            tensor = tensor.contiguous(
                memory_format=torch.channels_last_3d if rank == 5 else torch.channels_last
            )
        weights[name] = tensor.requires_grad_("moving" not in name)
    return weights


def resnet3d(w: Weights, x: Tensor, *, batch_norm: bool) -> Tensor:
    def activate(x: Tensor, name: str) -> Tensor:
        affine = w[f"{name}_norm_gamma"], w[f"{name}_norm_beta"]
        if batch_norm:
            return F.batch_norm(x, None, None, *affine, training=True).relu_()
        return F.group_norm(x, 8, *affine, eps=1e-3).relu_()

    def conv(x: Tensor, name: str, stride: int = 1) -> Tensor:
        return F.conv3d(x, kernel := w[f"{name}_kernel"], stride=stride, padding=kernel.shape[-1] // 2)

    x = F.max_pool3d(conv(x, "stem", 2), 3, 2, 1)
    for block, stride in BLOCKS.items():
        y = activate(x, f"{block}_0")
        if f"{block}_shortcut_kernel" in w:
            every = slice(stride - 1, None, stride)
            x = conv(y[..., every, every, every], f"{block}_shortcut")
        y = conv(activate(conv(y, f"{block}_0_conv"), f"{block}_1"), f"{block}_1_conv", stride)
        x = x + conv(activate(y, f"{block}_2"), f"{block}_2_conv")
    return activate(x, "top").mean((2, 3, 4)) @ w["logit_kernel"] + w["logit_bias"]


def luna_net(w: Weights, x: Tensor) -> Tensor:
    norm = (w[f"input_norm_{part}"] for part in ("moving_mean", "moving_variance", "gamma", "beta"))
    x = F.batch_norm(x[:, :1], *norm, training=True, eps=1e-3)
    for block in range(4):
        for name in (f"block{block}a", f"block{block}b"):
            x = F.conv3d(x, w[f"{name}_kernel"], w[f"{name}_bias"], padding=1).relu_()
        x = F.max_pool3d(x, 2)
    return x.movedim(1, -1).flatten(1) @ w["logit_kernel"] + w["logit_bias"]


def finder(w: Weights, x: Tensor) -> Tensor:
    """uint8 slices (batch, 5, height, width) to probabilities (batch, height, width)."""

    def conv(x: Tensor, *names: str, stride: int = 1) -> Tensor:
        for name in names:
            x = F.conv2d(x, w[f"{name}_kernel"], w[f"{name}_bias"], stride, 1).relu_()
        return x

    skips = [conv(conv(x * (2 / 255) - 0.5, "stem", stride=2), "down0")]
    for level in (1, 2):
        skips.append(conv(F.max_pool2d(skips[-1], 2), f"down{level}a", f"down{level}b"))
    x = skips.pop()
    for level in (1, 0):
        grown = F.conv_transpose2d(x, w[f"grow{level}_kernel"], w[f"grow{level}_bias"], 2)
        x = conv(grown.add_(skips.pop()), f"up{level}")
    logits = F.conv2d(x, w["logit_kernel"], w["logit_bias"])
    return F.interpolate(logits, scale_factor=2, mode="bilinear").sigmoid_()[:, 0]


def _channels_second(cubes: Tensor) -> Tensor:
    return cubes.movedim(-1, 1) / 255


def _steps(logits: Callable, w: Weights, cubes: np.ndarray, labels: np.ndarray, count: int) -> Turn:
    optimizer = torch.optim.SGD(
        [each for each in w.values() if each.requires_grad], 0.001, momentum=0.9, fused=ON_GPU
    )
    logits = torch.compile(logits) if ON_GPU else logits
    x, y = (torch.from_numpy(each).to(DEVICE) for each in (cubes, labels))

    def step() -> float:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=ON_GPU):
            loss = F.binary_cross_entropy_with_logits(logits(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    losses = [step(), step()]
    return Turn(laps(step, GPU_LAPS if ON_GPU else count), losses, ["torch"], ON_GPU)


def patient_step(
    inputs: Inputs, *, patients: int = 1, batch_norm: bool = False, winner_only: bool = False
) -> Turn:
    w = load_weights(inputs.work / "resnet3d.npz", mirrored=True)
    network = partial(resnet3d, w, batch_norm=batch_norm)

    def best(cubes: Tensor) -> Tensor:
        with torch.set_grad_enabled(not winner_only):
            logits, winners = network(_channels_second(cubes.flatten(0, 1))).view(patients, -1).max(1)
        return (
            network(_channels_second(cubes[torch.arange(patients, device=DEVICE), winners]))
            if winner_only
            else logits[:, None]
        )

    cubes, labels = cubes_and_labels((patients, 20, 64, 64, 64, 2))
    turn = _steps(best, w, np.flip(cubes, (2, 3, 4)).copy(), labels, max(2, 5 // patients))
    return replace(turn, answer=None) if batch_norm else turn


def luna_step(inputs: Inputs) -> Turn:
    w = load_weights(inputs.work / "luna-net.npz")
    return _steps(lambda x: luna_net(w, _channels_second(x)), w, *cubes_and_labels((32, 32, 32, 32, 2)), 10)


def matmul(inputs: Inputs) -> Turn:
    matrix = torch.from_numpy(np.random.default_rng(0).random((4096, 4096), np.float32) / 64).to(DEVICE)

    def product() -> float:
        return (matrix @ matrix)[0, 0].item()

    answer = product()
    return Turn(laps(product, 5), answer, ["torch"], ON_GPU)
