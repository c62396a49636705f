"""What a check found."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tfnodule.metrics.results import table_text

if TYPE_CHECKING:
    from tfnodule.metrics.sheets import Tile

MOST_TILES = 120
"""From one cohort or record set: as many as anyone looks through."""


@dataclass(kw_only=True)
class Summary:
    path: Path
    kind: str
    facts: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    tiles: list["Tile"] = field(default_factory=list)

    def describe(self) -> str:
        facts = table_text({name: str(value) for name, value in self.facts.items()}) if self.facts else ""
        lines = [
            *facts.splitlines(),
            *(f"Note: {n}" for n in self.notes),
            *(f"Problem: {p}" for p in self.problems),
        ]
        return "\n  ".join([f"{self.path}: {self.kind}", *lines])


def as_json(summaries: Sequence[Summary]) -> str:
    fields = ("path", "kind", "facts", "notes", "problems")
    return json.dumps(
        [{name: getattr(each, name) for name in fields} for each in summaries], indent=2, default=str
    )


def tally(values: Iterable[object]) -> str:
    """Such as "0: 12, 1: 5"."""
    return ", ".join(f"{value}: {count:,}" for value, count in sorted(Counter(values).items(), key=str))
