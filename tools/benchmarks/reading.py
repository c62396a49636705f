"""A DICOM series to a 1 mm grid. Each library lays its own, so the answer is mean densities in the world."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from tools.benchmarks.turn import Inputs, Turn, laps

Volume = tuple[np.ndarray, np.ndarray]
"""Voxels, and the affine from their indices to LPS millimetres."""
RAS_TO_LPS = np.diag([-1, -1, 1, 1])
BLOCKS, SAMPLES = 4, 20
"""Along each side of a 240 mm cube, and of each block."""


def _turn(inputs: Inputs, compressed: bool, libraries: list[str], read: Callable[[Path], Volume]) -> Turn:
    folder = inputs.compressed if compressed else inputs.largest
    hu, affine = read(folder)
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    middle = sitk.ReadImage(files[len(files) // 2])
    middle_xyz = middle.TransformContinuousIndexToPhysicalPoint([n / 2 for n in middle.GetSize()])
    places = np.meshgrid(*(at + np.linspace(-120, 120, BLOCKS * SAMPLES) for at in middle_xyz), indexing="ij")
    indices = np.tensordot(np.linalg.inv(affine)[:3], [*places, np.ones_like(places[0])], 1)
    values = ndimage.map_coordinates(hu, indices, float, order=1).clip(-1000)
    means = values.reshape([BLOCKS, SAMPLES] * 3).mean(axis=(1, 3, 5))
    return Turn(laps(lambda: read(folder), 3), means, libraries)


def ours(inputs: Inputs, *, compressed: bool) -> Turn:
    import tfnodule

    def read(folder: Path) -> Volume:
        scan = tfnodule.read_scan(folder).resample(1.0)
        return scan.hu, np.vstack([np.column_stack([*scan.grid.steps, scan.grid.origin_xyz]), [0, 0, 0, 1]])

    return _turn(inputs, compressed, ["pydicom"], read)


def simpleitk(inputs: Inputs, *, compressed: bool) -> Turn:
    def read(folder: Path) -> Volume:
        image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
        size = np.multiply(image.GetSize(), image.GetSpacing()).astype(int).tolist()
        image = sitk.Resample(
            image, size, outputOrigin=image.GetOrigin(), outputDirection=image.GetDirection()
        )
        affine = np.eye(4)
        affine[:3] = np.column_stack([np.reshape(image.GetDirection(), (3, 3)), image.GetOrigin()])
        return sitk.GetArrayFromImage(image).T, affine

    return _turn(inputs, compressed, ["SimpleITK"], read)


def monai(inputs: Inputs, *, compressed: bool) -> Turn:
    from monai.transforms import LoadImage, Spacing

    load, resample = LoadImage("ITKReader", ensure_channel_first=True), Spacing(1.0, dtype=np.float32)

    def read(folder: Path) -> Volume:
        image = resample(load(folder))
        return image.numpy()[0], RAS_TO_LPS @ image.affine.numpy()

    return _turn(inputs, compressed, ["monai", "itk"], read)


def torchio(inputs: Inputs, *, compressed: bool) -> Turn:
    import torchio

    def read(folder: Path) -> Volume:
        image = torchio.Resample(1, copy=False)(torchio.ScalarImage(folder))
        return image.numpy()[0], RAS_TO_LPS @ image.affine

    return _turn(inputs, compressed, ["torchio"], read)
