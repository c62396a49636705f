"""The few tags that reading needs, as plain dictionaries by keyword, one for each frame."""

from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from typing import IO, Any

from pydicom import Dataset, FileDataset
from pydicom.dataelem import DataElement, RawDataElement, convert_raw_data_element
from pydicom.filereader import read_partial
from pydicom.tag import BaseTag, Tag

Tags = dict[str, Any]

_KEYWORDS = """
    SOPClassUID SOPInstanceUID Modality ImageType PatientID PatientName SeriesInstanceUID SeriesNumber
    InstanceNumber AcquisitionNumber AcquisitionTime TemporalPositionIdentifier ConvolutionKernel
    ImagePositionPatient ImageOrientationPatient PixelSpacing Rows Columns NumberOfFrames SamplesPerPixel
    BitsAllocated BitsStored HighBit PixelRepresentation PixelPaddingValue PixelPaddingRangeLimit
    SliceThickness RescaleSlope RescaleIntercept ModalityLUTSequence
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
"""
_WANTED: list[BaseTag | int] = [int(Tag(keyword)) for keyword in _KEYWORDS.split()]
_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CTImageFrameTypeSequence",
)
_PIXEL_DATA = 0x7FE00010
_PREAMBLE_BYTES = 128
_USUAL_HEADER_BYTES = 2**15
_LONGEST_CACHED_BYTES = 128
SIGNATURE_BYTES = _PREAMBLE_BYTES + 4


def has_preamble(start: bytes) -> bool:
    return start[_PREAMBLE_BYTES:SIGNATURE_BYTES] == b"DICM"


def may_be_dicom(start: bytes) -> bool:
    """Old files lack the preamble, and begin with one of the first tags of group 2 or 8."""
    is_little = start[:2] in {b"\2\0", b"\x08\0"} and start[3:4] == b"\0"
    return has_preamble(start) or is_little or start[:3] == b"\0\x08\0"


def parse(file: IO[bytes]) -> tuple[FileDataset, slice | None]:
    """The header, and the bytes that it says are its pixel data (None if the file ends first)."""
    # pydicom asks for its place at every tag, which on a real file is a system call.
    with suppress(Exception):
        dataset, pixels = _parse(BytesIO(file.read(_USUAL_HEADER_BYTES)))
        if pixels:
            return dataset, pixels
    file.seek(0)
    return _parse(file)


def _parse(file: IO[bytes]) -> tuple[FileDataset, slice | None]:
    pixels = None

    def at_end(tag: BaseTag, vr: str | None, length: int) -> bool:
        nonlocal pixels
        number = int(tag)  # pydicom's own comparisons are slow
        if number == _PIXEL_DATA:
            pixels = slice(file.tell(), file.tell() + length)
        return number in (_PIXEL_DATA, 0)  # zeros are the unwritten end of a broken copy

    dataset = read_partial(file, at_end, force=True, specific_tags=_WANTED)  # type: ignore[arg-type]
    return dataset, pixels


def to_tags(dataset: Dataset) -> Tags:
    """The values that are not empty; several values are a tuple."""
    character_set = dataset.original_character_set
    encodings = (character_set,) if isinstance(character_set, str) else tuple(character_set)
    pairs = (
        _convert(element._replace(value_tell=0), encodings)
        if isinstance(element, RawDataElement) and element.length <= _LONGEST_CACHED_BYTES
        else _pair(dataset[element.tag])
        for element in list(dataset.values())
    )
    return {keyword: value for keyword, value in pairs if value is not None}


def by_frame(tags: Tags) -> list[Tags]:
    """An enhanced file's tags for each frame: its own over the shared ones over the file's."""
    for groups in tags.get("SharedFunctionalGroupsSequence", ()):
        tags = tags | _flatten(groups)
    return [tags | _flatten(groups) for groups in tags.get("PerFrameFunctionalGroupsSequence", ())] or [tags]


def _flatten(groups: Dataset) -> Tags:
    items = (item for keyword in _FUNCTIONAL_GROUPS for item in groups.get(keyword, ()))
    return {keyword: value for item in items for keyword, value in to_tags(item).items()}


@lru_cache(maxsize=1024)
def _convert(raw: RawDataElement, encodings: tuple[str, ...]) -> tuple[str, Any]:
    """Nearly all values repeat from slice to slice, and converting them costs more than parsing the file."""
    return _pair(convert_raw_data_element(raw, encoding=list(encodings)))


def _pair(element: DataElement) -> tuple[str, Any]:
    if element.is_empty:
        return element.keyword, None
    return element.keyword, tuple(element.value) if element.VM > 1 else element.value
