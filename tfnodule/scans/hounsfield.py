"""Stored values to Hounsfield units, by the same rules for every format."""

import cv2
import numpy as np

from tfnodule.errors import InputError
from tfnodule.scans.scan import AIR_HU

PADDING = np.iinfo(np.int16).min
"""Marks a voxel that holds no measurement, until `clear_padding` makes it air."""
PADDING_BELOW_HU = -1200
"""Noise in air stays above this. Scanners pad with -1500, -2000, -2048, -3024 and the like."""

_MAX_HU = np.iinfo(np.int16).max
_WRAPPED_FROM = 2**16 - 8192
"""An unsigned value from here up is a negative one that has wrapped round, such as 63536 for -2000."""


def rescale(stored: np.ndarray, *, slope: float = 1, intercept: float = 0, out: np.ndarray) -> None:
    """Writes one slice to the int16 array `out`, rounded and clipped, with PADDING for NaN."""
    if slope == 1 and intercept % 1 == 0 and _fits(stored, intercept):
        np.add(stored, np.int16(intercept), out=out, dtype=np.int16, casting="unsafe")
        return
    values = stored.astype(np.float32)
    if stored.dtype.type is np.uint16 and _WRAPPED_FROM * slope + intercept > _MAX_HU:
        values[stored >= _WRAPPED_FROM] -= 2**16
    values *= slope
    values += intercept
    if stored.dtype.kind == "f":
        values[~np.isfinite(values)] = PADDING
    out[:] = np.rint(values, out=values).clip(PADDING, _MAX_HU, out=values)


def _fits(stored: np.ndarray, intercept: float) -> bool:
    """Whether int16 arithmetic is exact, as it is for nearly every scan."""
    return (
        stored.dtype.kind in "iu" and max(-int(stored.min()), int(stored.max())) + abs(intercept) <= _MAX_HU
    )


def mark_padding(plane: np.ndarray, is_tagged: np.ndarray) -> None:
    """Marks the pixels that hold a header's padding value, where that would not be read as air anyway."""
    is_tagged &= plane > AIR_HU
    if is_tagged.any():
        # Tissue can have the same value, such as 0. Padding is what reaches the image's edge.
        flooded = np.pad(is_tagged, 1, constant_values=True).astype(np.uint8)
        cv2.floodFill(flooded, None, (0, 0), 2)
        plane[flooded[1:-1, 1:-1] == 2] = PADDING


def clear_padding(hu: np.ndarray) -> bool:
    """Turns padding to air in place, and says whether there was any."""
    air, is_padded = np.full_like(hu[0], AIR_HU), False
    for plane in hu:
        is_padding = plane < PADDING_BELOW_HU
        if is_padding.any():
            cv2.copyTo(air, is_padding.view(np.uint8), plane)  # several times faster than NumPy's masks
            is_padded = True
    return is_padded


def check_units(hu: np.ndarray, name: str) -> None:
    """Refuses values that cannot be a body in air. Padding, which would pass for air, must still be there."""
    # About 32 voxels along each axis; an odd stride does not fall in step with the matrix's edges.
    sample = hu[tuple(slice(None, None, size // 32 | 1) for size in hu.shape)]

    def share(low: int, high: int) -> float:
        return float(np.mean((sample >= low) & (sample <= high)))

    air, tissue, dense = share(PADDING_BELOW_HU, -400), share(-200, 300), share(800, _MAX_HU)
    # Padding is one value, the slice's lowest. Any other value below air is a measurement.
    below_air = np.mean((sample < PADDING_BELOW_HU) & (sample > sample.min(axis=(1, 2), keepdims=True)))
    if dense > 0.1 * share(-400, _MAX_HU) and dense > 5 * share(-950, -100):
        cause = "tissue is as dense as bone, as if shifted up by 1024"
    elif below_air > max(0.02, min(air, tissue)):
        cause = "much lies below air, as if rescaled twice"
    elif air < 0.001:
        cause = "nothing is near -1000, as air and lung are"
    else:
        return
    raise InputError(f"{name}: values from {hu.min()} to {hu.max()} are not Hounsfield units: {cause}")
