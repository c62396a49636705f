"""A 2D finder applied to a volume: the mean of its maps along the three axes."""

from collections.abc import Callable

import numpy as np

from tfnodule.settings import NEIGHBOURS

PIXELS_PER_CALL = 500_000
"""Few enough for the activations to stay in a CPU's cache."""


def mean_of_planes(mark: Callable[[np.ndarray], np.ndarray], volume: np.ndarray) -> np.ndarray:
    """uint8 probabilities for a uint8 volume. `mark` maps n + 4 slices to the middle n's probabilities."""
    total = np.ones(volume.shape, np.uint16)  # Starting at one rounds the mean to nearest.
    for axis in range(3):
        slices, sums = np.moveaxis(volume, axis, 0), np.moveaxis(total, axis, 0)
        step = max(1, PIXELS_PER_CALL // slices[0].size)
        padded = np.ascontiguousarray(np.pad(slices, [(NEIGHBOURS, NEIGHBOURS), (0, 0), (0, 0)], "edge"))
        marks = [mark(padded[first : first + step + 2 * NEIGHBOURS]) for first in range(0, len(slices), step)]
        sums += np.concatenate(marks)
    return (total // 3).astype(np.uint8)
