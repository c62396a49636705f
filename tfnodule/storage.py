"""Paths on object storage. They stand in for local ones, and do their work through `tf.io.gfile`."""

import errno
import fnmatch
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path, PosixPath
from typing import Any, Self

from tfnodule.errors import InputError

SCHEMES = ("gs:", "s3:")


def is_remote(path: Path) -> bool:
    return any(part in SCHEMES for part in path.parts[:1])


def located(path: str | os.PathLike) -> Path:
    """A local path, or one such as `s3://bucket/records`."""
    path = Path(path)
    return ObjectPath(path) if is_remote(path) else path


class ObjectPath(PosixPath):
    """What of `Path` a record set needs."""

    def __str__(self) -> str:
        return super().__str__().replace(":/", "://", 1)  # pathlib joins the two slashes.

    @contextmanager
    def _gfile(self) -> Iterator[Any]:
        import tensorflow as tf

        if self.parts[0] == "s3:":
            if not find_spec("tensorflow_io"):
                raise InputError(f"{self}: S3 needs the s3 extra: pip install '.[s3]', in tfnodule's folder")
            import tensorflow_io  # noqa: F401  Registers the scheme.
        try:
            yield tf.io.gfile
        except tf.errors.OpError as error:
            code = errno.ENOENT if isinstance(error, tf.errors.NotFoundError) else errno.EIO
            raise OSError(code, error.message, str(self)) from error

    def absolute(self) -> Self:
        return self

    def resolve(self, strict: bool = False) -> Self:
        return self

    def exists(self) -> bool:
        with self._gfile() as gfile:
            return gfile.exists(str(self))

    def is_dir(self) -> bool:
        with self._gfile() as gfile:
            return gfile.isdir(str(self))

    def is_file(self) -> bool:
        return self.exists() and not self.is_dir()

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        """It holds the size alone."""
        with self._gfile() as gfile:
            return os.stat_result((*[0] * 6, gfile.stat(str(self)).length, 0, 0, 0))

    def mkdir(self, *_: Any, **__: Any) -> None:
        """A folder is only the start of its objects' names."""

    def glob(self, pattern: str) -> Iterator[Self]:  # type: ignore[override]
        """With wildcards in the last part only."""
        folder, wanted = (self / pattern).parent, Path(pattern).name
        with self._gfile() as gfile:
            names = [name.rstrip("/") for name in gfile.listdir(str(folder))] if folder.is_dir() else []
        return (folder / name for name in fnmatch.filter(names, wanted))

    @contextmanager
    def open(self, mode: str = "rb", *_: Any, **__: Any) -> Iterator[Any]:  # type: ignore[override]
        with self._gfile() as gfile, gfile.GFile(str(self), mode) as file:
            yield file

    def write_bytes(self, data: Any) -> int:
        with self.open("wb") as file:
            file.write(data)
        return len(data)

    def replace(self, target: Any) -> Self:
        with self._gfile() as gfile:
            if self.is_dir():
                for child in self.glob("*"):
                    child.replace(target / child.name)
            else:
                gfile.rename(str(self), str(target), overwrite=True)
        return target

    def unlink(self, missing_ok: bool = False) -> None:
        """A folder too."""
        with self._gfile() as gfile:
            if self.is_dir():
                for child in self.glob("*"):
                    child.unlink()
            elif not missing_ok or self.exists():
                gfile.remove(str(self))
