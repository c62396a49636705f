"""One slice for each position, out of a series that may hold duplicates and several passes of the scanner."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from tfnodule.scans.dicom.headers import Slice, number
from tfnodule.scans.stack import POSITION_TOLERANCE_MM

Item = TypeVar("Item")

_ACQUISITION_KEYWORDS = (
    "AcquisitionNumber",
    "FrameAcquisitionNumber",
    "TemporalPositionIdentifier",
    "TemporalPositionIndex",
    "StackID",
    "ConvolutionKernel",
    "SliceThickness",
    "ImageType",
    "FrameType",
    "PixelSpacing",
    "Rows",
    "Columns",
)


def grouped(items: Iterable[Item], labels: Iterable[Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item, label in zip(items, labels, strict=True):
        groups[label].append(item)
    return list(groups.values())


def depths_mm(slices: Sequence[Slice]) -> np.ndarray:
    """Where parallel slices lie along their normal."""
    return np.array([image.origin_xyz for image in slices]) @ slices[0].normal_xyz


def one_pass(slices: Sequence[Slice]) -> tuple[list[Slice], list[str]]:
    """Parallel slices in order: the fullest acquisition, and any that continue it. Also notes on the rest."""
    slices = sorted(slices, key=lambda image: (number(image.tags, "InstanceNumber"), image.frame))
    notes = []
    # Some anonymisers give all files one UID, so the position and the numbers must match too.
    copies = grouped(slices, map(_identity, slices))
    if len(copies) < len(slices):
        notes.append(f"duplicate images were left out ({len(slices) - len(copies)})")
    slices = [same[0] for same in copies]

    depths = depths_mm(slices)
    order = np.argsort(depths)
    # A level is a position along the normal, give or take the tolerance.
    is_new = np.diff(depths[order], prepend=-np.inf) >= POSITION_TOLERANCE_MM
    levels = np.empty(len(slices), int)
    levels[order] = np.cumsum(is_new) - 1
    taken = _fullest(_acquisitions(slices, levels), levels, depths[order][is_new])
    if len(taken) < len(slices):
        notes.append(
            f"images of other acquisitions over the same positions were left out ({len(slices) - len(taken)})"
        )
    return [slices[index] for index in sorted(taken, key=levels.__getitem__)], notes


def _identity(image: Slice) -> Hashable:
    keywords = ("SOPInstanceUID", "InstanceNumber", "AcquisitionNumber", "ImagePositionPatient")
    return image.frame, *map(image.tags.get, keywords)


def _acquisitions(slices: list[Slice], levels: np.ndarray) -> list[list[int]]:
    """Indices in groups, none of which holds a level twice."""
    indices = range(len(slices))
    tagged = [tuple(map(image.tags.get, _ACQUISITION_KEYWORDS)) for image in slices]
    if len(set(levels)) == len(slices):
        return grouped(indices, tagged)
    # Scanners tell passes apart in different ways, or not at all. The simplest account that fits is taken.
    timed = [image.tags.get("AcquisitionTime") for image in slices]
    filed = [image.header.source.path.parent for image in slices]
    accounts = (tagged, timed, filed, _sweeps(levels), _visits(tagged, levels))
    fitting = (labels for labels in accounts if len(set(zip(labels, levels, strict=True))) == len(slices))
    return min((grouped(indices, labels) for labels in fitting), key=len)


def _sweeps(levels: np.ndarray) -> list[int]:
    """Numbers the runs, in order of instance, in which the table moves one way."""
    labels, last_move = [0], 0
    for move in np.diff(levels):
        turns = move == 0 or move * last_move < 0
        labels.append(labels[-1] + int(turns))
        if turns and 0 < abs(move) < abs(last_move):
            labels[-2] = labels[-1]  # the jump before the turn was the table's return to a new start
        last_move = 0 if turns else move
    return labels


def _visits(labels: Sequence[Hashable], levels: np.ndarray) -> list[Hashable]:
    """Adds to each label how often its level has come up under it."""
    seen: Counter[Hashable] = Counter()
    visits: list[Hashable] = []
    for label, level in zip(labels, levels, strict=True):
        seen[label, level] += 1
        visits.append((label, seen[label, level]))
    return visits


def _fullest(acquisitions: list[list[int]], levels: np.ndarray, level_mm: np.ndarray) -> list[int]:
    """Sequential scans number each turn anew, so an acquisition that mostly adds ground is joined on."""
    taken: list[int] = []
    is_covered = np.zeros(len(level_mm), bool)
    for indices in sorted(acquisitions, key=len, reverse=True):
        fresh = [index for index in indices if not is_covered[levels[index]]]
        if len(fresh) < len(indices) / 2:
            continue
        taken += fresh
        own = np.sort(levels[fresh])
        is_covered[own] = True
        if len(own) > 1:
            gaps_mm = np.diff(level_mm[own])
            # A wider gap stays open: it may be where thinner slices were taken.
            for index in np.flatnonzero(gaps_mm < 1.5 * np.median(gaps_mm)):
                is_covered[own[index] : own[index + 1]] = True
    return taken
