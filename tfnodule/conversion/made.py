"""What one scan turns into."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tfnodule.records.schema import Group

Record = dict[str, Any]


@dataclass(frozen=True)
class Made:
    records: Mapping[Group, Iterable[Record]]
    counts: dict[Group, int]
    notes: tuple[str, ...]
    centres_xyz: np.ndarray | None = None
    """All the candidates, before any sampling."""

    @classmethod
    def of(
        cls,
        records: Mapping[Group, Sequence[Record]],
        notes: tuple[str, ...],
        centres_xyz: np.ndarray | None = None,
    ) -> Self:
        return cls(records, {group: len(each) for group, each in records.items()}, notes, centres_xyz)
