"""Writing files so that a kill or a full disk never leaves half of one under its real name."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def remove(path: Path) -> None:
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
    remove(draft)
    try:
        yield draft
        if draft.is_file():
            with draft.open("rb+") as written:
                os.fsync(written)
        draft.replace(path)
    finally:
        remove(draft)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def sha256_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sha256_of_text(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
