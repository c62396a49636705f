"""A scan as the grid method's records: `cells`, `nodules` and `features`."""

from itertools import islice, permutations

import numpy as np

from tfnodule.candidates.cells import Scaled
from tfnodule.candidates.extraction import DETECTED, malignant
from tfnodule.cohorts.cohort import Case
from tfnodule.conversion.made import Made
from tfnodule.inference.grid import GridSurvey, scaled
from tfnodule.records.schema import Group
from tfnodule.records.settings import RecordSettings
from tfnodule.scans.lungs import find_lungs
from tfnodule.scans.scan import Scan


def annotated_cells(case: Case, scan: Scan, settings: RecordSettings) -> Made:
    """For the detector: a cell is 1 if a nodule's box meets it."""
    lungs = find_lungs(scan)
    volume = scaled(scan, lungs, settings)
    cells = volume.cells_meeting([nodule.bounds for nodule in case.nodules or ()])
    return Made.of({"all": [_cells(volume, cells)]}, (*scan.notes, *lungs.notes))


def detected_cells(case: Case, survey: GridSurvey, settings: RecordSettings) -> Made:
    """For the malignancy detector: a detected cell is 2 with cancer and 1 without. No nodule, no record."""
    cells = (survey.grid.probability > DETECTED) * (2 if case.label else 1)
    group: Group = "malignant" if case.label else "benign"
    return Made.of({group: [_cells(survey.grid.volume, cells)]} if cells.any() else {}, survey.notes)


def _cells(volume: Scaled, cells: np.ndarray) -> dict[str, object]:
    geometry = {"origin_xyz": volume.grid.origin_xyz, "spacing_mm": volume.grid.spacing[0]}
    return {"ct": volume.ct, "lung": volume.lung, "cells": cells, **geometry}


def nodules(case: Case, survey: GridSurvey, settings: RecordSettings) -> Made:
    found = survey.grid.nodules
    sizes = [len(nodule.cells_zyx) for nodule in found]
    labels = malignant(sizes, cancer=bool(case.label), rule=settings.labelling, share=settings.largest_share)
    centres_xyz = survey.grid.volume.cell_grid.to_world(np.reshape([n.centre_zyx for n in found], (-1, 3)))
    groups: dict[Group, list] = {}
    for cube, centre_xyz, label in zip(
        survey.grid.cubes(settings.cube_size), centres_xyz, labels, strict=True
    ):
        record = {"cube": cube, "centre_xyz": centre_xyz, "label": label, "weight": 1}
        groups.setdefault("malignant" if label else "benign", []).append(record)
    return Made.of(groups, survey.notes)


def features(case: Case, survey: GridSurvey, settings: RecordSettings) -> Made:
    orders = islice(permutations(range(3)), settings.transposes)
    record = {"features": [survey.grid.transposed(axes).features for axes in orders], "label": case.label}
    return Made.of({"all": [record]}, survey.notes)
