"""The files under a path, be it a folder, a zip or one file. A zip is read in place."""

import os
import stat
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath, PureWindowsPath
from typing import IO

from tfnodule.errors import InputError
from tfnodule.scans.faults import blaming
from tfnodule.scans.limits import MAX_ZIP_BYTES, check_file_count

_ENCRYPTED_FLAG = 0x1


@dataclass(frozen=True, eq=False)
class Source:
    """A file on disk or in a zip."""

    path: PurePath
    """A Path on disk; for a zip's entry, the zip's path followed by the entry's."""
    open: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        return str(self.path)


@contextmanager
def sources(path: Path) -> Iterator[Iterator[Source]]:
    """Yields the files, in order of name and one by one, so that a caller may stop early."""
    if path.is_dir():
        yield _in_folder(path)
    elif not stat.S_ISREG(path.stat().st_mode):
        raise InputError(f"{path}: is neither a file nor a folder")
    elif path.suffix.lower() == ".zip" or _starts_as_zip(path):
        with zipfile.ZipFile(path) as archive:
            yield _in_zip(archive, path)
    else:
        yield iter([_on_disk(path)])


def points_outside(name: str) -> bool:
    """Whether a name that a zip or a header gives would leave its folder, on any system."""
    path = PureWindowsPath(name)
    return bool(path.anchor) or ".." in path.parts


def is_clutter(name: str) -> bool:
    """What operating systems leave in copied folders. A `._` file bears a slice's name and is none."""
    return name.startswith(".") or name in {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found"}


def _starts_as_zip(path: Path) -> bool:
    """`zipfile.is_zipfile` searches a file's end for four bytes, which pixels can hold by chance."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\3\4"


def _on_disk(path: Path) -> Source:
    return Source(path, lambda: path.open("rb"))


def _in_folder(root: Path) -> Iterator[Source]:
    folders, seen, count = [root], set(), 0
    while folders:
        folder = folders.pop()
        real = folder.resolve()
        # A link back to the root or above it would loop, or bring in the neighbouring scans.
        if real in seen or real in root.resolve().parents:
            continue
        seen.add(real)
        with blaming(str(folder)):
            names = sorted(name for name in os.listdir(folder) if not is_clutter(name))
        count += len(names)
        check_file_count(count, str(root))
        for path in map(folder.joinpath, names):
            # A broken link is listed, since it may stand for a slice. A pipe is not: opening it would block.
            if path.is_file() or not path.exists():
                yield _on_disk(path)
            elif path.is_dir():
                folders.append(path)


def _in_zip(archive: zipfile.ZipFile, path: Path) -> Iterator[Source]:
    entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
    check_file_count(len(entries), str(path))
    if (size := sum(entry.file_size for entry in entries)) > MAX_ZIP_BYTES:
        raise InputError(f"{path}: unpacks to {size:,} bytes, over the limit of {MAX_ZIP_BYTES:,}")
    for entry in entries:
        if points_outside(entry.filename):
            raise InputError(f"{path}: the entry {entry.filename!r} points outside the zip")
        if entry.flag_bits & _ENCRYPTED_FLAG:
            raise InputError(f"{path}: is protected by a password; unpack it first")
    for entry in entries:
        parts = PureWindowsPath(entry.filename).parts
        if not entry.is_dir() and not any(map(is_clutter, parts)):
            yield Source(PurePath(path, *parts), partial(archive.open, entry))
