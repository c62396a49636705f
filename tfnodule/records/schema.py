"""The arrays that each kind of record holds."""

from typing import Literal

from tfnodule.candidates.feature_names import FEATURE_NAMES
from tfnodule.records.settings import RecordSettings
from tfnodule.settings import PATCH, PATCHES_PER_SCAN, PATIENT_FEATURES, Settings

Group = Literal["all", "non-nodule", "benign", "malignant", "unrated"]
"""Which shards a record goes to. Candidates are sorted by class; a nodule rated exactly 3 is `unrated`."""
NODULE_GROUPS: tuple[Group, ...] = ("benign", "malignant", "unrated")


class ArraySpec(Settings):
    dtype: str
    shape: tuple[int | None, ...]
    """`None` for a size that differs by record."""


Schema = dict[str, ArraySpec]


def schema(settings: RecordSettings) -> Schema:
    arrays: dict[str, tuple[str, tuple[int | None, ...]]]
    match settings.records:
        case "patients":
            arrays = {
                "cubes": ("uint8", (None, *settings.cube_shape)),
                "centres_xyz": ("float32", (None, 3)),
                "label": ("float32", ()),
            }
        case "candidates":
            arrays = {
                "cube": ("uint8", settings.cube_shape),
                "centre_xyz": ("float32", (3,)),
                "label": ("float32", ()),
                "diameter_mm": ("float32", ()),
                "malignancy": ("float32", ()),
                "weight": ("float32", ()),
            }
        case "volumes":
            arrays = {
                "ct": ("uint8", (None, None, None)),
                "lung_bits": ("uint8", (None,)),
                "origin_xyz": ("float32", (3,)),
                "nodules": ("float32", (None, 4)),
                "target_zyx": ("int32", (None, 3)),
                "nodule_points_zyx": ("int32", (None, 3)),
                "lung_points_zyx": ("int32", (None, 3)),
            }
        case "cells":
            arrays = {
                "ct": ("uint16", (None, None, None)),
                "cells": ("uint8", (None, None, None)),
                "lung": ("uint8", (None, None, None)),
                "origin_xyz": ("float32", (3,)),
                "spacing_mm": ("float32", ()),
            }
        case "nodules":
            arrays = {
                "cube": ("uint16", settings.cube_shape),
                "centre_xyz": ("float32", (3,)),
                "label": ("float32", ()),
                "weight": ("float32", ()),
            }
        case "features":
            arrays = {
                "features": ("float32", (settings.transposes, PATIENT_FEATURES)),
                "label": ("float32", ()),
            }
        case "patches":
            arrays = {"patches": ("int16", (PATCHES_PER_SCAN, PATCH, PATCH))}
    if settings.features:
        each = (None,) if settings.records == "patients" else ()
        arrays["features"] = ("float32", (*each, len(FEATURE_NAMES)))
    arrays["id"] = ("uint8", (None,))
    return {name: ArraySpec(dtype=dtype, shape=shape) for name, (dtype, shape) in arrays.items()}
