"""An analytic chest with one sphere at a known place, and writers for every format that is read.

Nothing here uses the package's own geometry: a voxel's value comes from its world position alone.
"""

import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate, generate_frames

SPHERE_XYZ = np.array([31.0, -13.0, -93.0])
SPHERE_RADIUS_MM = 6.0
SPHERE_HU, LUNG_HU, TISSUE_HU = 300, -850, 40
MIDDLE_XYZ = np.array([10.0, -20.0, -100.0])
PATIENT_NAME, BIRTH_DATE = "Roe^Jane", "19470302"
ITK_COMPRESSORS = {uid.JPEGLosslessSV1: "JPEG", uid.JPEG2000Lossless: "JPEG2000"}


def chest(world_xyz):
    """Hounsfield units at (..., 3) positions: a trunk and two lungs, with the sphere in the left."""

    def inside(centre_xyz, radii_mm):
        return np.linalg.norm((world_xyz - centre_xyz) / radii_mm, axis=-1) <= 1

    hu = np.where(inside(MIDDLE_XYZ, (44, 32, np.inf)), TISSUE_HU, -1000.0)
    for side in (-21, 21):
        hu[inside(MIDDLE_XYZ + np.array([side, 0, 0]), (18, 26, 36))] = LUNG_HU
    # A soft edge places the sphere's centroid more finely than the voxels.
    fill = np.clip((SPHERE_RADIUS_MM - np.linalg.norm(world_xyz - SPHERE_XYZ, axis=-1)) / 2 + 0.5, 0, 1)
    return np.rint(hu + fill * (SPHERE_HU - hu)).astype(np.int16)


def assert_right(scan):
    """True Hounsfield units, and the sphere round and within half a millimetre of its place."""
    assert scan.hu.dtype == np.int16 and scan.hu.flags.c_contiguous and scan.hu.flags.writeable
    assert scan.hu.shape == scan.grid.shape and scan.hu.min() == -1000
    assert np.allclose(scan.grid.direction.T @ scan.grid.direction, np.eye(3))
    world_xyz = scan.to_world(np.moveaxis(np.indices(scan.hu.shape), 0, -1))
    assert np.median(np.abs(scan.hu - chest(world_xyz))[scan.hu > -1000]) <= 1
    is_near = np.linalg.norm(world_xyz - SPHERE_XYZ, axis=-1) < SPHERE_RADIUS_MM + 4
    offsets_mm, weights = world_xyz[is_near] - SPHERE_XYZ, np.maximum(scan.hu[is_near] - LUNG_HU, 0)
    assert np.linalg.norm(np.average(offsets_mm, axis=0, weights=weights)) < 0.5
    radii_mm = np.sqrt(5 * np.linalg.eigvalsh(np.cov(offsets_mm.T, aweights=weights)))
    assert np.allclose(radii_mm, SPHERE_RADIUS_MM, atol=1.2), radii_mm


@dataclass
class Layout:
    """Slices about the chest's middle. The three sizes and spacings all differ."""

    axes: np.ndarray = field(default_factory=lambda: np.eye(3))
    """Rows are the world directions of a rising column, row and slice index."""
    shape: tuple = (24, 56, 80)
    spacing: tuple = (2.0, 1.4, 1.2)
    depths_mm: np.ndarray | None = None
    """Each slice's place along the third axis, where they are not evenly spaced."""

    @property
    def steps_xyz(self):
        """Rows are the moves for one column, row and slice."""
        return np.asarray(self.axes, float) * np.array(self.spacing[::-1])[:, None]

    @property
    def origins_xyz(self):
        even_mm = (np.arange(self.shape[0]) - (self.shape[0] - 1) / 2) * self.spacing[0]
        depths_mm = even_mm if self.depths_mm is None else self.depths_mm
        corner_xyz = MIDDLE_XYZ - (np.array(self.shape[:0:-1]) - 1) / 2 @ self.steps_xyz[:2]
        return corner_xyz + np.outer(depths_mm, self.axes[2])

    @property
    def hu(self):
        in_plane_xyz = np.moveaxis(np.indices(self.shape[1:])[::-1], 0, -1) @ self.steps_xyz[:2]
        return chest(self.origins_xyz[:, None, None] + in_plane_xyz)


def decimals(values):
    return [f"{value:.6f}" for value in values]


