"""Findings in the formats that image viewers open."""

import gzip
import json
from collections.abc import Sequence
from pathlib import Path

import nibabel
import numpy as np

from tfnodule.files import atomic, write_text
from tfnodule.inference.results import Finding
from tfnodule.scans.grid import Grid

MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/Slicer/Slicer/main/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.0.json#"
)
LPS_TO_RAS = np.diag([-1, -1, 1, 1])


def write_markups(path: Path, findings: Sequence[Finding]) -> None:
    """A 3D Slicer point list, in which the unlikely findings are hidden."""
    points = [
        {
            "label": f"{number} ({finding.probability:.2f})",
            "position": finding.centre_xyz,
            "positionStatus": "defined",
            "visibility": finding.is_likely,
            "locked": True,
        }
        for number, finding in enumerate(findings, start=1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": points}
    write_text(path, json.dumps({"@schema": MARKUPS_SCHEMA, "markups": [markup]}, indent=2) + "\n")


def write_label_map(path: Path, findings: Sequence[Finding], grid: Grid) -> None:
    """A NIfTI volume on `grid`, in which each likely finding's voxels hold its number."""
    labels = np.zeros(grid.shape, np.min_scalar_type(len(findings)))
    for number, finding in reversed([*enumerate(findings, start=1)]):
        if finding.is_likely and (outline := finding.outline):
            box = grid.box_around(outline.grid.corners_xyz)
            labels[box][outline.on_grid(grid.crop(box))] = number
    affine = LPS_TO_RAS @ nibabel.affines.from_matvec(grid.steps[::-1].T, grid.origin_xyz)
    image = nibabel.Nifti1Image(labels.T, affine)
    image.set_qform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    with atomic(path) as draft:
        draft.write_bytes(gzip.compress(image.to_bytes(), compresslevel=1, mtime=0))
