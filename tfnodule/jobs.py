"""An output folder belongs to one job: one command at a time, and the same settings each time it resumes."""

import errno
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
from pydantic_core import to_jsonable_python

from tfnodule.errors import InputError
from tfnodule.files import write_text
from tfnodule.storage import ObjectPath, is_remote, located

JOB = ".job.json"
OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keeps other commands out of `folder`. The system frees the lock if this process dies."""
    if isinstance(folder, ObjectPath):  # Object storage has no locks.
        yield
        return
    if is_remote(folder):
        raise InputError(f"{located(folder)}: only records can lie on object storage")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, where a folder is needed")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder}: another command is writing here") from None
    with lock:
        yield


@contextmanager
def claim(
    folder: Path, command: str, job: Mapping[str, Any], *, work: Sequence[str], also: Sequence[str] = ()
) -> Iterator[None]:
    """Takes `folder` for `job`, unless it holds another's work: files that match a pattern in `work`.

    `also` are further names that the command writes, which are not worth keeping if they are its own.
    """
    wanted = to_jsonable_python({"command": command, **job})
    with exclusive(folder):
        held = json.loads((folder / JOB).read_bytes()) if (folder / JOB).is_file() else None
        done = next(
            (path for pattern in (*work, *([] if held else also)) for path in folder.glob(pattern)), None
        )
        if held and held["command"] != command:
            raise InputError(f"{folder}: holds the output of `{held['command']}`; choose another --out")
        if done is None:
            write_text(folder / JOB, json.dumps(wanted, indent=2))
        elif held is None:
            raise InputError(f"{folder}: already holds {done.relative_to(folder)}; choose another --out")
        elif difference := _difference(held, wanted):
            raise InputError(f"{folder}: was made with {difference}; choose another --out, or delete it")
        yield


def _difference(old: Any, new: Any, name: str = "other settings") -> str | None:
    if old == new:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        # A setting that only one side knows was added or dropped by a release, not changed by the user.
        differences = [_difference(old[key], new[key], key) for key in new if key in old]
        return next(filter(None, differences), None)
    return f"{name} {old!r}, not {new!r}" if len(f"{old}{new}") < 100 else f"a different {name}"


def is_out_of_space(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in OUT_OF_SPACE