def dicom_slices(layout=None, *, hu=None, **tags):
    """One dataset for each slice, to alter and then save. A tag given as None is left out."""
    layout = layout or Layout()
    series_uid, slices = uid.generate_uid(), []
    for index, plane in enumerate(layout.hu if hu is None else hu):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        defaults = {
            "SOPClassUID": uid.CTImageStorage,
            "SOPInstanceUID": uid.generate_uid(),
            "Modality": "CT",
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "PatientName": PATIENT_NAME,
            "PatientBirthDate": BIRTH_DATE,
            "PatientID": "007",
            "SeriesInstanceUID": series_uid,
            "SeriesNumber": 2,
            "InstanceNumber": index + 1,
            "SliceThickness": f"{layout.spacing[0]:.3f}",
            "ImagePositionPatient": decimals(layout.origins_xyz[index]),
            "ImageOrientationPatient": decimals(np.ravel(layout.axes[:2])),
            "PixelSpacing": decimals(layout.spacing[1:]),
            "Rows": plane.shape[0],
            "Columns": plane.shape[1],
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 16,
            "HighBit": 15,
            "PixelRepresentation": 1,
            "RescaleSlope": 1,
            "RescaleIntercept": -1024,
            "PixelData": (plane + 1024).astype("<i2").tobytes(),
        }
        dataset.update({keyword: value for keyword, value in (defaults | tags).items() if value is not None})
        slices.append(dataset)
    return slices


def enhanced(slices):
    """The slices as the frames of one enhanced CT file."""

    def groups(source, **sequences):
        result = Dataset()
        for sequence, keywords in sequences.items():
            item = Dataset()
            item.update({keyword: source.get(keyword) for keyword in keywords})
            setattr(result, sequence, [item])
        return result

    shared = {
        "PlaneOrientationSequence": ["ImageOrientationPatient"],
        "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness"],
    }
    own = {
        "PlanePositionSequence": ["ImagePositionPatient"],
        "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
    }
    moved = {keyword for keywords in (shared | own).values() for keyword in keywords}
    dataset = Dataset()
    dataset.update({element.keyword: element.value for element in slices[0] if element.keyword not in moved})
    dataset.file_meta = slices[0].file_meta
    dataset.SOPClassUID = uid.EnhancedCTImageStorage
    dataset.NumberOfFrames = len(slices)
    dataset.SharedFunctionalGroupsSequence = [groups(slices[0], **shared)]
    dataset.PerFrameFunctionalGroupsSequence = [groups(frame, **own) for frame in slices]
    dataset.PixelData = b"".join(frame.PixelData for frame in slices)
    return dataset


def transcode(dataset, syntax):
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    elif syntax in ITK_COMPRESSORS:
        planes = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
        dataset.PixelData = encapsulate([_compress(plane, syntax) for plane in planes])
        dataset["PixelData"].VR = "OB"
    elif syntax == uid.ExplicitVRBigEndian:
        dataset.PixelData = dataset.pixel_array.astype(">i2").tobytes()
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def _compress(plane, syntax):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "frame.dcm")
        sitk.WriteImage(sitk.GetImageFromArray(plane), path, True, compressor=ITK_COMPRESSORS[syntax])
        written = pydicom.dcmread(path)
    assert written.file_meta.TransferSyntaxUID == syntax
    return next(generate_frames(written.PixelData, number_of_frames=1))


def write_dicom(folder, slices=None, *, name="IM{:04}.dcm"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, dataset in enumerate(dicom_slices() if slices is None else slices):
        pydicom.dcmwrite(folder / name.format(index), dataset, enforce_file_format=True)
    return folder


def write_zip(path, folder):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder.parent))
    return path


def nifti_image(layout=None, *, hu=None, kind=nibabel.Nifti1Image):
    layout = layout or Layout()
    affine = np.eye(4)
    affine[:3] = np.column_stack([*layout.steps_xyz, layout.origins_xyz[0]]) * [[-1], [-1], [1]]
    return kind((layout.hu if hu is None else hu).T, affine)


def write_image(path, layout=None, *, hu=None, compress=False):
    """MetaImage, NRRD or NIfTI, by the suffix."""
    layout = layout or Layout()
    path.parent.mkdir(parents=True, exist_ok=True)
    if ".nii" in path.suffixes:
        nifti_image(layout, hu=hu).to_filename(path)
        return path
    image = sitk.GetImageFromArray(layout.hu if hu is None else hu)
    spacing_xyz = np.linalg.norm(layout.steps_xyz, axis=1)
    image.SetSpacing(spacing_xyz)
    image.SetDirection((layout.steps_xyz.T / spacing_xyz).ravel())
    image.SetOrigin(layout.origins_xyz[0])
    sitk.WriteImage(image, path, compress)
    return path
