"""Any Scan in any format and axis order, written by SimpleITK where it can."""

import SimpleITK as sitk

from tfnodule.scans.write import write_dicom, write_metaimage

SUFFIXES = ["", ".mhd", ".mha", ".nii", ".nii.gz", ".nrrd"]


def write_any(scan, folder, *, kind, rng):
    """`kind` indexes `SUFFIXES`, whose first is a DICOM folder."""
    orientation = "".join(rng.choice(list(pair)) for pair in rng.permutation(["LR", "PA", "SI"]))
    path = folder / f"scan{SUFFIXES[kind]}"
    if not SUFFIXES[kind]:
        write_dicom(scan, path, orientation=orientation)
    else:
        write_metaimage(scan, folder / "plain.mhd")
        sitk.WriteImage(sitk.DICOMOrient(sitk.ReadImage(folder / "plain.mhd"), orientation), path)
    return path
