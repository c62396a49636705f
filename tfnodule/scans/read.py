"""From a path to a Scan, whatever the format."""

import os
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

from tfnodule.errors import InputError
from tfnodule.scans.grid import Grid
from tfnodule.scans.scan import AIR_HU, Scan

IMAGE_SUFFIXES = (".mhd", ".mha", ".nii", ".nii.gz", ".nrrd", ".nhdr")


def scan_name(path: str | os.PathLike) -> str:
    """The file's or folder's name, without an image's or zip's suffix."""
    name = Path(path).absolute().name
    suffix = next((suffix for suffix in (*IMAGE_SUFFIXES, ".zip") if name.lower().endswith(suffix)), "")
    return name.removesuffix(name[len(name) - len(suffix) :])


def read_patient_id(path: str | os.PathLike, *, series: str | None = None) -> str:
    """DICOM's PatientID; empty for other formats or when it is missing."""
    file = next(Path(path).rglob("*.dcm"), None)
    return str(pydicom.dcmread(file, stop_before_pixels=True).get("PatientID", "")) if file else ""


def read_scan(path: str | os.PathLike, *, series: str | None = None) -> Scan:
    """Reads a DICOM folder or an image file."""
    path = Path(path)
    file = next(path.rglob("*.dcm"), None)
    uid = str(pydicom.dcmread(file).SeriesInstanceUID) if file else scan_name(path)
    try:
        names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(file.parent)) if file else str(path)
        image = sitk.DICOMOrient(sitk.ReadImage(names), "LPS")
    except RuntimeError:
        raise InputError(f"{path}: not a readable scan") from None
    hu = sitk.GetArrayFromImage(image).astype(np.int16)
    hu[hu < -1024] = AIR_HU
    grid = Grid(
        shape=hu.shape,
        spacing=image.GetSpacing()[::-1],
        origin_xyz=np.array(image.GetOrigin()),
        direction=np.reshape(image.GetDirection(), (3, 3)),
    )
    return Scan(hu=hu, grid=grid, series_uid=uid, patient_id=read_patient_id(path))
