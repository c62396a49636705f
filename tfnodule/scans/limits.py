"""Sizes that no real chest CT reaches. They are checked on what a header claims, before any allocation."""

import math
from collections.abc import Sequence

from tfnodule.errors import InputError

MAX_VOXELS = 2**31
"""8,192 slices of 512 × 512, or 2,048 of 1,024 × 1,024."""
MAX_SIDE = 20_000
"""Voxels along any one axis: two metres at 0.1 mm."""
MAX_FILES = 100_000
MAX_ZIP_BYTES = 16 * 2**30
"""Unpacked."""


def check_size(shape: Sequence[int], name: str) -> None:
    if math.prod(shape) > MAX_VOXELS or max(shape) > MAX_SIDE:
        raise InputError(
            f"{name}: {' × '.join(map(str, shape))} voxels is over the limit "
            f"of {MAX_VOXELS:,} in all and {MAX_SIDE:,} a side"
        )


def check_file_count(count: int, name: str) -> None:
    if count > MAX_FILES:
        raise InputError(f"{name}: holds more than the limit of {MAX_FILES:,} files")
