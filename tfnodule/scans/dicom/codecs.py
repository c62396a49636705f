"""Compressed frames, decoded by SimpleITK and pydicom."""

import re
import tempfile
from functools import lru_cache
from io import BytesIO
from typing import Any

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder

from tfnodule.errors import InputError
from tfnodule.scans.dicom.headers import Header
from tfnodule.scans.faults import CORRUPT

END_OF_FRAMES = b"\xfe\xff\xdd\xe0\0\0\0\0"
RLE_OVERRUN = r"The decoded RLE segment .* - (\d*)\d vs\. (?!\1\d )"
"""pydicom's only word of a frame with too many pixels. A difference in the last digit is mere padding."""

_START_OF_FRAMES = b"\xe0\x7f\x10\x00OB\0\0\xff\xff\xff\xff"
_GREY_JPEG = re.compile(rb"\xff[\xc0-\xcf]\x00\x0b[\x02-\x10]")
"""A JPEG frame header for one component of 2 to 16 bits. ITK crashes on other depths."""
_LAYOUT = ("Rows", "Columns", "BitsAllocated", "BitsStored", "PixelRepresentation")
_ITK_SYNTAXES = {
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
}


def decode(frame: bytes, header: Header) -> np.ndarray:
    """One frame's stored values.

    SimpleITK reads only files, and applies their tags in its own way. So it gets the frame in a file that
    says nothing else, which also serves a zip's entries and the frames of an enhanced file.
    """
    syntax = header.tags["TransferSyntaxUID"]
    if syntax == uid.RLELossless:  # a corrupt one makes ITK divide by zero, which ends the process
        return _decode_rle(frame, header)
    if syntax not in _ITK_SYNTAXES:
        raise InputError(f"{header.source.name}: its compression, {syntax.name!r}, is not supported")
    if syntax in uid.JPEGTransferSyntaxes and not _GREY_JPEG.search(frame):
        raise InputError(f"{header.source.name}: {CORRUPT}")
    start = _bare_header(syntax, *(header.tags[keyword] for keyword in _LAYOUT))
    with tempfile.NamedTemporaryFile(suffix=".dcm") as file:
        file.write(start + _START_OF_FRAMES + encapsulate([frame]) + END_OF_FRAMES)
        file.flush()
        return sitk.GetArrayFromImage(sitk.ReadImage(file.name, imageIO="GDCMImageIO"))[0]


def _decode_rle(frame: bytes, header: Header) -> np.ndarray:
    tags = header.tags
    # Unsigned and with every bit, since the caller deals with sign and unused bits.
    layout: dict[str, Any] = {
        "rows": tags["Rows"],
        "columns": tags["Columns"],
        "bits_allocated": tags["BitsAllocated"],
        "bits_stored": tags["BitsAllocated"],
        "pixel_representation": 0,
        "samples_per_pixel": 1,
        "photometric_interpretation": "MONOCHROME2",
        "number_of_frames": 1,
    }
    return get_decoder(uid.RLELossless).as_array(encapsulate([frame]), **layout)[0]


@lru_cache(maxsize=16)
def _bare_header(syntax: uid.UID, *layout: int) -> bytes:
    dataset = Dataset()
    for keyword, value in zip(_LAYOUT, layout, strict=True):
        setattr(dataset, keyword, value)
    dataset.HighBit = dataset.BitsStored - 1
    dataset.SamplesPerPixel = 1
    dataset.PhotometricInterpretation = "MONOCHROME2"
    dataset.SOPClassUID = uid.CTImageStorage
    dataset.SOPInstanceUID = uid.generate_uid()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(file := BytesIO(), enforce_file_format=True)
    return file.getvalue()
