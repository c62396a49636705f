"""Writing files so that a kill or a full disk never leaves half of one under its real name."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from tfnodule.storage import is_remote

DRAFT = ".draft-"
WRITER = ContextVar("writer", default="")
"""Keeps apart the drafts of two attempts at one Spark task, since the first may still be running."""
BLOCK_BYTES = 2**24


def remove(path: Path) -> None:
    if path.is_dir() and not is_remote(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Those of killed writers."""
    for draft in folder.glob(f"{DRAFT}*"):
        remove(draft)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a draft path for a file or folder, which takes the name `path` once the block has ended well."""
    # The suffix stays, since Keras and Matplotlib choose the format by it.
    draft = path.with_name(DRAFT + WRITER.get() + path.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(draft)
    try:
        yield draft
        if not is_remote(draft) and draft.is_file():
            with draft.open("rb") as written:
                os.fsync(written)
        draft.replace(path)
    finally:
        remove(draft)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))


def sha256_of_file(path: Path) -> str:
    checksum = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            checksum.update(block)
    return checksum.hexdigest()


def sha256_of_text(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
