"""From a path to a Scan, whatever the format. docs/scans.md says what is accepted, repaired and refused."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tfnodule.errors import InputError
from tfnodule.scans.dicom.codecs import RLE_OVERRUN
from tfnodule.scans.dicom.headers import read_header
from tfnodule.scans.dicom.study import read_series, select
from tfnodule.scans.faults import blaming
from tfnodule.scans.hounsfield import check_units, clear_padding
from tfnodule.scans.images.itk import read_itk
from tfnodule.scans.images.nifti import read_nifti
from tfnodule.scans.orientation import to_lps
from tfnodule.scans.scan import Scan
from tfnodule.scans.sources import Source, sources
from tfnodule.scans.stack import Stack

_NIFTI_SUFFIXES = (".nii", ".nii.gz")
IMAGE_SUFFIXES = (".mhd", ".mha", *_NIFTI_SUFFIXES, ".nrrd", ".nhdr")
_DATA_SUFFIXES = (".raw", ".zraw")


def read_scan(path: str | os.PathLike, *, series: str | None = None) -> Scan:
    """Reads a CT scan from DICOM, MetaImage, NIfTI or NRRD: a file, a folder or a zip.

    `series`, a DICOM series' UID or number, picks one of several. Any bad input raises InputError.
    """
    name = os.fspath(path)
    with _opened(name) as found:
        files = list(found)
        headers = [read_header(file) for file in files if _may_be_dicom(file)]
        images = [file for file in files if _has_suffix(file, IMAGE_SUFFIXES)]
        # An image beside CT slices is a copy or a mask of them, even where the slices are damaged.
        if any(header.is_ct if images else header.is_dicom for header in headers):
            chosen, notes = select(headers, name, series=series)
            hu, stack = read_series(chosen, name)
            series_uid, patient_id = chosen.header.series_uid or scan_name(name), chosen.header.patient_id
        elif images:
            image = _only_image(images, name, series)
            hu, stack, notes = _read_image(image, files)
            series_uid, patient_id = scan_name(image.path), ""
        elif len(headers) == 1 and headers[0].source.path == Path(name):
            raise InputError(
                f"{headers[0].fault}; a scan is DICOM, a zip or one of {' '.join(IMAGE_SUFFIXES)}"
            )
        else:
            raise InputError(f"{name}: holds no DICOM, MetaImage, NIfTI or NRRD scan")

        check_units(hu, stack.name)
        if clear_padding(hu):
            notes.append("padding outside the field of view was set to air")
        # Each step takes over the name `hu`, so that no more than two volumes are ever held.
        hu, stored_grid, repairs = stack.to_grid(hu)
        hu, grid = to_lps(hu, stored_grid)
    return Scan(
        hu=hu,
        grid=grid,
        series_uid=series_uid,
        patient_id=patient_id,
        notes=(*notes, *repairs),
        stored_grid=stored_grid,
    )


def read_patient_id(path: str | os.PathLike, *, series: str | None = None) -> str:
    """DICOM's PatientID, from the first CT header; empty for other formats or when it is missing."""
    with _opened(os.fspath(path)) as files:
        headers = (read_header(file) for file in files if _may_be_dicom(file))
        return next((header.patient_id for header in headers if header.slices and header.is_in(series)), "")


def scan_name(path: str | os.PathLike) -> str:
    """The file's or folder's name, without an image's or a zip's suffix."""
    name = Path(os.path.abspath(path)).name
    for suffix in (*IMAGE_SUFFIXES, ".zip"):
        if name.lower().endswith(suffix):
            return name[: -len(suffix)]
    return name


@contextmanager
def _opened(name: str) -> Iterator[Iterator[Source]]:
    if not name:  # Path would take it for the working directory
        raise InputError("the scan's path is empty")
    with blaming(name), warnings.catch_warnings(action="ignore"), sources(Path(name)) as files:
        warnings.filterwarnings("error", RLE_OVERRUN)
        yield files


def _has_suffix(file: Source, suffixes: tuple[str, ...]) -> bool:
    return file.path.name.lower().endswith(suffixes)


def _may_be_dicom(file: Source) -> bool:
    return not _has_suffix(file, IMAGE_SUFFIXES + _DATA_SUFFIXES)


def _only_image(images: list[Source], name: str, series: str | None) -> Source:
    """An image's name stands for its series UID, so `series` can pick one of several."""
    wanted = [image for image in images if series in (None, scan_name(image.path))]
    if not wanted:
        raise InputError(f"{name}: has no series {series!r}")
    if len(wanted) > 1:
        first, second = (image.path.name for image in wanted[:2])
        raise InputError(
            f"{name}: holds {len(wanted)} images, such as {first!r} and {second!r}; give one of them"
        )
    return wanted[0]


def _read_image(image: Source, files: list[Source]) -> tuple[np.ndarray, Stack, list[str]]:
    with blaming(image.name):
        return read_nifti(image) if _has_suffix(image, _NIFTI_SUFFIXES) else read_itk(image, files)
