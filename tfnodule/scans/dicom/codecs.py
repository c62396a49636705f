"""Compressed frames, decoded by SimpleITK."""

import tempfile
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from tfnodule.errors import InputError
from tfnodule.scans.dicom.headers import Header

END_OF_FRAMES = b"\xfe\xff\xdd\xe0\0\0\0\0"

_START_OF_FRAMES = b"\xe0\x7f\x10\x00OB\0\0\xff\xff\xff\xff"
_LAYOUT = ("Rows", "Columns", "BitsAllocated", "BitsStored", "PixelRepresentation")
_SYNTAXES = {
    *uid.RLETransferSyntaxes,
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
    if syntax not in _SYNTAXES:
        raise InputError(f"{header.source.name}: its compression, {syntax.name!r}, is not supported")
    start = _bare_header(syntax, *(header.tags[keyword] for keyword in _LAYOUT))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "frame.dcm")
        path.write_bytes(start + _START_OF_FRAMES + encapsulate([frame]) + END_OF_FRAMES)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))[0]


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
