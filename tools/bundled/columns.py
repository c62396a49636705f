"""Nodules in their own surroundings: stacks made deep enough for a cube, and piled into one tall scan.

A stack ends where its nodule does. Beyond that it is mirrored with the nodule erased, so that vessels and the
chest wall go on and the nodule does not.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from tfnodule.cohorts.cohort import Nodule
from tfnodule.scans.grid import Grid
from tfnodule.scans.scan import Scan
from tools.bundled.stacks import HALO_PIXELS, Stack, feathered

CLEAR_MM = 12
"""Of its own surroundings, above and below each nodule."""
FADE_MM = 10
"""One stack fades into the next, since a vessel that is cut off looks like a nodule."""
LARGEST_DRIFT = 0.5
"""Mirrored slices slide by up to this much of their height, or all that is in them would run straight up."""


def column(stacks: Sequence[Stack], rng: np.random.Generator) -> tuple[Scan, list[Nodule]]:
    """The stacks should be of about one spacing: their voxels are kept as they are."""
    spacing = tuple(np.median([stack.spacing for stack in stacks], axis=0).tolist())
    fade = round(FADE_MM / spacing[0])
    margin = round(CLEAR_MM / spacing[0]) + fade
    rising = np.linspace(0, 1, fade + 2)[1:-1, None, None]
    slices: list[np.ndarray] = []
    centres_zyx = []
    for stack in stacks:
        deep = _deepened(stack, margin, rng)
        if slices:
            deep[:fade] = rising * deep[:fade] + (1 - rising) * np.array(slices[-fade:])
            del slices[-fade:]
        centres_zyx.append(np.add(stack.centre_zyx, (len(slices) + margin, 0, 0)))
        slices += list(deep)
    hu = np.rint(slices).astype(np.int16)
    grid = Grid(shape=hu.shape, spacing=spacing, origin_xyz=np.zeros(3))
    nodules = [stack.nodule(grid.to_world(at)) for stack, at in zip(stacks, centres_zyx, strict=True)]
    return Scan(hu=hu, grid=grid), nodules


def _deepened(stack: Stack, margin: int, rng: np.random.Generator) -> np.ndarray:
    hu, count = stack.hu, len(stack.slices)
    filling = stack.background + _texture(stack, rng)
    erased = hu + feathered(stack.outlined, HALO_PIXELS + 1, 1) * (filling - hu)
    alone = erased + feathered(stack.own, HALO_PIXELS + 3, 1) * (hu - erased)
    deep = np.pad(erased, [(margin, margin), (0, 0), (0, 0)], "reflect")
    deep[margin:-margin] = alone
    # The first slice that the readers left unmarked usually holds a trace of the nodule.
    for beyond, last in ((margin - 1, 0), (margin + count, -1)):
        deep[beyond] += rng.uniform(0.1, 0.4) * (alone[last] - erased[last])
    drift_xy = rng.uniform(-1, 1, 2) * LARGEST_DRIFT * stack.spacing[0] / stack.spacing[1]
    for index, image in enumerate(deep):
        height = index - np.clip(index, margin, margin + count - 1)
        move = np.column_stack([np.eye(2), np.rint(height * drift_xy)])
        deep[index] = cv2.warpAffine(image, move, image.shape, None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE)
    return deep


def _texture(stack: Stack, rng: np.random.Generator) -> np.ndarray:
    """Noise of the level and strength that the stack's lung has over its background."""
    excess = (stack.hu - stack.background)[~stack.outlined]
    low, middle = np.percentile(excess, [16, 50])
    noise = np.array([cv2.GaussianBlur(each, (0, 0), 0.6) for each in rng.standard_normal(stack.hu.shape)])
    return (middle + (middle - low) * noise / noise.std()).astype(np.float32)
