"""Looking through a cohort's folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfnodule.scans.sources import is_clutter


def absolute(path: str | os.PathLike) -> Path:
    """Without `..`, but with links left as they are, since the name that the user gave matters."""
    return Path(os.path.normpath(Path(path).absolute()))


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder under `root` with its files' names, in a fixed order.

    Links are followed, since large cohorts are often put together from several disks.
    """
    # A link to a folder above `root` would bring in its neighbours.
    seen = set(root.resolve().parents)
    for folder, subfolders, names in os.walk(root, followlinks=True):
        real = Path(folder).resolve()
        if real in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not is_clutter(name))
        yield Path(folder), sorted(name for name in names if not is_clutter(name))


def first_file(name: str, folders: Iterable[Path]) -> Path | None:
    """The file of that name in the first of the folders that has one."""
    return next((folder / name for folder in folders if (folder / name).is_file()), None)
