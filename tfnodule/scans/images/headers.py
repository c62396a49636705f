"""What the text headers of MetaImage and NRRD say that ITK does not pass on, or does not check."""

import re
from dataclasses import dataclass
from typing import IO

from tfnodule.errors import InputError
from tfnodule.scans.sources import Source, points_outside

_MAX_HEADER_BYTES = 2**20
_UNIT_MM = {"m": 1000, "cm": 10, "um": 0.001}


@dataclass(frozen=True, kw_only=True)
class TextHeader:
    image_io: str
    """The name of ITK's reader."""
    data_file: str | None
    """None where the voxels follow the header."""
    data_offset: int
    encoding: str
    """`raw`, `deflate`, or `other` for one whose length only the reader can tell."""
    deflated_bytes: int | None = None
    """Where the header states it, ITK inflates no more than this."""
    unit_mm: float
    has_place: bool
    """Whether it states both position and orientation."""


def read_text_header(source: Source) -> TextHeader:
    is_nrrd = source.path.suffix.lower() in {".nrrd", ".nhdr"}
    with source.open() as file:
        header = _nrrd(file, source.name) if is_nrrd else _metaimage(file, source.name)
    if header.data_file is not None:
        if points_outside(header.data_file):
            raise InputError(f"{source.name}: its data file {header.data_file!r} points outside its folder")
        if header.data_file.upper().startswith("LIST") or "%" in header.data_file:
            raise InputError(f"{source.name}: spreads its data over several files ({header.data_file!r})")
    return header


def _fields(file: IO[bytes], name: str, *, last: str) -> dict[str, str]:
    """Reads up to the line that matches `last`. Keys lose their case and spaces, as NRRD's own do."""
    fields: dict[str, str] = {}
    while file.tell() < _MAX_HEADER_BYTES:
        line = file.readline(_MAX_HEADER_BYTES).decode(errors="surrogateescape")
        if field := re.fullmatch(r"([\w \t]+)[=:](.*)", line.strip()):
            key, value = "".join(field[1].lower().split()), field[2].strip()
            if key.endswith("datafile") and key in fields:
                raise InputError(f"{name}: names more than one data file")
            fields[key] = value
        if not line or re.match(last, line):
            return fields
    raise InputError(f"{name}: has no end to its header")


def _metaimage(file: IO[bytes], name: str) -> TextHeader:
    fields = _fields(file, name, last=r"\s*ElementDataFile\b")
    if "elementdatafile" not in fields:
        raise InputError(f"{name}: is not a whole MetaImage header: it has no ElementDataFile")
    if not fields.keys() & {"elementspacing", "elementsize"}:
        raise InputError(f"{name}: has no pixel spacing (ElementSpacing)")
    is_local = fields["elementdatafile"] in {"LOCAL", "Local", "local"}
    is_compressed = fields.get("compresseddata", "").startswith(("T", "t", "1"))
    is_text = fields.get("binarydata", "").startswith(("F", "f", "0"))
    is_bare = fields.get("headersize", "0") == "0" and not is_text
    return TextHeader(
        image_io="MetaImageIO",
        data_file=None if is_local else fields["elementdatafile"],
        data_offset=file.tell() if is_local else 0,
        encoding=("deflate" if is_compressed else "raw") if is_bare else "other",
        deflated_bytes=int(fields.get("compresseddatasize", 0)) or None,
        unit_mm=_UNIT_MM.get(fields.get("distanceunits", ""), 1),
        has_place=bool(
            fields.keys() & {"offset", "position", "origin"}
            and fields.keys() & {"transformmatrix", "rotation", "orientation"}
        ),
    )


def _nrrd(file: IO[bytes], name: str) -> TextHeader:
    fields = _fields(file, name, last=r"\r?\n")
    if "spacedirections" not in fields:
        raise InputError(f"{name}: has no orientation or spacing (NRRD's space directions)")
    encodings = {"raw": "raw", "gz": "deflate", "gzip": "deflate"}
    is_bare = fields.get("byteskip", "0") == fields.get("lineskip", "0") == "0"
    unit = re.search(r"\w+", fields.get("spaceunits", ""))
    return TextHeader(
        image_io="NrrdImageIO",
        data_file=fields.get("datafile"),
        data_offset=0 if "datafile" in fields else file.tell(),
        encoding=encodings.get(fields.get("encoding", "").lower(), "other") if is_bare else "other",
        unit_mm=_UNIT_MM.get(unit[0], 1) if unit else 1,
        has_place="spaceorigin" in fields,
    )
