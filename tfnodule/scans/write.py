"""Writing a scan as MetaImage or as a DICOM series, with its axes in a chosen orientation.

An orientation is three letters, which say where the file's columns, rows and slices run to: Left or Right,
Posterior or Anterior, Superior or Inferior. A `Scan` is "LPS"; LUNA16's flipped scans are "RAS".
"""

import uuid
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import DataElement, FileMetaDataset
from pydicom.datadict import dictionary_VR
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element, write_file_meta_info
from pydicom.uid import UID, CTImageStorage, ExplicitVRLittleEndian

from tfnodule.errors import InputError
from tfnodule.files import atomic, write_text
from tfnodule.scans.grid import Grid
from tfnodule.scans.scan import Scan

RESCALE_INTERCEPT = -1024
WORLD_AXES = {"L": 0, "R": 0, "P": 1, "A": 1, "S": 2, "I": 2}


def _reorient(scan: Scan, orientation: str) -> Scan:
    """The same voxels at the same places in the world, in another order."""
    axes_xyz = [WORLD_AXES.get(letter, -1) for letter in orientation]
    if sorted(axes_xyz) != [0, 1, 2]:
        raise InputError(f"an orientation has one letter each of L/R, P/A and S/I, not {orientation!r}")
    axes_zyx = [2 - axis for axis in axes_xyz[::-1]]
    flipped_zyx = [letter in orientation for letter in "IAR"]
    hu = np.flip(scan.hu, tuple(np.flatnonzero(flipped_zyx))).transpose(axes_zyx)
    grid = Grid(
        shape=hu.shape,
        spacing=tuple(scan.spacing[axis] for axis in axes_zyx),
        origin_xyz=scan.to_world((np.array(scan.hu.shape) - 1) * flipped_zyx),
        direction=(scan.grid.direction * np.where(flipped_zyx[::-1], -1, 1))[:, axes_xyz],
    )
    return replace(scan, hu=hu, grid=grid)


def _decimals(values: Iterable[float]) -> list[str]:
    """Short enough for DICOM's 16 characters. Adding zero turns -0 into 0."""
    return [f"{value + 0:.9g}" for value in values]


def write_metaimage(scan: Scan, path: Path, *, orientation: str = "LPS") -> None:
    """Writes the `.mhd` header `path` and a `.raw` beside it."""
    scan = _reorient(scan, orientation)
    raw = path.with_suffix(".raw")
    header = {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": False,
        "TransformMatrix": " ".join(_decimals(scan.grid.direction.T.flat)),
        "Offset": " ".join(_decimals(scan.grid.origin_xyz)),
        "ElementSpacing": " ".join(_decimals(scan.spacing[::-1])),
        "DimSize": " ".join(_decimals(scan.hu.shape[::-1])),
        "ElementType": "MET_SHORT",
        "ElementDataFile": raw.name,
    }
    with atomic(raw) as draft:
        draft.write_bytes(scan.hu.astype("<i2", order="C").data)
    write_text(path, "".join(f"{key} = {value}\n" for key, value in header.items()))


def _uid(name: str) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, name).int}"


def _buffer() -> DicomBytesIO:
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    return buffer


def _encode(**values: object) -> dict[int, bytes]:
    """Each element's bytes by tag, so that what the slices share is encoded only once."""
    encoded: dict[int, bytes] = {}
    for keyword, value in values.items():
        element = DataElement(keyword, "OW" if keyword == "PixelData" else dictionary_VR(keyword), value)
        write_data_element(buffer := _buffer(), element)
        encoded[int(element.tag)] = buffer.getvalue()
    return encoded


def _file_header(instance_uid: str) -> bytes:
    meta = FileMetaDataset()
    meta.MediaStorageSOPClassUID = CTImageStorage
    meta.MediaStorageSOPInstanceUID = UID(instance_uid)
    meta.TransferSyntaxUID = ExplicitVRLittleEndian
    write_file_meta_info(buffer := _buffer(), meta)
    return bytes(128) + b"DICM" + buffer.getvalue()


def _series_elements(scan: Scan) -> dict[int, bytes]:
    # The CT image definition asks for these, and lets them be empty.
    unknown = (
        "PatientName PatientBirthDate PatientSex PatientPosition StudyDate StudyTime StudyID AccessionNumber "
        "ReferringPhysicianName SeriesNumber AcquisitionNumber Manufacturer PositionReferenceIndicator KVP"
    )
    return _encode(
        **dict.fromkeys(unknown.split()),
        SOPClassUID=CTImageStorage,
        Modality="CT",
        ImageType=["DERIVED", "SECONDARY", "AXIAL"],
        PatientID=scan.patient_id,
        SeriesInstanceUID=scan.series_uid,
        StudyInstanceUID=_uid(f"{scan.series_uid} study"),
        FrameOfReferenceUID=_uid(f"{scan.series_uid} frame"),
        ImageOrientationPatient=_decimals(scan.grid.direction.T[:2].flat),
        SliceThickness=_decimals(scan.spacing[:1]),
        PixelSpacing=_decimals(scan.spacing[1:]),
        Rows=scan.hu.shape[1],
        Columns=scan.hu.shape[2],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=0,
        RescaleIntercept=RESCALE_INTERCEPT,
        RescaleSlope=1,
    )


def write_dicom(scan: Scan, folder: Path, *, orientation: str = "LPS") -> None:
    """Writes a new folder with a CT file for each slice, named by 32 hex digits in no order, as in KDSB.

    Pixels are unsigned, so values below -1024 HU become -1024.
    """
    scan = _reorient(scan, orientation)
    shared = _series_elements(scan)
    with atomic(folder) as draft:
        draft.mkdir()
        for index, plane in enumerate(scan.hu):
            instance_uid = _uid(f"{scan.series_uid} slice {index}")
            elements = shared | _encode(
                SOPInstanceUID=instance_uid,
                InstanceNumber=index + 1,
                ImagePositionPatient=_decimals(scan.to_world([index, 0, 0])),
                PixelData=(plane.clip(RESCALE_INTERCEPT) - RESCALE_INTERCEPT).astype("<u2").tobytes(),
            )
            body = b"".join(elements[tag] for tag in sorted(elements))
            name = uuid.uuid5(uuid.NAMESPACE_OID, instance_uid).hex
            (draft / f"{name}.dcm").write_bytes(_file_header(instance_uid) + body)
