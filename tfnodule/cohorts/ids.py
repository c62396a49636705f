"""Naming scans after their files and folders, so that no two share a name."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import count, takewhile

from tfnodule.cohorts.folders import absolute
from tfnodule.scans.read import scan_name


def id_key(name: str) -> str:
    """Equal for ids that Windows or macOS would take for one file name."""
    return unicodedata.normalize("NFC", name).casefold()


def unique_ids(paths: Iterable[str | os.PathLike]) -> list[str]:
    """Each scan's name. Namesakes gain the folders that set them apart (`a-ct`, `b-ct`), or else a number."""
    scans = [absolute(path) for path in paths]
    ids = [scan_name(scan).strip() or "scan" for scan in scans]
    namesakes = defaultdict(list)
    for index in sorted(range(len(scans)), key=scans.__getitem__):
        namesakes[id_key(ids[index])].append(index)
    taken = {key for key, group in namesakes.items() if len(group) == 1}
    for group in namesakes.values():
        if len(group) == 1:
            continue
        levels = zip(*(scans[index].parent.parts[1:] for index in group), strict=False)
        shared = 1 + len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        numbers = count(2)
        for index in group:
            name = "-".join([*scans[index].parent.parts[shared:], ids[index]]).strip()
            ids[index] = name
            while id_key(ids[index]) in taken:
                ids[index] = f"{name}-{next(numbers)}"
            taken.add(id_key(ids[index]))
    return ids
