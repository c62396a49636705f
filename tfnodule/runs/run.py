"""A run: a folder that stands alone, with the earlier stages that it needs inside it."""

import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tfnodule.errors import InputError
from tfnodule.files import atomic, remove, sha256_of_file
from tfnodule.records.record_set import RecordSet
from tfnodule.runs.card import Card
from tfnodule.settings import TaskName

if TYPE_CHECKING:
    import keras

CARD = "card.json"
NETWORK = "model.keras"
ENSEMBLE = "ensemble.json"
EARLIER = "earlier"
"""In a run or a record set, the folder of the run that gave its candidates."""
BUNDLED = Path(__file__).parents[1] / "pretrained"
"""The run that comes with the package."""


@dataclass(frozen=True)
class Run:
    path: Path
    card: Card
    earlier: "Run | None" = None

    @classmethod
    def open(cls, path: str | os.PathLike) -> "Run":
        """Checks every stage's files, without loading a network."""
        path = Path(path)
        if (path / ENSEMBLE).is_file():
            raise InputError(f"{path}: is an ensemble, where one run is needed, such as {path / 'fold0'}")
        if not (path / CARD).is_file():
            raise InputError(f"{path}: has no {CARD}, so it is not a run, or `fit` has not finished")
        card = Card.read(path / CARD)
        if not (path / NETWORK).is_file() or sha256_of_file(path / NETWORK) != card.id:
            raise InputError(f"{path / NETWORK}: is missing, damaged, or not the one that {CARD} describes")
        return cls(path, card, open_earlier(path, card.data.finder))

    @property
    def stages(self) -> dict[TaskName, "Run"]:
        """In the order in which they work on a scan. A later stage replaces an earlier one of its task."""
        return (self.earlier.stages if self.earlier else {}) | {self.card.task: self}

    @property
    def finder(self) -> "Run | None":
        """The stage that searches a scan: a U-Net, or a grid detector."""
        return self.stages.get("finder") or self.stages.get("detector")

    @property
    def score_name(self) -> str:
        """Of a patient's score, which is the last stage's to give."""
        last = self.stages.get("patient") or self.stages.get("malignancy") or self
        return last.card.score_name

    @cached_property
    def _seen(self) -> frozenset[str]:
        return frozenset(self.card.seen)

    def has_seen(self, hashes: Collection[str]) -> bool:
        return any(not stage._seen.isdisjoint(hashes) for stage in self.stages.values())

    def after(self, finder: "Run") -> "Run":
        """This run with a finder in front, for one that learnt from a list of candidates."""
        if self.card.task in ("finder", "detector"):
            raise InputError(f"{self.path}: has a finder of its own, which its other stages depend on")
        return replace(self, earlier=self.earlier.after(finder) if self.earlier else finder.as_finder())

    def as_finder(self) -> "Run":
        """The stages of this run that lead to candidates."""
        run = self.earlier if self.card.task in ("patient", "grid-patient") else self
        if run is None or not run.finder:
            raise InputError(f"{self.path}: has no finder; train one with `tfnodule fit finder`")
        return run

    def require_stages(self, *, listed_candidates: bool) -> None:
        """Refuses to predict if it can neither find candidates nor score those that are given."""
        if listed_candidates and "candidate" not in self.stages:
            raise InputError(
                f"{self.path}: has no candidate classifier to score a list with; see `fit candidate`"
            )
        if not listed_candidates and not self.finder:
            raise InputError(
                f"{self.path}: learnt from a list of candidates, so it needs --finder or --candidates"
            )

    def require_fit(self, records: RecordSet, *names: str) -> None:
        """Refuses records that differ from those it learnt from in any of the named settings."""
        for name in names:
            ours, theirs = (getattr(each.settings, name) for each in (self.card.data, records.manifest))
            if ours != theirs:
                raise InputError(f"{records.path}: has {name} {theirs}, but {self.path} learnt from {ours}")

    def load_network(self) -> "keras.Model":
        import keras  # Here, since most uses of a run need only its card.

        import tfnodule.models  # noqa: F401  Registers the layers.

        return keras.saving.load_model(self.path / NETWORK, compile=False, safe_mode=True)

    def copy_to(self, folder: Path) -> None:
        """Copies what prediction needs, and leaves logs and plots."""
        with atomic(folder) as draft:
            draft.mkdir()
            for name in (CARD, NETWORK):
                shutil.copyfile(self.path / name, draft / name)
            if self.earlier:
                self.earlier.copy_to(draft / EARLIER)
            remove(folder)


def open_earlier(folder: Path, run_id: str | None) -> Run | None:
    """The earlier stage inside a run or a record set."""
    if run_id is None:
        return None
    earlier = Run.open(folder / EARLIER)
    if earlier.card.id != run_id:
        raise InputError(f"{earlier.path}: is not the run that {folder} was made with")
    return earlier
