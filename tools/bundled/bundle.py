"""Three trained stages as one run that can be shipped: calibrated, and knowing whom it learnt from."""

from pathlib import Path

from tfnodule.files import atomic, remove, sha256_of_file
from tfnodule.metrics.calibration import Calibration
from tfnodule.models.classifiers import set_calibration
from tfnodule.records.settings import Source
from tfnodule.runs.run import CARD, EARLIER, NETWORK, Run
from tfnodule.runs.seen import name_hashes, scan_hashes
from tfnodule.scans.read import read_scan
from tfnodule.settings import TaskName
from tools.bundled.cohort import Data

SOURCE = Source(layout="table", path=Path("grafted-lidc-idri.csv"))


def bundle(run: Run, data: Data, calibrations: dict[TaskName, Calibration], out: Path) -> None:
    # Its cards know only the made-up scans, and not the patients that went into them.
    stacks = [stack for fold in range(data.folds) for stack in data.stacks(fold)]
    seen = {each for stack in stacks for each in name_hashes(stack.series_uid, stack.patient)}
    for case in data.cases:
        seen.update(scan_hashes(read_scan(case.path, series=case.series)))
    with atomic(out) as draft:
        _write(run, calibrations, tuple(sorted(seen)), draft)
        remove(out)


def _write(run: Run, calibrations: dict[TaskName, Calibration], seen: tuple[str, ...], folder: Path) -> str:
    """Returns the stage's new id."""
    folder.mkdir()
    earlier = run.earlier and _write(run.earlier, calibrations, seen, folder / EARLIER)
    card, network = run.card, run.load_network()
    if calibration := calibrations.get(card.task):
        set_calibration(network, calibration.slope, calibration.intercept)
    network.save(folder / NETWORK)
    changes = {
        "id": sha256_of_file(folder / NETWORK),
        "settings": card.settings | {"start_from": None},
        "started_from": earlier if card.started_from else None,
        "data": card.data.model_copy(update={"source": SOURCE, "finder": earlier}),
        "calibration": calibration or card.calibration,
        "threshold": 0.5,
        "seen": seen,
    }
    card = card.model_copy(update=changes)
    card.write(folder / CARD)
    return card.id
