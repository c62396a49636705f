"""Nodules from a table in LUNA16's form, with their ratings where it has them."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfnodule.cohorts.cohort import Nodule
from tfnodule.cohorts.columns import Column
from tfnodule.cohorts.sheets import read_columns
from tfnodule.cohorts.tables import POINT_COLUMNS, as_points

SAME_NODULE_MM = 1.0
"""Above any rounding of one position in two tables, and below the distance between two nodules."""

Annotations = dict[str, tuple[Nodule, ...]]
"""Each scan's nodules, by its id."""


def read_annotations(path: Path) -> Annotations:
    """Reads `seriesuid,coordX,coordY,coordZ,diameter_mm`, and `mal_details` if it is there."""
    columns = read_columns(path, [*POINT_COLUMNS, "diameter_mm"], ["mal_details"])
    details = columns.pop("mal_details", None)
    points = as_points(*columns.values())
    for bad in np.flatnonzero(points.values <= 0):
        raise columns["diameter_mm"].refusal(int(bad), "a size above 0")
    nodules = defaultdict(list)
    for index, seriesuid in enumerate(points.seriesuids):
        ratings = _ratings(details, index) if details else ()
        centre_xyz, diameter_mm = tuple(points.centres_xyz[index].tolist()), float(points.values[index])
        nodules[seriesuid].append(Nodule(centre_xyz, diameter_mm, ratings, source=points.where(index)))
    # A repeated row counts once, and the order of rows changes nothing.
    return {
        seriesuid: tuple(sorted(dict.fromkeys(found), key=lambda nodule: nodule.centre_xyz))
        for seriesuid, found in nodules.items()
    }


def with_ratings(annotations: Annotations, rated: Annotations) -> Annotations:
    """`annotations`, each with the ratings of the nodule of `rated` that lies at the same place."""
    return {
        seriesuid: tuple(_rated(nodule, rated.get(seriesuid, ())) for nodule in nodules)
        for seriesuid, nodules in annotations.items()
    }


def _rated(nodule: Nodule, others: tuple[Nodule, ...]) -> Nodule:
    same = (other for other in others if math.dist(other.centre_xyz, nodule.centre_xyz) <= SAME_NODULE_MM)
    return replace(nodule, ratings=nodule.ratings or next(same, nodule).ratings)


def _ratings(details: Column, index: int) -> tuple[int, ...]:
    words = re.findall(r"[^\s,;\[\]()]+", details.cells[index])
    if not all(re.fullmatch(r"[1-5](\.0*)?", word) for word in words):
        raise details.refusal(index, "ratings from 1 to 5, such as [4, 2, 4]")
    return tuple(int(word[0]) for word in words)
