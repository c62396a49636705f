"""Candidates from a probability map: a cluster too big for a nodule is split at rising thresholds."""

import heapq
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import cc3d
import numpy as np

from tfnodule.scans.grid import Box, Grid
from tfnodule.settings import RankingName

CERTAIN = 255
"""A probability of 1, as the map stores it. Thresholds below are in the same unit."""
PEAK_VOXELS = 20
CROP_MM = 64
CROP_SHORTLIST = 300
"""Only this many clusters, the best by peak, are ranked by crop. A trained finder gives under 100."""
THRESHOLD_STEP = 8
"""A nodule attached to a stronger blob comes free if the map dips this much between them."""
RIPPLE = 12
"""The threshold stays this far under a cluster's peak: any nearer, and a mass would crumble into specks."""
FLOOD_VOXELS = 500_000
"""A cluster is cut down to this size in one step, so that an untrained finder's map is quick too."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A place that may hold a nodule."""

    centre_xyz: tuple[float, ...]
    """The cluster's probability-weighted mean, in world millimetres."""
    probability: float
    """The mean of its 20 highest voxels, from 0 to 1. Those that a smaller cluster lacks count as zero."""
    diameter_mm: float
    """Of the sphere with the volume of its voxels at or above half its peak."""


@dataclass(frozen=True, order=True)
class _Cluster:
    """Connected voxels. The better cluster sorts first."""

    rank: tuple[int, ...]
    peak_sum: int = field(compare=False)
    fits: bool = field(compare=False)
    corner_zyx: np.ndarray = field(compare=False)
    values: np.ndarray = field(compare=False)
    """The cluster's bounding box, zero outside the cluster."""


def find_candidates(
    probability: np.ndarray,
    grid: Grid,
    *,
    count: int = 20,
    threshold: float = 0.2,
    max_size_mm: float = 32,
    ranking: RankingName = "peak",
) -> list[Candidate]:
    """The best `count` clusters of a uint8 map (255 is 1) on an isotropic grid, best first.

    A cluster is 6-connected voxels at or above `threshold`. One that does not fit a cube of `max_size_mm`
    is split at rising thresholds until its parts fit, or are too flat to split, as a large mass is.
    """
    if probability.dtype != np.uint8:
        raise TypeError(f"a probability map must be uint8, not {probability.dtype}")
    wanted = count if ranking == "peak" else max(count, CROP_SHORTLIST)
    level = max(1, round(threshold * CERTAIN))
    clusters = _best_first(probability, level, max_size=max_size_mm / grid.spacing[0], wanted=wanted)
    candidates = [_describe(cluster, grid) for cluster in islice(clusters, wanted)]
    if ranking == "crop":
        candidates.sort(key=lambda candidate: -int(probability[_crop(candidate, grid)].sum()))
    return candidates[:count]


def _best_first(probability: np.ndarray, level: int, *, max_size: float, wanted: int) -> Iterator[_Cluster]:
    """A part never outranks its whole, so a cluster need not be split until it is the best one left."""
    queue = sorted(_split(probability, np.zeros(3, int), level, max_size=max_size, wanted=wanted))
    while queue:
        cluster = heapq.heappop(queue)
        if cluster.fits or (higher := _next_level(cluster)) is None:
            yield cluster
        else:
            for part in _split(cluster.values, cluster.corner_zyx, higher, max_size=max_size, wanted=wanted):
                heapq.heappush(queue, part)


def _next_level(cluster: _Cluster) -> int | None:
    """The threshold to split a cluster at, or None if it is too flat for that."""
    values = cluster.values[cluster.values > 0]
    lowest, highest = int(values.min()) + THRESHOLD_STEP, cluster.peak_sum // PEAK_VOXELS - RIPPLE
    if lowest > highest:
        return None
    levels, excess = range(lowest, highest), len(values) - FLOOD_VOXELS
    return lowest + bisect_left(levels, excess, key=lambda level: int(np.count_nonzero(values < level)))


def _split(
    values: np.ndarray, corner_zyx: np.ndarray, level: int, *, max_size: float, wanted: int
) -> Iterator[_Cluster]:
    """The clusters at or above `level`: all that are too big, and the best `wanted` of the rest."""
    above = np.ascontiguousarray(values >= level)
    if not above.any():
        return
    labels = cc3d.connected_components(above, connectivity=6)
    statistics = cc3d.statistics(labels, no_slice_conversion=True)
    bounds = statistics["bounding_boxes"][1:].astype(int)
    firsts_zyx, stops_zyx = bounds[:, ::2], bounds[:, 1::2] + 1
    fits = (stops_zyx - firsts_zyx).max(axis=1) <= max_size
    peak_sums, masses = _sums(labels[above], values[above], statistics["voxel_counts"][1:].astype(int))
    order = np.lexsort((-masses, -peak_sums))
    for index in (*order[fits[order]][:wanted], *np.flatnonzero(~fits)):
        box = tuple(map(slice, firsts_zyx[index], stops_zyx[index]))
        part = values[box] * (labels[box] == int(index) + 1)
        part_zyx = corner_zyx + firsts_zyx[index]
        first_voxel = part_zyx + np.unravel_index((part[:1] > 0).argmax(), part.shape)
        rank = (-peak_sums[index], -masses[index], *first_voxel)
        yield _Cluster(rank, int(peak_sums[index]), fits[index], part_zyx, part)


def _sums(labels: np.ndarray, values: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each label from 1 up, the sum of its highest voxels and the sum of all."""
    # One sort of (label, value) packed into an integer serves millions of clusters at once.
    keys: np.ndarray = labels.astype(np.uint32 if len(sizes) < 2**24 else np.uint64)
    keys <<= 8
    keys |= values
    keys.sort()
    rising, stops = keys.astype(np.uint8), np.cumsum(sizes)
    peak_sums = np.zeros(len(sizes), int)
    for place in range(PEAK_VOXELS):
        has_more = np.flatnonzero(sizes > place)
        peak_sums[has_more] += rising[stops[has_more] - 1 - place]
    return peak_sums, np.add.reduceat(rising, stops - sizes, dtype=int)


def _describe(cluster: _Cluster, grid: Grid) -> Candidate:
    values = cluster.values
    profiles = [values.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    centre_zyx = [np.average(np.arange(len(profile)), weights=profile) for profile in profiles]
    volume_mm3 = np.count_nonzero(values >= (int(values.max()) + 1) // 2) * np.prod(grid.spacing)
    return Candidate(
        centre_xyz=tuple(grid.to_world(cluster.corner_zyx + centre_zyx).tolist()),
        probability=cluster.peak_sum / (PEAK_VOXELS * CERTAIN),
        diameter_mm=float(np.cbrt(6 / np.pi * volume_mm3)),
    )


def _crop(candidate: Candidate, grid: Grid) -> Box:
    size = round(CROP_MM / grid.spacing[0])
    firsts = np.rint(grid.to_index(candidate.centre_xyz) - (size - 1) / 2).astype(int)
    return tuple(slice(max(0, first), first + size) for first in firsts)
