"""How much a scan's files weigh, and whether they have changed, without reading their pixels."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from tfnodule.cohorts.folders import walk
from tfnodule.files import sha256_of_text

_DATA_FILE = re.compile(rb"^\s*(?:ElementDataFile\s*=|data ?file:)\s*(.*\S)", re.MULTILINE)
_HEADER_BYTES = 1_000_000


class Footprint(NamedTuple):
    bytes: int
    stamp: str
    """Changes with any file's size or time."""


def footprint(scan: Path) -> Footprint:
    """Of the files in a scan's folder, or of its header and the data file which that names."""
    if os.path.isdir(scan):
        files = [folder / name for folder, names in walk(scan) for name in names]
    else:
        files = [scan, *_data_files(scan)]
    states = sorted((file.stat().st_size, file.stat().st_mtime_ns) for file in files if os.path.isfile(file))
    return Footprint(sum(size for size, _ in states), sha256_of_text(states)[:16])


def _data_files(header: Path) -> list[Path]:
    if header.suffix.lower() not in (".mhd", ".nhdr") or not os.access(header, os.R_OK):
        return []
    with header.open("rb") as file:
        return [header.parent / os.fsdecode(name) for name in _DATA_FILE.findall(file.read(_HEADER_BYTES))]
