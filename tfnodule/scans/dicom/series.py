"""Which of a study's series is the scan: the thinnest-sliced axial one that covers the chest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np

from tfnodule.errors import InputError
from tfnodule.scans.dicom.acquisitions import depths_mm, grouped, one_pass
from tfnodule.scans.dicom.headers import Header, Slice, image_type, number
from tfnodule.scans.dicom.pixels import read_pixels

_PARALLEL_TOLERANCE = 3e-3
"""Between unit normals. Taking such slices as parallel moves their edge by well under a millimetre."""
_AXIAL_COSINE = 0.8
"""Gantries tilt by up to 30°."""
_COVERAGE = 0.8
"""A series covers the chest if it shows this share of the most lung that any series shows."""
_PROBED_SLICES = 16
_AIR_BELOW_HU = -400
_PROJECTIONS = {"MIP", "MINIP", "MIN IP", "MAX_IP", "MIN_IP", "MAXIMUM", "MINIMUM", "VRT"}


@dataclass(frozen=True, eq=False)
class Series:
    """The slices of one series that are parallel, in order and one for each position."""

    slices: list[Slice]
    notes: list[str]
    image_count: int
    """With the duplicates and other acquisitions that were left out."""

    @property
    def header(self) -> Header:
        return self.slices[0].header

    @property
    def is_axial(self) -> bool:
        return bool(self.slices[0].normal_xyz[2] > _AXIAL_COSINE)

    @property
    def is_projection(self) -> bool:
        """Whether each image is the maximum or minimum through a slab."""
        words = image_type(self.slices[0].tags)
        return any(word in _PROJECTIONS or word.endswith(" MIP") for word in words)


def find_series(slices: Sequence[Slice]) -> list[Series]:
    """A series whose images lie in several planes gives one entry for each plane."""
    found = []
    for rest in grouped(slices, (image.header.series_uid or image.header.series_number for image in slices)):
        while rest:
            normals = np.array([image.normal_xyz for image in rest])
            is_parallel = np.linalg.norm(np.cross(normals, normals[0]), axis=1) <= _PARALLEL_TOLERANCE
            parallel, *others = grouped(rest, is_parallel)
            parallel = _without_strays(parallel)
            found.append(Series(*one_pass(parallel), len(parallel)))
            rest = others[0] if others else []
    return found


def choose(found: Sequence[Series]) -> Series:
    def kind(series: Series) -> tuple[bool, ...]:
        return len(series.slices) > 1, not series.is_projection, series.is_axial

    best_kind = max(map(kind, found))
    rivals = [series for series in found if kind(series) == best_kind]
    if len(rivals) == 1 or len(rivals[0].slices) == 1:
        return rivals[0]
    # Tags do not say what was scanned: a chest is often filed as ABDOMEN. So a few slices are looked at.
    coverage = np.array([_lung_mm3(series) for series in rivals])
    if not (coverage > 0).any():
        coverage = np.array([np.ptp(depths_mm(series.slices)) for series in rivals])
    # A damaged series stays in: if it is the best it must be refused, not passed over for a worse one.
    is_short = coverage < _COVERAGE * np.nanmax(coverage)
    return min(compress(rivals, ~is_short), key=_coarseness)


def _without_strays(slices: list[Slice]) -> list[Slice]:
    """Leaves out an image of a size that no other has, such as a scout that is not marked as one."""
    sizes = grouped(slices, (image.shape for image in slices))
    return [image for same in sizes if len(same) > 1 for image in same] or slices[:1]


def _coarseness(series: Series) -> tuple[float, ...]:
    tags = series.slices[0].tags
    step_mm = round(float(np.median(np.diff(depths_mm(series.slices)))), 2)
    # Thin slices far apart see no more than thick ones.
    thickness_mm = max(step_mm, round(number(tags, "SliceThickness"), 2))
    is_derived = "DERIVED" in image_type(tags)
    return thickness_mm, is_derived, step_mm, -len(series.slices), number(tags, "SeriesNumber")


def _lung_mm3(series: Series) -> float:
    """A rough volume of the air that the body encloses; NaN where a slice is damaged."""
    indices = np.unique(np.linspace(0, len(series.slices) - 1, _PROBED_SLICES).round().astype(int))
    probes = [series.slices[index] for index in indices]
    try:
        hu = read_pixels(probes)
    except InputError:
        return np.nan
    areas_mm2 = []
    for image, plane in zip(probes, hu, strict=True):
        is_air = np.pad(plane < _AIR_BELOW_HU, 1, constant_values=True).astype(np.uint8)
        cv2.floodFill(is_air, None, (0, 0), 0)
        areas_mm2.append(is_air.sum() * np.linalg.norm(image.steps_xyz, axis=1).prod())
    return float(np.diff(depths_mm(probes)) @ np.add(areas_mm2[1:], areas_mm2[:-1]) / 2)
