"""NIfTI-1 and NIfTI-2. ITK would read a truncated file, turn NaN into water and drop a sform's shear."""

import gzip
from typing import Any

import numpy as np

from tfnodule.errors import InputError
from tfnodule.scans.hounsfield import rescale
from tfnodule.scans.sources import Source
from tfnodule.scans.stack import POSITION_TOLERANCE_MM, Stack

_RAS_TO_LPS = np.array([-1, -1, 1])
_UNIT_MM = {"meter": 1000, "micron": 0.001}
_LONGEST_HEADER_BYTES = 540


def read_nifti(source: Source) -> tuple[np.ndarray, Stack, list[str]]:
    """The voxels, their places and notes."""
    with source.open() as file:
        stream = gzip.GzipFile(fileobj=file) if source.path.suffix.lower() == ".gz" else file
        header = _parse_header(stream.read(_LONGEST_HEADER_BYTES), source.name)
        affine, notes = _affine(header, source.name)
        sizes = header.get_data_shape()
        shape = (*(size for size in sizes[3:] if size != 1), *sizes[:3][::-1])
        stack = Stack.even(source.name, shape, affine[:, 3], affine[:, :3].T[::-1])
        dtype = header.get_data_dtype()
        if dtype.kind not in "iuf":
            raise InputError(f"{source.name}: holds colour or complex values, not CT")
        slope, intercept = header.get_slope_inter()

        hu = np.empty(shape, np.int16)
        stream.seek(max(header.get_data_offset(), header.single_vox_offset))
        for plane in hu:
            stored = np.frombuffer(stream.read(plane.size * dtype.itemsize), dtype).reshape(plane.shape)
            rescale(stored, slope=slope or 1, intercept=intercept or 0, out=plane)
        stream.read(hu.size)  # gzip and zip check their sums only at the end
    return hu, stack, notes


def _parse_header(start: bytes, name: str) -> Any:
    import nibabel  # a tenth of a second that DICOM's readers need not pay

    for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header):
        if kind.may_contain_header(start):
            # nibabel's check would print, and would make up a spacing where there is none.
            return kind(start[: kind.sizeof_hdr], check=False)
    raise InputError(f"{name}: has no NIfTI header")


def _affine(header: Any, name: str) -> tuple[np.ndarray, list[str]]:
    """(3, 4): indices (x, y, z, 1) to LPS millimetres."""
    if not header["sform_code"] and not header["qform_code"]:
        raise InputError(f"{name}: has no orientation (neither a qform nor a sform)")
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # the standard reads 0 as 1
    unit_mm = _UNIT_MM.get(header.get_xyzt_units()[0], 1)
    affine, notes = header.get_best_affine(), []
    if header["qform_code"] and np.abs(affine - header.get_qform()).max() * unit_mm > POSITION_TOLERANCE_MM:
        notes.append("the qform and the sform disagree: the sform was used")
    return affine[:3] * _RAS_TO_LPS[:, None] * unit_mm, notes
