"""The same transforms in MONAI and TorchIO, from uint8 NumPy files, with a loader's worker on each core."""

import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from tfnodule.settings import Augmentation
from tools.benchmarks.turn import Inputs, Turn, pace

AMOUNTS = Augmentation()
PATIENTS = 16


class Patients(torch.utils.data.Dataset):
    def __init__(self, files: list[Path], vary: Callable[[torch.Tensor], torch.Tensor]) -> None:
        self.files, self.vary = files, vary

    def __len__(self) -> int:
        return 4 * PATIENTS

    def __getitem__(self, index: int) -> torch.Tensor:
        cubes = torch.from_numpy(np.load(self.files[index % len(self.files)])).movedim(-1, 1)
        return torch.stack([self.vary(cube.float()).clip(0, 255).byte() for cube in cubes])


def _turn(inputs: Inputs, library: str, warp: Callable, noise: Callable) -> Turn:
    def vary(cube: torch.Tensor) -> torch.Tensor:
        cube = torch.Tensor(warp(cube))
        cube[:1] = noise(cube[:1])
        return cube

    files = sorted(inputs.work.glob("patient*.npy"))
    loader = torch.utils.data.DataLoader(Patients(files, vary), num_workers=len(os.sched_getaffinity(0)))
    return Turn(
        pace(iter(loader), PATIENTS), sum(int(np.load(each).sum()) for each in files), [library, "torch"]
    )


def monai(inputs: Inputs, *, lazy: bool) -> Turn:
    from monai import data, transforms

    data.set_track_meta(lazy)
    warp = transforms.Compose(
        [
            *(transforms.RandFlip(0.5, axis) for axis in range(3)),
            *(transforms.RandRotate90(0.75, spatial_axes=axes) for axes in ((0, 1), (1, 2))),
            transforms.RandAffine(
                1,
                rotate_range=[math.radians(AMOUNTS.rotation_degrees)],
                translate_range=[AMOUNTS.shift_voxels] * 3,
                scale_range=[AMOUNTS.scale] * 3,
                spatial_size=(64, 64, 64),
                padding_mode="border",
                cache_grid=True,
            ),
        ],
        lazy=lazy,
    )
    return _turn(inputs, "monai", warp, transforms.RandGaussianNoise(1, std=255 * AMOUNTS.noise))


def torchio(inputs: Inputs) -> Turn:
    """It has no random quarter turn, so it is spared that."""
    import torchio

    affine = torchio.RandomAffine(
        AMOUNTS.scale, (AMOUNTS.rotation_degrees, 0, 0), AMOUNTS.shift_voxels, True, default_pad_value=0
    )
    warp = torchio.Compose([torchio.RandomFlip((0, 1, 2)), affine], copy=False)
    return _turn(inputs, "torchio", warp, torchio.RandomNoise(std=255 * AMOUNTS.noise, copy=False))
