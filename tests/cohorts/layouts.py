"""Cohorts on disk with next to no pixels, since reading a cohort never needs them."""

import pydicom
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

POINTS_HEADER = "seriesuid,coordX,coordY,coordZ,diameter_mm"


def put(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))
    return path


def put_header(path, **tags):
    header = pydicom.Dataset()
    header.update(
        {
            "SOPClassUID": CTImageStorage,
            "SOPInstanceUID": generate_uid(entropy_srcs=[str(path)]),
            "SeriesInstanceUID": generate_uid(entropy_srcs=[str(path.parent)]),
            "Modality": "CT",
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "ImagePositionPatient": [-100, -150, -7],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "PixelSpacing": [0.8, 0.5],
            "SliceThickness": 3,
            "Rows": 2,
            "Columns": 2,
            "BitsAllocated": 16,
            "PixelData": bytes(8),
        }
        | tags
    )
    header.file_meta = pydicom.FileMetaDataset()
    header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)


def by_id(cohort, field):
    return {case.id: getattr(case, field) for case in cohort.cases}
