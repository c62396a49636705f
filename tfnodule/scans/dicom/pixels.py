"""Slices' pixels as Hounsfield units, with padding marked but not yet air."""

import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_modality_lut

from tfnodule.errors import InputError
from tfnodule.scans.dicom.codecs import END_OF_FRAMES, decode
from tfnodule.scans.dicom.headers import Header, Slice
from tfnodule.scans.dicom.tags import Tags
from tfnodule.scans.faults import CORRUPT, blaming, native_messages
from tfnodule.scans.hounsfield import PADDING, mark_padding, rescale
from tfnodule.scans.limits import check_size
from tfnodule.scans.scan import AIR_HU

Frames = Sequence[bytes | memoryview]

_THREADS = min(8, os.cpu_count() or 1)
_USUAL_PADDING = -2000
_JPEG_DAMAGE = re.compile(rb"Premature end|Corrupt JPEG data: (?![12] extraneous)")
"""libjpeg prints this and returns a wrong image. A spare byte or two is only an encoder's padding."""


def read_pixels(slices: Sequence[Slice]) -> np.ndarray:
    """int16 (slices, rows, columns), as large as the largest slice."""
    shape = (len(slices), *map(max, zip(*(image.shape for image in slices), strict=True)))
    check_size(shape, slices[0].header.source.name)
    headers = dict.fromkeys(image.header for image in slices)
    shared = {header: _frames(header) for header in headers if header.frame_count > 1}
    hu = np.empty(shape, np.int16)

    def fill(image: Slice, plane: np.ndarray) -> None:
        frames = shared.get(image.header) or _frames(image.header)
        if image.shape != plane.shape:
            plane[:] = PADDING
        with blaming(image.header.source.name):
            words = _words(frames[image.frame], image)
            _to_hounsfield(words, image, out=plane[: image.shape[0], : image.shape[1]])

    is_compressed = any(header.is_compressed for header in headers)
    with native_messages(enabled=is_compressed) as messages, ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(fill, slices, hu))
    if _JPEG_DAMAGE.search(messages):
        # The threads' messages are mixed, so the file is found by decoding again.
        for image, plane in zip(slices, hu, strict=True):
            with native_messages() as messages:
                fill(image, plane)
            if _JPEG_DAMAGE.search(messages):
                raise InputError(f"{image.header.source.name}: {CORRUPT}")
    return hu


def _frames(header: Header) -> Frames:
    tags, name, count = header.tags, header.source.name, header.frame_count
    with blaming(name), header.source.open() as file:
        if tags.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
            data, offset = dcmread(file, force=True).PixelData, 0
        else:
            data, offset = file.read(), header.pixel_offset  # to the end, where a zip checks its sum
        if header.is_compressed:
            data = data[offset : data.rindex(END_OF_FRAMES, offset)]
            return list(generate_frames(data, number_of_frames=count))
        size = tags["Rows"] * tags["Columns"] * tags["BitsAllocated"] // 8
    found = min(len(data) - offset, header.pixel_bytes)
    # More than a spare row means that the matrix is not the size that the header says.
    if not 0 <= found - count * size <= size // tags["Rows"]:
        raise InputError(f"{name}: {CORRUPT}: it holds {found:,} bytes of pixels, not {count * size:,}")
    return [memoryview(data)[offset + index * size :][:size] for index in range(count)]


def _words(frame: bytes | memoryview, image: Slice) -> np.ndarray:
    """The pixels as they are stored, unused bits and all."""
    kind = "i" if image.tags["PixelRepresentation"] else "u"
    dtype = np.dtype(f"{kind}{image.tags['BitsAllocated'] // 8}")
    if image.header.is_compressed:
        words = decode(bytes(frame), image.header)
    else:
        words = np.frombuffer(frame, dtype.newbyteorder("<" if image.header.is_little_endian else ">"))
    return words.astype(dtype, copy=False).reshape(image.shape)


def _to_hounsfield(words: np.ndarray, image: Slice, *, out: np.ndarray) -> None:
    """MONOCHROME1 needs nothing: it says how to show values, not what they are."""
    tags = image.tags
    stored, bits = words, 8 * words.itemsize
    if unused := bits - tags["BitsStored"]:
        # Shifting back extends the sign. A HighBit below the stored bits is a writer's slip.
        high_bit = max(tags.get("HighBit", 0), tags["BitsStored"] - 1)
        stored = words << (bits - 1 - high_bit) >> unused
    _apply_modality(stored, image, out=out)
    if "PixelPaddingValue" in tags:
        ends = _padding_range(tags, words.dtype)
        _apply_modality(ends, image, out=(ends_hu := np.empty(2, np.int16)))
        if unused or ends_hu.max() > AIR_HU:  # otherwise it already reads as air or below
            is_padding = (stored >= ends[0]) & (stored <= ends[1])
            mark_padding(out, is_padding | (words == ends[0]))
    elif unused and words.dtype == np.uint16:
        # Cut to 12 unsigned bits, the usual padding would pass for bone.
        mark_padding(out, words.view(np.int16) == _USUAL_PADDING)


def _apply_modality(stored: np.ndarray, image: Slice, *, out: np.ndarray) -> None:
    tags, name = image.tags, image.header.source.name
    if "ModalityLUTSequence" in tags:
        dataset = Dataset()
        dataset.ModalityLUTSequence = tags["ModalityLUTSequence"]
        dataset.set_original_encoding(False, image.header.is_little_endian)
        # A table's entries are unsigned, so Hounsfield units below zero can only have wrapped round.
        rescale(apply_modality_lut(stored.astype(np.int32), dataset), out=out)
        return
    slope, intercept = float(tags.get("RescaleSlope", 1)), float(tags.get("RescaleIntercept", 0))
    if not (slope and math.isfinite(slope + intercept)):
        raise InputError(f"{name}: has rescale slope {slope:g} and intercept {intercept:g}")
    rescale(stored, slope=slope, intercept=intercept, out=out)


def _padding_range(tags: Tags, dtype: np.dtype) -> np.ndarray:
    """Writers give these tags the wrong sign (63536 for -2000), and implicit VR leaves them as bytes."""
    ends = tags["PixelPaddingValue"], tags.get("PixelPaddingRangeLimit", tags["PixelPaddingValue"])
    numbers = [int.from_bytes(end, "little") if isinstance(end, bytes) else end for end in ends]
    return np.sort(np.array(numbers).astype(dtype))
