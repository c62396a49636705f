"""A run: a folder that stands alone, with the earlier stages that it needs inside it."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tfnodule.errors import InputError
from tfnodule.files import atomic, remove, sha256_of_file
from tfnodule.records.record_set import RecordSet
from tfnodule.runs.card import Card
from tfnodule.settings import TaskName
from tfnodule.storage import located

if TYPE_CHECKING:
    import keras

CARD = "card.json"
NETWORK = "model.keras"
ENSEMBLE = "ensemble.json"
BEST = "best"
"""In a search, the folder of its best run."""
EARLIER = "earlier"
"""In a run or a record set, the folder of the run that gave its candidates."""
DENOISER = "denoiser"
"""And that of the run that cleaned its scans."""
BUNDLED = Path(__file__).parents[1] / "pretrained"
"""The run that comes with the package."""


@dataclass(frozen=True)
class Run:
    path: Path
    card: Card
    earlier: "Run | None" = None
    denoiser: "Run | None" = None

    @classmethod
    def open(cls, path: str | os.PathLike) -> "Run":
        """Checks every stage's files, without loading a network."""
        path = located(path)
        if (path / ENSEMBLE).is_file():
            raise InputError(f"{path}: is an ensemble, where one run is needed, such as {path / 'fold0'}")
        if not (path / CARD).is_file():
            if (path / BEST / CARD).is_file():
                raise InputError(f"{path}: is a search, whose best run is {path / BEST}")
            if path.suffix == ".keras":
                raise InputError(f"{path}: is a network alone; `tfnodule.save_run` makes a run of one")
            raise InputError(f"{path}: has no {CARD}, so it is not a run, or `fit` has not finished")
        card = Card.read(path / CARD)
        if not (path / NETWORK).is_file() or sha256_of_file(path / NETWORK) != card.id:
            raise InputError(f"{path / NETWORK}: is missing, damaged, or not the one that {CARD} describes")
        return cls(path, card, *_open_inner(path, card.data.finder, card.data.denoiser))

    @property
    def stages(self) -> dict[TaskName, "Run"]:
        """In the order in which they work on a scan. A later stage replaces an earlier one of its task."""
        before = [run.stages for run in (self.denoiser, self.earlier) if run]
        return {task: run for stages in before for task, run in stages.items()} | {self.card.task: self}

    @property
    def finder(self) -> "Run | None":
        """The stage that searches a scan: a U-Net, a grid detector, or one that finds candidates by shape."""
        by_shape = self if self.card.data.settings.by_shape else self.earlier and self.earlier.finder
        return self.stages.get("finder") or self.stages.get("detector") or by_shape

    @property
    def score_name(self) -> str:
        """Of a patient's score, which is the last stage's to give."""
        last = self.stages.get("patient") or self.stages.get("malignancy") or self
        return last.card.score_name

    @cached_property
    def _seen(self) -> frozenset[str]:
        return frozenset(self.card.seen)

    def advice_on_seen(self, scans_hashes: Iterable[Collection[str]]) -> str:
        """To end a message on held-out scans that it has seen. Users do not expect that of the default."""
        bundled = Run.open(BUNDLED)
        ids = [{stage.card.id for stage in run.stages.values()} for run in (self, bundled)]
        if ids[0].isdisjoint(ids[1]) or not any(map(bundled.has_seen, scans_hashes)):
            return ""
        return (
            "; the bundled model learnt from LIDC-IDRI, so convert with --by-shape or a --finder of your own"
        )

    def has_seen(self, hashes: Collection[str]) -> bool:
        return any(not stage._seen.isdisjoint(hashes) for stage in self.stages.values())

    def after(self, finder: "Run") -> "Run":
        """This run with a finder in front, for one that learnt from a list of candidates."""
        if self.finder is self:
            raise InputError(f"{self.path}: has a finder of its own, which its other stages depend on")
        if finder.card.data.denoiser not in (None, self.card.data.denoiser):
            raise InputError(f"{finder.path}: needs a denoiser that {self.path} did not learn with")
        return replace(self, earlier=self.earlier.after(finder) if self.earlier else finder.as_finder())

    def as_finder(self) -> "Run":
        """The stages of this run that lead to candidates."""
        run = self.earlier if self.card.task in ("patient", "grid-patient") else self
        if run is None and self.finder:
            raise InputError(f"{self.path}: finds candidates by shape; give --by-shape in its place")
        if run is None or not run.finder:
            raise InputError(f"{self.path}: has no finder; train one with `tfnodule fit finder`")
        return replace(run, denoiser=self.denoiser)

    def require_stages(self, *, listed_candidates: bool) -> None:
        """Refuses to predict if it can neither find candidates nor score those that are given."""
        if self.card.task == "denoiser":
            raise InputError(
                f"{self.path}: is a denoiser, which finds nothing; give it to `convert --denoiser`"
            )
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
        for name in self.card.data.settings.differences(records.manifest.settings, names):
            ours, theirs = (getattr(each.settings, name) for each in (self.card.data, records.manifest))
            raise InputError(f"{records.path}: has {name} {theirs}, but {self.path} learnt from {ours}")

    def load_network(self) -> "keras.Model":
        import keras  # Here, since most uses of a run need only its card.

        import tfnodule.models  # noqa: F401  Registers the layers.

        try:
            return keras.saving.load_model(str(self.path / NETWORK), compile=False, safe_mode=True)
        except TypeError as error:
            raise InputError(
                f"{self.path}: has a layer that Keras does not know; use it from Python that defines it"
            ) from error

    def copy_to(self, folder: Path) -> None:
        """Copies what prediction needs, and leaves logs and plots."""
        with atomic(folder) as draft:
            draft.mkdir()
            for name in (CARD, NETWORK):
                (draft / name).write_bytes((self.path / name).read_bytes())
            copy_stages(self.earlier, self.denoiser, draft)
            remove(folder)


def copy_stages(earlier: Run | None, denoiser: Run | None, folder: Path) -> None:
    """Into a run or a record set."""
    for run, name in ((earlier, EARLIER), (denoiser, DENOISER)):
        if run:
            run.copy_to(folder / name)


def stages_in(records: RecordSet) -> list[Run | None]:
    """The run that gave their candidates, and their denoiser."""
    return _open_inner(records.path, records.manifest.finder, records.manifest.denoiser)


def _open_inner(folder: Path, earlier_id: str | None, denoiser_id: str | None) -> list[Run | None]:
    return [
        open_copy(folder / name, run_id) if run_id else None
        for name, run_id in ((EARLIER, earlier_id), (DENOISER, denoiser_id))
    ]


def open_copy(path: Path, run_id: str) -> Run:
    run = Run.open(path)
    if run.card.id != run_id:
        raise InputError(f"{path}: is not the run that {path.parent} was made with")
    return run
