import numpy as np
import pytest

from tfnodule.scans.canvas import Canvas


def test_a_tube_has_a_capsules_volume_and_centre():
    canvas = Canvas(shape=(41, 50, 64), spacing=(0.9, 0.8, 0.7))
    start_xyz, end_xyz = np.array([-9.0, 2, -5]), np.array([11.0, -6, 8])
    canvas.tube(start_xyz, end_xyz, radii_mm=(3, 3), hu=1)

    volume_mm3 = np.pi * 3**2 * np.linalg.norm(end_xyz - start_xyz) + 4 / 3 * np.pi * 3**3
    assert canvas.hu.sum() * 0.9 * 0.8 * 0.7 == pytest.approx(volume_mm3, rel=0.02)
    centre_xyz = [(canvas.hu * axis).sum() / canvas.hu.sum() for axis in canvas.positions()]
    assert centre_xyz == pytest.approx([1, -2, 1.5], abs=0.05)


def test_a_tube_outside_the_canvas_paints_nothing():
    canvas = Canvas(shape=(8, 8, 8), spacing=(1, 1, 1))
    canvas.tube(np.array([-30.0, 0, 0]), np.array([-20.0, 0, 0]), radii_mm=(2, 1), hu=1)
    assert not canvas.hu.any()
