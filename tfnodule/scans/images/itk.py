"""MetaImage and NRRD through SimpleITK, once their data is known to be whole and in their own folder."""

import math
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath

import numpy as np
import SimpleITK as sitk

from tfnodule.errors import InputError
from tfnodule.scans.faults import CORRUPT, blaming, native_messages
from tfnodule.scans.hounsfield import rescale
from tfnodule.scans.images.headers import TextHeader, read_text_header
from tfnodule.scans.sources import Source
from tfnodule.scans.stack import Stack

_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS
_CHUNK_BYTES = 2**16


def read_itk(source: Source, beside: Sequence[Source]) -> tuple[np.ndarray, Stack, list[str]]:
    """The voxels, their places and notes. In a zip, the data file is looked for among `beside`."""
    header = read_text_header(source)
    with _on_disk(source, header, beside) as path, native_messages() as messages:
        reader = sitk.ImageFileReader()
        reader.SetImageIO(header.image_io)
        reader.SetFileName(_for_itk(path))
        reader.ReadImageInformation()
        stack = _stack(reader, header, source.name)
        item_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        _check_data(path, header, math.prod(stack.shape) * item_bytes, source)
        image = reader.Execute()
    if b"failed" in messages:  # MetaIO's only word of data that it could not inflate
        raise InputError(f"{source.name}: {CORRUPT}")
    hu = np.empty(stack.shape, np.int16)
    for stored, plane in zip(sitk.GetArrayViewFromImage(image).reshape(hu.shape), hu, strict=True):
        rescale(stored, out=plane)
    note = "the header lacks a position or an orientation: the format's default was assumed"
    return hu, stack, [] if header.has_place else [note]


def _for_itk(path: Path) -> str:
    try:
        return str(path).encode().decode()
    except UnicodeError:  # SimpleITK would abort the process
        raise InputError(f"{str(path)!r}: the path is not valid UTF-8; rename it") from None


@contextmanager
def _on_disk(source: Source, header: TextHeader, beside: Sequence[Source]) -> Iterator[Path]:
    """The header's path; from a zip, that of a copy with its data file."""
    if isinstance(source.path, Path):
        yield source.path
        return
    folder = source.path.parent
    wanted = {source.path, folder / (header.data_file or source.path.name)}
    with tempfile.TemporaryDirectory() as scratch:
        for entry in (entry for entry in beside if entry.path in wanted):
            copy = Path(scratch, entry.path.relative_to(folder))
            copy.parent.mkdir(parents=True, exist_ok=True)
            with blaming(entry.name), entry.open() as packed, copy.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        yield Path(scratch, source.path.name)


def _stack(reader: sitk.ImageFileReader, header: TextHeader, name: str) -> Stack:
    sizes, dimension = reader.GetSize(), reader.GetDimension()
    extra = (size for size in (*sizes[3:], reader.GetNumberOfComponents()) if size != 1)
    steps_xyz = np.reshape(reader.GetDirection(), (dimension, dimension)) * reader.GetSpacing()
    origin_xyz = np.array(reader.GetOrigin()[:3])
    shape = (*extra, *sizes[:3][::-1])
    return Stack.even(name, shape, origin_xyz * header.unit_mm, steps_xyz[:3, :3].T[::-1] * header.unit_mm)


def _check_data(path: Path, header: TextHeader, expected_bytes: int, source: Source) -> None:
    data = path.parent / (header.data_file or path.name)
    name = str(PurePath(source.path.parent, header.data_file or path.name))
    # Data stores link every file, the header too, to a pool elsewhere. Any other link is suspect.
    if not path.is_symlink() and not data.resolve().is_relative_to(path.parent.resolve()):
        raise InputError(f"{source.name}: its data file {header.data_file!r} points outside its folder")
    if not data.is_file():
        raise InputError(f"{source.name}: its data file {header.data_file!r} is missing")
    if header.encoding == "other":
        return
    with blaming(name):
        found_bytes = data.stat().st_size - header.data_offset
        if header.encoding == "deflate":
            found_bytes = _inflated_size(data, header, limit=expected_bytes)
    # Too much data means a wrong size or type in the header, unless it is a closing line break.
    if not 0 <= found_bytes - expected_bytes <= len("\r\n"):
        raise InputError(
            f"{name}: {CORRUPT}: it holds {found_bytes:,} bytes of voxels, not {expected_bytes:,}"
        )


def _inflated_size(path: Path, header: TextHeader, *, limit: int) -> int:
    """Runs through a compressed stream to its checksum, which ITK does not heed."""
    inflater, size = zlib.decompressobj(_ZLIB_OR_GZIP), 0
    with path.open("rb") as file:
        file.seek(header.data_offset)
        end = header.data_offset + (header.deflated_bytes or path.stat().st_size)
        while not inflater.eof and size <= 2 * limit:
            if not (chunk := file.read(min(_CHUNK_BYTES, end - file.tell()))):
                raise EOFError
            size += len(inflater.decompress(chunk))
    return size
