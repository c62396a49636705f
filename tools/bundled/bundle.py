"""Three trained stages as one run that can be shipped: calibrated, and knowing whom it learnt from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import keras

from tfnodule.files import atomic, remove, sha256_of_file
from tfnodule.metrics.calibration import Calibration
from tfnodule.models.classifiers import candidate_classifier, scorer_of, set_calibration
from tfnodule.records.settings import Source
from tfnodule.runs.run import CARD, EARLIER, NETWORK, Run
from tfnodule.runs.seen import name_hashes, scan_hashes
from tfnodule.scans.read import read_scan
from tfnodule.settings import TaskName
from tools.bundled.cohort import Data

SOURCE = Source(layout="table", path=Path("grafted-lidc-idri.csv"))
LIKELY = 0.1
"""Out of fold, all nodules lie above this, and about one false finding in a scan."""
MIRRORS = [(1, 2), (1, 3), (2, 3)]
"""With the cube as it is, each axis is mirrored in half of the views."""


def seen_in(data: Data) -> tuple[str, ...]:
    """The stages' own cards know only the made-up scans, and not the patients that went into them."""
    stacks = [stack for fold in range(data.folds) for stack in data.stacks(fold)]
    seen = {each for stack in stacks for each in name_hashes(stack.series_uid, stack.patient)}
    for case in data.cases:
        seen.update(scan_hashes(read_scan(case.path, series=case.series)))
    return tuple(sorted(seen))


def over_mirrors(scorer: keras.Model) -> keras.Model:
    """Its mean logit over four views of a cube."""
    cubes = keras.Input(scorer.input_shape[1:], dtype="uint8", name="cubes")
    views = [cubes, *(keras.ops.flip(cubes, axes) for axes in MIRRORS)]
    return keras.Model(cubes, keras.layers.Average(name="mean")([*map(scorer, views)]), name="mirrored")


@dataclass(frozen=True)
class Bundler:
    calibrations: Mapping[TaskName, Calibration] = field(default_factory=dict)
    seen: tuple[str, ...] = ()

    def bundle(self, run: Run, out: Path) -> Run:
        with atomic(out) as draft:
            self._write(run, draft)
            remove(out)
        return Run.open(out)

    def _write(self, run: Run, folder: Path) -> str:
        """Returns the stage's new id."""
        folder.mkdir()
        earlier = self._write(run.earlier, folder / EARLIER) if run.earlier else None
        card, network = run.card, run.load_network()
        if card.task != "finder":
            network = candidate_classifier(over_mirrors(scorer_of(network)))
        if calibration := self.calibrations.get(card.task):
            set_calibration(network, calibration.slope, calibration.intercept)
        network.save(folder / NETWORK)
        changes = {
            "id": sha256_of_file(folder / NETWORK),
            "settings": card.settings | {"start_from": None},
            "started_from": earlier if card.started_from else None,
            "data": card.data.model_copy(update={"source": SOURCE, "finder": earlier}),
            "calibration": calibration or card.calibration,
            "threshold": LIKELY if card.task == "candidate" else 0.5,
            "seen": self.seen,
        }
        card = card.model_copy(update=changes)
        card.write(folder / CARD)
        return card.id
