"""Turning the ways in which format libraries fail into one line that names the file."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tfnodule.errors import InputError

CORRUPT = "is truncated or corrupt"

_STDERR = 2
_stderr_lock = threading.Lock()


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Whatever fails in the block becomes an InputError about the file `name`."""
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{name}: there is not enough memory to read it") from None
    except Exception as error:
        # Parsers raise every type on bad bytes, and their messages may quote a patient's name.
        cause = error.strerror if isinstance(error, OSError) else None
        raise InputError(f"{name}: {cause or CORRUPT}") from error


@contextmanager
def native_messages(*, enabled: bool = True) -> Iterator[bytearray]:
    """Keeps what C libraries print off standard error, and holds it once the block has ended.

    ITK's codecs have no switch for this, and some report damage in no other way.
    """
    messages = bytearray()
    if not enabled:
        yield messages
        return
    with _stderr_lock, tempfile.TemporaryFile() as capture:
        stderr = os.dup(_STDERR)
        try:
            os.dup2(capture.fileno(), _STDERR)
            yield messages
        finally:
            os.dup2(stderr, _STDERR)
            os.close(stderr)
        capture.seek(0)
        messages += capture.read()
