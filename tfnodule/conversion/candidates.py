"""Which of a scan's candidates become records, with their labels and sampling weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from tfnodule.cohorts.cohort import Nodule
from tfnodule.records.schema import Group


@dataclass(frozen=True, kw_only=True)
class Example:
    centre_xyz: Sequence[float]
    is_nodule: bool
    nodule: Nodule | None = None
    """Its annotation. A list may call a candidate a nodule without one."""
    weight: float = 1.0

    @property
    def group(self) -> Group:
        if not self.is_nodule:
            return "non-nodule"
        malignant = self.nodule.malignant if self.nodule else None
        return "unrated" if malignant is None else "malignant" if malignant else "benign"

    def arrays(self) -> dict[str, Sequence[float] | float]:
        return {
            "centre_xyz": self.centre_xyz,
            "label": self.is_nodule,
            "diameter_mm": self.nodule.diameter_mm if self.nodule else 0,
            "malignancy": fmean(self.nodule.ratings) if self.nodule and self.nodule.ratings else 0,
            "weight": self.weight,
        }


def hits(centres_xyz: np.ndarray, nodules: Sequence[Nodule]) -> np.ndarray:
    """(centres, nodules): whether the centre is within the nodule's radius, which is LUNA16's rule."""
    offsets = np.reshape(centres_xyz, (-1, 1, 3)) - np.reshape(
        [each.centre_xyz for each in nodules], (1, -1, 3)
    )
    return np.linalg.norm(offsets, axis=-1) < [each.diameter_mm / 2 for each in nodules]


def nodule_examples(centres_xyz: np.ndarray, nodules: Sequence[Nodule]) -> list[Example]:
    """Candidates that are nodules, each with its annotation.

    A nodule that no candidate hits gets no record: `predict` would never meet it, and its empty second
    channel would give its label away.
    """
    return [
        Example(centre_xyz=centre, is_nodule=True, nodule=nodules[row.argmax()] if row.any() else None)
        for centre, row in zip(centres_xyz.tolist(), hits(centres_xyz, nodules), strict=True)
    ]


def negative_examples(
    centres_xyz: np.ndarray, count: int, rng: np.random.Generator, *, wrongness: np.ndarray | None = None
) -> list[Example]:
    """At most `count`, with weights that add up to the number there are.

    Those with a `wrongness` of zero or more are mistakes of an earlier run. The worst fill up to half the
    places.
    """
    mined = np.empty(0, int)
    if wrongness is not None:
        mined = np.argsort(-wrongness, kind="stable")[: min(count // 2, np.count_nonzero(wrongness >= 0))]
    rest = np.setdiff1d(np.arange(len(centres_xyz)), mined)
    sampled = rng.permutation(rest)[: count - len(mined)]
    weights = dict.fromkeys(mined, 1.0) | dict.fromkeys(sampled, len(rest) / max(len(sampled), 1))
    return [
        Example(centre_xyz=centres_xyz[i].tolist(), is_nodule=False, weight=w) for i, w in weights.items()
    ]
