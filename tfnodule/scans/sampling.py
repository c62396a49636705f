"""Linear interpolation of a volume from one grid to another."""

from itertools import product

import cv2
import numpy as np

from tfnodule.scans.grid import Grid

PARALLEL_VOXELS = 0.05
"""Grids count as parallel if that moves no point further: headers round their cosines to about 1e-4."""
EDGE_VOXELS = 0.5 + 1e-6
"""How far a volume reaches past its outermost centres, with room for rounding errors."""
SLAB_VOXELS = 2**21
"""Oblique grids are interpolated in float32, this much at a time."""


def sample(volume: np.ndarray, source: Grid, target: Grid, *, fill: float) -> np.ndarray:
    """`volume`, which lies on `source`, at the voxels of `target`: trilinear, rounded to the same dtype.

    As in ITK, a point within half a voxel of the edge takes the edge's value, and one beyond that `fill`.
    """
    result = np.full(target.shape, fill, volume.dtype)
    # Row i is the move in the source's indices for one voxel along the target's axis i.
    moves = target.steps @ np.linalg.inv(source.steps)
    half_shape = (np.array(target.shape) - 1) / 2
    axes = np.abs(moves).argmax(axis=1)
    drift = half_shape @ np.where(np.eye(3, dtype=bool)[axes], 0, np.abs(moves))
    if len(set(axes)) == 3 and drift.max() <= PARALLEL_VOXELS:
        middle = source.to_index(target.to_world(half_shape))[axes]
        strides = moves[range(3), axes]
        _sample_parallel(volume.transpose(axes), middle - half_shape * strides, strides, out=result)
    else:
        _sample_oblique(volume, source, target, fill=fill, out=result)
    return result


def _sample_parallel(volume: np.ndarray, starts: np.ndarray, strides: np.ndarray, *, out: np.ndarray) -> None:
    """Write `volume[starts + index * strides]` to each `out[index]` for which that is inside."""
    covered, needed, positions = [], [], []
    for start, stride, count, size in zip(starts, strides, out.shape, volume.shape, strict=True):
        along = start + stride * np.arange(count)
        inside = np.flatnonzero((along >= -EDGE_VOXELS) & (along <= size - 1 + EDGE_VOXELS))
        if not inside.size:
            return
        covered.append(slice(inside[0], inside[-1] + 1))
        needed.append(_span(along[inside]))
        positions.append(along[inside] - needed[-1].start)
    volume, out = volume[tuple(needed)], out[tuple(covered)]
    z, y, x = positions
    in_plane = np.array([[strides[2], 0, x[0]], [0, strides[1], y[0]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for out_slice, depth in zip(out, z.clip(0, len(volume) - 1).tolist(), strict=True):
        below, weight = int(depth), depth % 1
        above = below + (weight > 0)
        blend = cv2.addWeighted(volume[below], 1 - weight, volume[above], weight, 0, dtype=cv2.CV_32F)
        warped = cv2.warpAffine(blend, in_plane, (len(x), len(y)), None, flags, cv2.BORDER_REPLICATE)
        _store(warped, out_slice)


def _sample_oblique(volume: np.ndarray, source: Grid, target: Grid, *, fill: float, out: np.ndarray) -> None:
    import SimpleITK as sitk  # It is slow to load, and few scans are oblique.

    corners_zyx = source.to_index(target.to_world(list(product(*[(0, size - 1) for size in target.shape]))))
    needed = tuple(_span(along) for along in corners_zyx.T)
    if not volume[needed].size:
        return
    image = sitk.GetImageFromArray(volume[needed])
    origin_zyx = source.crop(needed).to_index(target.origin_xyz)
    moves = target.steps @ np.linalg.inv(source.steps)
    # Both images keep ITK's default geometry, so the transform is from index to index, (x, y, z).
    transform = sitk.AffineTransform(moves[::-1, ::-1].T.ravel().tolist(), origin_zyx[::-1].tolist())
    depth = max(1, SLAB_VOXELS // out[0].size)
    for first in range(0, len(out), depth):
        slab = out[first : first + depth]
        resampled = sitk.Resample(
            image,
            slab.shape[::-1],
            transform,
            outputOrigin=(0, 0, first),
            defaultPixelValue=fill,
            outputPixelType=sitk.sitkFloat32,
        )
        _store(sitk.GetArrayFromImage(resampled), slab)


def _span(positions: np.ndarray) -> slice:
    """The voxels of one axis that interpolation at these unrounded indices reads."""
    return slice(max(0, int(np.floor(positions.min()))), max(0, int(np.ceil(positions.max())) + 1))


def _store(values: np.ndarray, out: np.ndarray) -> None:
    out[...] = values if out.dtype.kind == "f" else np.rint(values, out=values)
