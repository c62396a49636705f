"""Writing files so that a kill or a full disk never leaves half of one under its real name."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from tfnodule.errors import InputError


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a draft path for a file or folder, which takes the name `path` once the block has ended well."""
    # The suffix stays, since Keras and Matplotlib choose the format by it.
    draft = path.with_name(f".draft-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove(draft)
    try:
        yield draft
        if draft.is_file():
            with draft.open("rb+") as written:
                os.fsync(written)
        draft.replace(path)
    finally:
        _remove(draft)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keeps other commands out of `folder`. The system frees the lock if this process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder}: another command is writing here") from None
    with lock:
        yield
