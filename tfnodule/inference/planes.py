"""A 2D finder applied to a volume: the mean of its maps along the three axes."""

from collections.abc import Callable

import numpy as np

from tfnodule.settings import NEIGHBOURS

PIXELS_PER_CALL = 500_000
"""Few enough for the activations to stay in a CPU's cache."""


def mean_of_planes(mark: Callable[[np.ndarray], np.ndarray], volume: np.ndarray) -> np.ndarray:
    """uint8 probabilities for a uint8 volume.

    `mark` maps 2n + 3 slices to the probabilities of n: the third, the fifth and so on. Each slice between
    gets the mean of two. That halves the work, and the finder has still seen every slice, as a neighbour.
    """
    sixths = np.full(volume.shape, 3, np.uint16)  # Starting at a half rounds the mean to nearest.
    for axis in range(3):
        marks = _every_second(mark, np.moveaxis(volume, axis, 0))
        # Laid out as the sums are, since striding through memory would cost more than the adding.
        marks = np.moveaxis(np.ascontiguousarray(np.moveaxis(marks, 0, axis), np.uint16), axis, 0)
        sums = np.moveaxis(sixths, axis, 0)
        sums[::2] += 2 * marks[: len(sums[::2])]
        sums[1::2] += marks[:-1] + marks[1:]
    return (sixths // 6).astype(np.uint8)


def _every_second(mark: Callable[[np.ndarray], np.ndarray], slices: np.ndarray) -> np.ndarray:
    """From the first slice to the last, or one beyond it."""
    count, step = len(slices) // 2 + 1, max(1, PIXELS_PER_CALL // slices[0].size)
    padded = slices[np.arange(-NEIGHBOURS, 2 * count - 1 + NEIGHBOURS).clip(0, len(slices) - 1)]
    padded = np.ascontiguousarray(padded)
    slabs = (padded[2 * first : 2 * (first + step + NEIGHBOURS) - 1] for first in range(0, count, step))
    return np.concatenate([*map(mark, slabs)])
