"""Dealing patients to folds."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from itertools import chain, cycle

FOLDS = 10

# Each class gives its first patient to training, and its next two to the default test and validation folds,
# 9 and 8. The commoner class starts with 8, so that four patients are enough to fill all three.
_FIRST_ROUNDS = ((0, 9, 8, 7, 6, 5, 4, 3, 2, 1), (0, 8, 9, 7, 6, 5, 4, 3, 2, 1))


def deal_folds(labelled: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Each patient's fold, from the (patient, label) of each scan, in any order.

    A patient with any positive scan counts as positive. Each class is spread as evenly as it can be.
    """
    scans = set(labelled)
    positive = {patient for patient, label in scans if label}
    negative = {patient for patient, _ in scans} - positive
    folds: dict[str, int] = {}
    for patients, first_round in zip(sorted([positive, negative], key=len), _FIRST_ROUNDS, strict=True):
        sizes = Counter(folds.values())
        smallest_first = sorted(range(FOLDS), key=sizes.__getitem__)
        turns = chain(first_round, cycle(smallest_first))
        folds.update(zip(sorted(patients, key=_shuffle_key), turns, strict=False))
    return folds


def _shuffle_key(patient: str) -> bytes:
    # Ids often run in order of site or date, which folds should not follow.
    return hashlib.sha256(ascii(patient).encode()).digest()
