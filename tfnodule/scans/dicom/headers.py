"""What one file is: CT slices with their places, a damaged file, or something else."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from pydicom import uid

from tfnodule.errors import InputError
from tfnodule.scans.dicom.tags import (
    SIGNATURE_BYTES,
    Tags,
    by_frame,
    has_preamble,
    may_be_dicom,
    parse,
    to_tags,
)
from tfnodule.scans.faults import CORRUPT, blaming
from tfnodule.scans.limits import check_size
from tfnodule.scans.sources import Source

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)

_UNDEFINED_LENGTH = 0xFFFFFFFF
_NOT_SLICES = {"LOCALIZER", "SCOUT", "TOPOGRAM", "SCREEN SAVE"}
_PLACE = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2}
_MAX_COSINE_ERROR = 0.02
"""Cosines written to two decimals are this far from unit length and right angles; further is nonsense."""


@dataclass(eq=False)
class Header:
    """One file's header. Without a fault or slices, it is DICOM of another kind."""

    source: Source
    is_dicom: bool = False
    tags: Tags = field(default_factory=dict)
    slices: list["Slice"] = field(default_factory=list)
    fault: str = ""
    """A whole message: why the file, if it belongs to the scan, cannot be used."""
    is_little_endian: bool = True
    frame_count: int = 1
    pixel_offset: int = 0
    pixel_bytes: int = 0

    @property
    def series_uid(self) -> str:
        return str(self.tags.get("SeriesInstanceUID", ""))

    @property
    def series_number(self) -> str:
        return str(self.tags.get("SeriesNumber", ""))

    @property
    def patient_id(self) -> str:
        return str(self.tags.get("PatientID", "")).strip()

    @property
    def is_compressed(self) -> bool:
        return self.pixel_bytes == _UNDEFINED_LENGTH

    @property
    def is_ct(self) -> bool:
        return self.tags.get("Modality", "CT" if self.tags.get("SOPClassUID") in CT_CLASSES else "") == "CT"

    def is_in(self, series: str | None) -> bool:
        return series is None or series in (self.series_uid, self.series_number)


@dataclass(frozen=True, eq=False)
class Slice:
    """One CT image: a file's only frame, or one of an enhanced file's."""

    header: Header
    frame: int
    tags: Tags
    origin_xyz: np.ndarray
    steps_xyz: np.ndarray
    """(2, 3): the move in the world for one row, and for one column."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.tags["Rows"], self.tags["Columns"]

    @cached_property
    def normal_xyz(self) -> np.ndarray:
        """A unit vector, whose largest component is positive."""
        (a, b, c), (d, e, f) = self.steps_xyz.tolist()
        normal = b * f - c * e, c * d - a * f, a * e - b * d  # np.cross is slow on one pair
        return np.array(normal) / math.copysign(math.hypot(*normal), max(normal, key=abs))


def read_header(source: Source) -> Header:
    """Never raises: whether a fault matters depends on the series that is chosen."""
    header = Header(source)
    try:
        with blaming(source.name):
            _fill(header)
    except InputError as error:
        header.fault = str(error)
    return header


def image_type(tags: Tags) -> set[str]:
    words = tags.get("FrameType") or tags.get("ImageType", ())
    return {words} if isinstance(words, str) else set(words)


def number(tags: Tags, keyword: str) -> float:
    """A tag that only helps to sort or choose; 0 where it is missing or malformed."""
    value = tags.get(keyword)
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else 0.0


def _fill(header: Header) -> None:
    name = header.source.name
    with header.source.open() as file:
        start = file.read(SIGNATURE_BYTES)
        header.is_dicom = has_preamble(start)
        if not may_be_dicom(start):
            raise InputError(f"{name}: is not DICOM, or {CORRUPT}" if start else f"{name}: is empty")
        file.seek(0)
        dataset, pixels = parse(file)
    header.tags = tags = to_tags(dataset)
    tags["TransferSyntaxUID"] = dataset.file_meta.get("TransferSyntaxUID")
    header.is_dicom |= "SOPClassUID" in tags or "Modality" in tags
    if pixels is None:
        # A cut can fall anywhere, even inside the UID that says what the file is.
        sop_class = dataset.file_meta.get("MediaStorageSOPClassUID") or tags.get("SOPClassUID", "")
        if any(ct_class.startswith(sop_class) for ct_class in CT_CLASSES):
            raise InputError(f"{name}: {CORRUPT}: it ends before its pixels")
    elif header.is_ct and tags.get("SamplesPerPixel", 1) == 1:
        tags.setdefault("BitsStored", tags["BitsAllocated"])
        header.is_little_endian = bool(dataset.original_encoding[1])
        header.pixel_offset, header.pixel_bytes = pixels.start, pixels.stop - pixels.start
        header.slices = _slices(header)


def _slices(header: Header) -> list[Slice]:
    tags, name = header.tags, header.source.name
    header.frame_count = count = int(tags.get("NumberOfFrames") or 1)
    check_size((count, tags["Rows"], tags["Columns"]), name)
    frames = by_frame(tags)
    images = [(index, frame) for index, frame in enumerate(frames) if not image_type(frame) & _NOT_SLICES]
    # Dose reports and other captured screens call themselves CT too, but have no place.
    if (
        tags.get("SOPClassUID", uid.CTImageStorage) not in CT_CLASSES
        and not _PLACE.keys() <= frames[0].keys()
    ):
        return []
    if images and len(frames) != count:
        raise InputError(f"{name}: has {count} frames, but no position for each")
    return [Slice(header, index, frame, *_place(frame, name)) for index, frame in images]


def _place(tags: Tags, name: str) -> tuple[np.ndarray, np.ndarray]:
    origin_xyz, cosines, spacing_mm = (_numbers(tags, keyword, name) for keyword in _PLACE)
    axes = cosines.reshape(2, 3)[::-1]
    products = axes @ axes.T
    if np.abs(products - np.eye(2)).max() > _MAX_COSINE_ERROR:
        raise InputError(f"{name}: has no usable orientation: ImageOrientationPatient is {cosines.tolist()}")
    if spacing_mm.min() <= 0:
        raise InputError(f"{name}: has no usable pixel spacing: PixelSpacing is {spacing_mm.tolist()}")
    return origin_xyz, axes * (spacing_mm / np.sqrt(products.diagonal()))[:, None]


def _numbers(tags: Tags, keyword: str, name: str) -> np.ndarray:
    values = tags.get(keyword)
    is_whole = isinstance(values, tuple) and len(values) == _PLACE[keyword]
    if not (
        values and is_whole and all(isinstance(value, float) and math.isfinite(value) for value in values)
    ):
        what = {"ImagePositionPatient": "position", "PixelSpacing": "pixel spacing"}.get(
            keyword, "orientation"
        )
        raise InputError(f"{name}: has no {what}: {keyword} is {values or 'missing'}")
    return np.array(values)
